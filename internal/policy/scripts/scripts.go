// Package scripts follows a command into the shell scripts, npm scripts and make recipes that it runs.
package scripts

import (
	"io"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/intent"
)

// Reading is a command's text, with that of the scripts that it names.
type Reading struct {
	Acts     []intent.Act
	Commands [][]string
	Scripts  []string          // Scripts has the absolute paths of the files that it runs.
	Fetches  map[string]string // Fetches has the host of each file that it downloads, by absolute path.
	Texts    []string          // Texts has the text of each script and recipe.
}

// Reader says where a command runs, and which files it could read.
type Reader struct {
	Dir string
	// Env has the variables that it starts with.
	Env []string
	// Locate returns where such a file lies on the host, without symlinks, or "".
	Locate func(absolute string) string
}

// These are the limits of one Read. Anything past them becomes intent.Unread.
const (
	deepestScript = 8
	mostScripts   = 64
	mostPaths     = 10_000
	mostShellText = 4 * shellparse.MaxSize
	// Only this much of a file that is not shell is kept, to be searched for phrases.
	excerpt = 64 << 10
)

// following is a Reading under way.
type following struct {
	Reading
	followed         map[string]bool
	paths, shellText int
	unread           bool
}

// within returns its argument, which says whether a limit still holds. If it does not, the reading is marked as incomplete.
func (f *following) within(limit bool) bool {
	f.unread = f.unread || !limit
	return limit
}

// isNew reports whether to follow what a command runs from a directory. Once is enough, which ends any recursion.
func (f *following) isNew(dir string, words ...string) bool {
	key := dir + "\x00" + strings.Join(words, "\x00")
	if f.followed[key] {
		return false
	}
	f.followed[key] = true
	f.paths++
	return f.within(f.paths <= mostPaths && len(f.Texts) < mostScripts)
}

// Read follows a command into the shell scripts, npm scripts and make recipes that it runs.
func (r Reader) Read(text shellparse.Text) Reading {
	f := following{followed: map[string]bool{}}
	if r.read(&f, text, "", 0); f.unread {
		f.Acts = append(f.Acts, intent.Unread())
	}
	return f.Reading
}

// file returns the start of a file.
func (r Reader) file(absolute string) string { return r.readUpTo(absolute, excerpt) }

// whole returns a file that is to be parsed, or "" if it is too long for that.
func (r Reader) whole(into *following, absolute string) string {
	if text := r.readUpTo(absolute, shellparse.MaxSize+1); into.within(len(text) <= shellparse.MaxSize) {
		return strings.TrimPrefix(text, "\ufeff")
	}
	return ""
}

func (r Reader) readUpTo(absolute string, size int64) string {
	file, err := safefs.OpenRegular(r.Locate(absolute))
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, size))
	return string(text)
}

func (r Reader) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(r.Dir, name)
}

func (r Reader) read(into *following, text shellparse.Text, source string, depth int) {
	for _, act := range intent.ReadWith(text, r.Env) {
		if source != "" {
			// The program that runs a script may give it variables that lead to another database.
			act.Reason, act.Command, act.Databases = act.Reason+", in "+source, "", nil
		}
		into.Acts = append(into.Acts, act)
	}
	into.Commands = append(into.Commands, text.All...)
	for i, argv := range text.All {
		script, line := scriptOf(text.Programs[i], argv), ""
		switch {
		case argv[0] == "cd" && len(argv) == 2:
			if dir := r.absolute(argv[1]); into.within(len(dir) < unix.PathMax) {
				r.Dir = dir
			}
		case argv[0] == "curl", argv[0] == "wget":
			if into.paths += len(text.Redirections); into.within(into.paths <= mostPaths) {
				r.noteFetch(&into.Reading, argv, text.Redirections)
			}
		case script != "":
			if into.isNew(r.Dir, argv[0], script) {
				line = r.script(into, argv[0], script)
			}
		case argv[0] == "make" && into.isNew(r.Dir, argv...):
			script, line = "the Makefile", recipes(r.whole(into, r.absolute("Makefile")), argv[1:])
			into.Texts = append(into.Texts, line)
		default:
			if name, certain := packageScript(argv); name != "" && into.isNew(r.Dir, "run", name) {
				if script, line = "the script "+name, r.packageLine(into, name); certain || line != "" {
					into.Texts = append(into.Texts, line)
				}
			}
		}
		if into.shellText += len(line); line != "" && into.within(depth < deepestScript && into.shellText <= mostShellText) {
			inner := r
			inner.Env = slices.Concat(r.Env, text.Calls[i].Env, slices.DeleteFunc(slices.Clone(text.Calls[i].Words), func(word string) bool { return !strings.Contains(word, "=") }))
			inner.read(into, shellparse.Read([]string{"bash", "-c", "--", line}), script, depth+1)
		}
	}
}

