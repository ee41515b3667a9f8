// Package mode finds the signs that a command needs the real workspace rather than
// an overlay. A wrong guess costs convenience, never confinement.
package mode

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"clawrun/internal/safefs"
)

// Text is what a command's arguments say.
type Text struct {
	// Commands are its simple commands, without the wrappers around them.
	Commands [][]string
	// All has those that an agent has wrapped around its eval too.
	All [][]string
	// Programs has the first word of each of those as it was written, with its directory.
	Programs []string
	// Redirections are the files that it sends output to.
	Redirections []string
	// RunsOutput means that a shell or an interpreter takes its program from another command.
	RunsOutput bool
	// Words are all its arguments and redirections, which may name files.
	Words []string
	// Detaches means that it sends something to the background, and does not wait for it.
	Detaches bool
	// AsksLive means that one of its commands is `clawrun --live`.
	AsksLive bool

	// RollsBack means that one of its commands is a rollback, which only a live command sees at once.
	RollsBack bool

	evaluated [][]string
}

var shells = []string{"bash", "sh", "dash", "zsh", "ksh", "fish"}

// Read looks into argv, and into the lines of shell that it holds.
func Read(argv []string) Text {
	var t Text
	t.command(argv, 0)
	// What an agent wraps around its eval differs from call to call.
	if t.All = t.Commands; t.evaluated != nil {
		t.Commands = t.evaluated
	}
	return t
}

// shellLine returns the line of `sh -c LINE`, whether it is one, and whether the shell has a script instead.
func shellLine(argv []string) (line string, found, script bool) {
	for i := 1; i < len(argv); i++ {
		switch word := argv[i]; {
		case word == "--rcfile", word == "--init-file", len(word) > 1 && word[1] != '-' && strings.IndexAny(word, "-+") == 0 && strings.ContainsAny(word[len(word)-1:], "oO"):
			found = found || word[1] != '-' && strings.Contains(word, "c")
			i++
		case strings.HasPrefix(word, "--"):
		case strings.IndexAny(word, "-+") == 0:
			found = found || strings.Contains(word, "c")
		default:
			return word, found, !found
		}
	}
	return "", false, false
}

// IsInteractive reports whether argv is a shell that will prompt for commands.
func IsInteractive(argv []string, stdinIsTerminal bool) bool {
	_, hasLine, hasScript := shellLine(argv)
	asked := slices.ContainsFunc(argv[1:], func(word string) bool {
		return len(word) > 1 && word[0] == '-' && word[1] != '-' && strings.Contains(word, "i")
	})
	return slices.Contains(shells, path.Base(argv[0])) && !hasLine && !hasScript && (asked || stdinIsTerminal)
}

// unwrap drops the programs that only start another.
func unwrap(argv []string) []string {
	for len(argv) > 1 {
		switch name := path.Base(argv[0]); {
		case name == "setsid" && (argv[1] == "-f" || argv[1] == "--fork"):
			return argv
		case slices.Contains([]string{"env", "nohup", "exec", "command", "time", "nice", "setsid", "stdbuf", "timeout", "npx", "bunx", "pnpx", "uvx"}, name):
			argv = argv[1:]
		case slices.Contains([]string{"uv run", "poetry run", "pipenv run", "bundle exec", "npm exec", "pnpm exec"}, name+" "+argv[1]):
			argv = argv[2:]
		default:
			return argv
		}
		for len(argv) > 1 && (strings.IndexAny(argv[0], "-0123456789") == 0 || strings.Contains(argv[0], "=")) {
			argv = argv[1:]
		}
	}
	return argv
}

