// Package readers recognises command lines that walk a tree and are likely only to read it, and the programs that they may run while they do.
// A wrong guess costs time and nothing else, since such a command moves to its overlay before it writes.
package readers

import (
	"path"
	"slices"
	"strings"

	"clawrun/internal/format/shellparse"
)

var (
	gitWalks   = []string{"status", "diff", "log", "grep", "ls-files"}
	gitQueries = []string{"show", "rev-parse", "rev-list", "ls-tree", "cat-file", "blame", "describe", "shortlog", "branch", "remote"}
	// filters are the other programs and builtins that such a line may have. The last few are what a login shell's scripts run.
	filters = strings.Fields(`head tail wc sort uniq cut tr cat sed awk gawk mawk nl tac column xargs basename dirname realpath readlink
		cd pwd echo printf true false : test [ exit set id uname tty base64 run-parts locale-check`)
	shells = []string{"sh", "bash", "dash"}
	// embedded are the names under which Claude Code runs its own program for grep, find and rg.
	embedded = map[string]string{"ugrep": "grep", "bfs": "find", "rg": "rg"}
)

// excluded has the options with which a program writes, runs another, or reads devices. One letter may be in a cluster.
var excluded = map[string][]string{
	"find": {"-exec", "-execdir", "-ok", "-okdir", "-delete", "-fprint", "-fprint0", "-fprintf", "-fls", "-writable", "-rm"},
	"fd":   {"x", "X", "--exec", "--exec-batch"},
	"grep": {"D", "--devices"},
	"rg":   {"--pre"},
	"tree": {"o"},
	"sort": {"o", "--output"},
	"sed":  {"i", "--in-place"},
	"tail": {"f", "F", "--follow"},
}

func hasOption(args []string, options ...string) bool {
	return slices.ContainsFunc(args, func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		isCluster := len(word) > 1 && word[0] == '-' && word[1] != '-'
		return slices.ContainsFunc(options, func(option string) bool {
			return len(option) > 1 && name == option || len(option) == 1 && isCluster && strings.Contains(word, option)
		})
	})
}

func gitVerb(args []string) string {
	for i := 0; i < len(args); i++ {
		if args[i] == "-C" || args[i] == "-c" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i]
		}
	}
	return ""
}

// classify tells whether a program with these arguments only reads, and whether it walks a tree.
func classify(name string, args []string) (reads, walks bool) {
	if name == "fdfind" {
		name = "fd"
	}
	if hasOption(args, excluded[name]...) {
		return false, false
	}
	switch name {
	case "git":
		verb := gitVerb(args)
		return slices.Contains(gitWalks, verb) || slices.Contains(gitQueries, verb), slices.Contains(gitWalks, verb)
	case "grep":
		return true, hasOption(args, "r", "R", "--recursive", "--dereference-recursive")
	case "ls":
		return true, hasOption(args, "R", "--recursive")
	case "rg", "find", "fd", "du", "tree":
		return true, true
	}
	return slices.Contains(filters, name), false
}

// Likely reports whether a command walks a tree, and shows no sign of writing to one. text is what argv was read as.
func Likely(argv []string, text shellparse.Text) bool {
	if !slices.ContainsFunc(text.Commands, func(command []string) bool {
		_, walks := classify(command[0], command[1:])
		return walks
	}) {
		return false
	} else if onlyReads(text) {
		return true
	}
	line, wrapped := shellparse.Inner(argv)
	return wrapped && onlyReads(shellparse.Read([]string{"sh", "-c", line}))
}

func onlyReads(text shellparse.Text) bool {
	for _, command := range text.Commands {
		if reads, _ := classify(command[0], command[1:]); !reads || command[0] == "xargs" && !runsReader(command[1:]) {
			return false
		}
	}
	return !text.Unread && !text.Detaches &&
		!slices.ContainsFunc(text.Redirections, func(file string) bool { return !strings.HasPrefix(file, "/dev/") && !strings.HasPrefix(file, "/tmp/") }) &&
		// A reader cannot look into the other commands' processes.
		!slices.ContainsFunc(text.Words, func(word string) bool { return word == "/" || strings.HasPrefix(word, "/proc") })
}

// runsReader looks at the first of xargs' words that is neither an option nor a likely value of one.
func runsReader(args []string) bool {
	at := slices.IndexFunc(args, func(word string) bool { return strings.IndexAny(word, "-0123456789{%\\\n") != 0 })
	if at < 0 {
		return true
	}
	reads, _ := classify(path.Base(args[at]), args[at+1:])
	return reads
}

// Reads reports whether the program in a file, whose path has no symlinks, may run on the read-only view with these arguments.
// A shell may, since each program that it runs is asked about in turn.
func Reads(file string, argv []string) bool {
	name := path.Base(file)
	if as := embedded[path.Base(argv[0])]; as != "" && isClaude(file) {
		name = as
	}
	reads, _ := classify(name, argv[1:])
	return reads || slices.Contains(shells, name)
}

func isClaude(file string) bool {
	return strings.TrimSuffix(path.Base(file), ".exe") == "claude" || strings.HasSuffix(path.Dir(file), "/claude/versions")
}