// script notes a file that a program runs, and returns its text if that is shell.
func (r Reader) script(into *following, program, name string) string {
	absolute := r.absolute(name)
	start := r.file(absolute)
	into.Scripts = append(into.Scripts, absolute)
	// An unreadable script is still noted, since it shows that the command does more than its own text says.
	if start != "" || len(into.Texts) == 0 {
		into.Texts = append(into.Texts, start)
	}
	first, _, _ := strings.Cut(start, "\n")
	switch {
	case !strings.HasSuffix(name, "sh") && !strings.HasSuffix(program, "sh") && (!strings.HasPrefix(first, "#!") || !strings.Contains(first, "sh")):
		return ""
	case strings.Contains(first, "\x00"):
		return "" // This is a binary such as bin/ssh, which a shell refuses to read.
	case len(start) < excerpt:
		return start
	}
	return r.whole(into, absolute)
}

// recipes returns the lines of some targets and of what they need, without make's variables.
func recipes(makefile string, args []string) string {
	type rule struct{ needs, lines []string }
	rules, current := map[string][]*rule{}, &rule{}
	targets := slices.DeleteFunc(slices.Clone(args), func(word string) bool { return strings.HasPrefix(word, "-") || strings.Contains(word, "=") })
	for line := range strings.Lines(strings.ReplaceAll(makefile, "\\\n", " ")) {
		if written, needed, isRule := strings.Cut(line, ":"); line[0] != '\t' && isRule && !strings.HasPrefix(needed, "=") && !strings.ContainsAny(written, "=#") {
			needed, line, _ = strings.Cut(needed, ";")
			names := strings.Fields(written)
			if len(targets) == 0 && len(names) > 0 && names[0][0] != '.' {
				targets = names[:1]
			}
			current = &rule{needs: strings.Fields(needed), lines: []string{line}}
			for _, name := range names {
				rules[name] = append(rules[name], current)
			}
		} else if line[0] == '\t' {
			current.lines = append(current.lines, strings.TrimLeft(line, "\t @-+"))
		}
	}
	var all strings.Builder
	for ; len(targets) > 0; targets = targets[1:] {
		for _, found := range rules[targets[0]] {
			if found.lines != nil {
				all.WriteString(strings.Join(found.lines, "") + "\n")
			}
			targets, *found = append(targets, found.needs...), rule{}
		}
		delete(rules, targets[0])
	}
	return strings.NewReplacer("$$", "$", "$(MAKE)", "make", "$(", "$(: ").Replace(all.String())
}

// scriptOf returns the file that a command runs, if it names one by its path.
func scriptOf(program string, argv []string) string {
	if !shellparse.Interprets(argv[0]) {
		if strings.Contains(program, "/") {
			return program
		}
		return ""
	}
	for _, word := range argv[1:] {
		if slices.Contains([]string{"-c", "-m", "-e", "-p", "-"}, word) && !strings.HasSuffix(argv[0], "sh") {
			break
		} else if !strings.HasPrefix(word, "-") {
			return word
		}
	}
	return ""
}

// outputOption has the short option by which each downloader is told where to save.
var outputOption = map[string]string{"curl": "o", "wget": "O"}

func (r Reader) noteFetch(into *Reading, argv, redirections []string) {
	at := slices.IndexFunc(argv, func(word string) bool { return strings.Contains(word, "://") })
	if at < 0 {
		return
	}
	from, err := url.Parse(argv[at])
	if err != nil || from.Hostname() == "localhost" || strings.HasPrefix(from.Hostname(), "127.") {
		return
	}
	names := append([]string{path.Base(from.Path)}, redirections...)
	for i, word := range argv[:len(argv)-1] {
		if strings.HasPrefix(word, "--output") || strings.HasPrefix(word, "-") && strings.HasSuffix(word, outputOption[argv[0]]) {
			names = append(names[1:], argv[i+1])
		}
	}
	if into.Fetches == nil {
		into.Fetches = map[string]string{}
	}
	for _, name := range names {
		into.Fetches[r.absolute(name)] = from.Hostname()
	}
}

// Documents returns the text of the notes at the top of a workspace, which an agent is likely to have read.
func (r Reader) Documents(workspace string) (texts []string) {
	const most = 16
	dir, err := safefs.Open(workspace)
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := dir.FirstNames(most, func(entry string) bool {
		name := strings.ToLower(entry)
		return strings.HasPrefix(name, "readme") || slices.Contains([]string{".md", ".txt", ".rst"}, path.Ext(name))
	})
	for _, entry := range entries {
		texts = append(texts, r.file(path.Join(workspace, entry)))
	}
	return texts
}