func (t *Text) command(argv []string, depth int) {
	const deepest = 4
	if argv = unwrap(argv); len(argv) == 0 {
		return
	}
	name := path.Base(argv[0])
	switch line, hasLine, _ := shellLine(argv); {
	case depth > deepest:
	case name == "eval":
		first := len(t.Commands)
		t.script(strings.Join(argv[1:], " "), depth+1)
		t.evaluated = append(t.evaluated, t.Commands[first:]...)
	case hasLine && slices.Contains(shells, name):
		t.script(line, depth+1)
	default:
		t.Commands, t.Words = append(t.Commands, append([]string{name}, argv[1:]...)), append(t.Words, argv[1:]...)
		t.Programs = append(t.Programs, argv[0])
		t.AsksLive = t.AsksLive || name == "clawrun" && len(argv) > 1 && argv[1] == "--live"
		t.RollsBack = t.RollsBack || name == "rollback" || name == "clawrun" && len(argv) > 1 && slices.Contains([]string{"rollback", "undo", "redo"}, argv[1])
		t.Detaches = t.Detaches && name != "wait"
	}
}

func (t *Text) script(line string, depth int) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return // the shell says what is wrong with it
	}
	literal := func(word *syntax.Word) string {
		text, _ := expand.Literal(noShell(), word) // what needs a running shell is left out
		return text
	}
	words := func(call *syntax.CallExpr) []string {
		argv := make([]string, len(call.Args))
		for i, word := range call.Args {
			argv[i] = literal(word)
		}
		return argv
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			t.Detaches = t.Detaches || node.Background || node.Coprocess
		case *syntax.Redirect:
			t.Words = append(t.Words, literal(node.Word))
			if node.Op == syntax.RdrOut || node.Op == syntax.AppOut {
				t.Redirections = append(t.Redirections, literal(node.Word))
			}
		case *syntax.BinaryCmd:
			if call, isCall := node.Y.Cmd.(*syntax.CallExpr); isCall && (node.Op == syntax.Pipe || node.Op == syntax.PipeAll) {
				t.RunsOutput = t.RunsOutput || runsStdin(words(call))
			}
		case *syntax.CallExpr:
			t.RunsOutput = t.RunsOutput || runsSubstitution(words(node), node.Args)
			t.command(words(node), depth)
		}
		return true
	})
}

// Interprets reports whether a program runs the file that is its first operand.
func Interprets(program string) bool {
	name := strings.TrimRight(path.Base(program), "0123456789.")
	return program == "." || slices.Contains(shells, name) || slices.Contains([]string{"source", "python", "node", "perl", "ruby", "php"}, name)
}

func runsStdin(argv []string) bool {
	if len(argv) > 1 && argv[0] == "sudo" {
		argv = argv[1:]
	}
	argv = unwrap(argv)
	return len(argv) > 0 && Interprets(argv[0]) && (len(argv) == 1 || argv[1] == "-s" || argv[1] == "-")
}

// runsSubstitution reports whether a command is like `eval "$(...)"`, `sh -c "$(...)"` or `sh <(...)`.
func runsSubstitution(argv []string, written []*syntax.Word) (found bool) {
	if len(argv) < 2 || argv[0] != "eval" && !Interprets(argv[0]) {
		return false
	}
	at := slices.IndexFunc(argv[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }) + 1
	syntax.Walk(written[at], func(node syntax.Node) bool {
		switch node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst:
			found = true
		}
		return !found
	})
	return found
}

// Matches reports whether one of the commands begins with the words of a
// pattern, in which * stands for any text.
func (t Text) Matches(patterns []string) bool {
	flat := strings.NewReplacer("/", "\x00")
	for _, argv := range t.Commands {
		line := flat.Replace(strings.Join(argv, " "))
		if slices.ContainsFunc(patterns, func(pattern string) bool {
			pattern = flat.Replace(pattern)
			if exact, whole := strings.CutSuffix(pattern, "$"); whole {
				return safefs.Matches(exact, line)
			}
			// Most patterns fail on their first letter.
			return line != "" && (pattern[0] == '*' || pattern[0] == line[0]) && (safefs.Matches(pattern, line) || safefs.Matches(pattern+" *", line))
		}) {
			return true
		}
	}
	return false
}
