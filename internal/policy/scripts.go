package policy

import (
	"encoding/json"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"

	"clawrun/internal/mode"
	"clawrun/internal/risk"
	"clawrun/internal/safefs"
)

// Reading is a command's text, with that of the scripts that it names.
type Reading struct {
	Acts     []risk.Act
	Commands [][]string
	Scripts  []string          // the absolute paths of the files that it runs
	Fetches  map[string]string // those of the files that it downloads, and their hosts
	Texts    []string          // of those scripts
}

// Reader says where a command runs, and which files it could read.
type Reader struct {
	Dir string
	// Locate returns where such a file lies on the host, without symlinks, or "".
	Locate func(absolute string) string
}

// Read follows a command into the shell scripts, npm scripts and make recipes that it runs.
func (r Reader) Read(text mode.Text) (reading Reading) {
	r.read(&reading, text, "", 0)
	return reading
}

func (r Reader) file(absolute string) string {
	const largest = 64 << 10
	file, err := openRegular(r.Locate(absolute))
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, largest))
	return string(text)
}

func (r Reader) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(r.Dir, name)
}

func (r Reader) read(into *Reading, text mode.Text, source string, depth int) {
	const deepest, mostScripts = 3, 16
	for _, act := range risk.Read(text) {
		if source != "" {
			act.Reason, act.Command = act.Reason+", in "+source, ""
		}
		into.Acts = append(into.Acts, act)
	}
	into.Commands = append(into.Commands, text.All...)
	for i, argv := range text.All {
		script, line := scriptOf(text.Programs[i], argv), ""
		switch {
		case depth == deepest || len(into.Texts) == mostScripts:
		case argv[0] == "cd" && len(argv) == 2:
			r.Dir = r.absolute(argv[1])
		case argv[0] == "curl", argv[0] == "wget":
			r.noteFetch(into, argv, text.Redirections)
		case script != "":
			content := r.file(r.absolute(script))
			into.Scripts, into.Texts = append(into.Scripts, r.absolute(script)), append(into.Texts, content)
			if first, _, _ := strings.Cut(content, "\n"); strings.HasSuffix(script, "sh") || strings.HasSuffix(argv[0], "sh") || strings.HasPrefix(first, "#!") && strings.Contains(first, "sh") {
				line = content
			}
		case argv[0] == "make":
			script, line = "the Makefile", recipes(r.file(r.absolute("Makefile")), argv[1:])
			into.Texts = append(into.Texts, line)
		case len(argv) > 2 && argv[1] == "run" && slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, argv[0]):
			var manifest struct{ Scripts map[string]string }
			_ = json.Unmarshal([]byte(r.file(r.absolute("package.json"))), &manifest) // npm says what is wrong
			script, line = "the script "+argv[2], manifest.Scripts[argv[2]]
			into.Texts = append(into.Texts, line)
		}
		if line != "" {
			r.read(into, mode.Read([]string{"bash", "-c", line}), script, depth+1)
		}
	}
}

// recipes returns the lines of some targets and of what they need, without make's variables.
func recipes(makefile string, args []string) string {
	lines, needs := map[string]string{}, map[string][]string{}
	var rule []string
	targets := slices.DeleteFunc(slices.Clone(args), func(word string) bool { return strings.HasPrefix(word, "-") || strings.Contains(word, "=") })
	for line := range strings.Lines(strings.ReplaceAll(makefile, "\\\n", " ")) {
		if names, needed, isRule := strings.Cut(line, ":"); line[0] != '\t' && isRule && !strings.HasPrefix(needed, "=") && !strings.ContainsAny(names, "=#") {
			needed, line, _ = strings.Cut(needed, ";")
			if rule = strings.Fields(names); len(targets) == 0 && len(rule) > 0 && rule[0][0] != '.' {
				targets = rule[:1]
			}
			for _, name := range rule {
				needs[name], lines[name] = append(needs[name], strings.Fields(needed)...), lines[name]+line
			}
		} else if line[0] == '\t' {
			for _, name := range rule {
				lines[name] += strings.TrimLeft(line, "\t @-+")
			}
		}
	}
	var all strings.Builder
	for ; len(targets) > 0; targets = targets[1:] {
		all.WriteString(lines[targets[0]] + "\n")
		targets = append(targets, needs[targets[0]]...)
		delete(lines, targets[0])
		delete(needs, targets[0])
	}
	return strings.NewReplacer("$$", "$", "$(MAKE)", "make", "$(", "$(: ").Replace(all.String())
}

// scriptOf returns the file that a command runs, if it names one by its path.
func scriptOf(program string, argv []string) string {
	if !mode.Interprets(argv[0]) {
		return map[bool]string{true: program}[strings.Contains(program, "/")]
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
		if strings.HasPrefix(word, "--output") || strings.HasPrefix(word, "-") && strings.HasSuffix(word, map[string]string{"curl": "o", "wget": "O"}[argv[0]]) {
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
	entries, _ := dir.Names()
	for _, entry := range entries {
		if name := strings.ToLower(entry); len(texts) < most && (strings.HasPrefix(name, "readme") || slices.Contains([]string{".md", ".txt", ".rst"}, path.Ext(name))) {
			texts = append(texts, r.file(path.Join(workspace, entry)))
		}
	}
	return texts
}
