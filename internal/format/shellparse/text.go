package shellparse

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"clawrun/internal/base/safefs"
)

// Text is what can be read from a command line without running it.
type Text struct {
	// Commands are its simple commands, without the wrappers around them.
	Commands [][]string
	// All also has the commands of the wrapper that an agent has put around its eval.
	All [][]string
	// Programs has the first word of each command in All as it was written, with its directory.
	Programs []string
	// Calls has each command in All as it was written.
	Calls []Call
	// Unsure names the variables that the text may set otherwise than a Call's Env says.
	Unsure []string
	// Redirections are the files that it sends output to.
	Redirections []string
	// Appends means that it appends output to a file.
	Appends bool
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
	// Waits means that one of its commands is `clawrun wait`, after which the others expect the approved files.
	Waits bool
	// Unread means that it is too long or nested too deeply, so that it may have more commands than these.
	Unread bool
}

// reader fills in a Text, with a bound on its work.
type reader struct {
	Text
	evaluated [][]string
	parsed    int // parsed counts bytes, again at each level of nested shells.
	// env has what the shell that is being read has exported, and inexact means that its line may differ from the text.
	env     []string
	inexact bool
}

const (
	mostLevels = 8
	mostParsed = 2 * MaxSize
)

// spend reports whether the text may still be parsed.
func (r *reader) spend(text string) bool {
	r.parsed += len(text)
	within := r.parsed <= mostParsed && len(text) <= MaxSize
	r.Unread = r.Unread || !within
	return within
}

var shells = []string{"bash", "sh", "dash", "zsh", "ksh", "fish"}

// Read looks into argv, and into the lines of shell that it holds.
func Read(argv []string) Text {
	var r reader
	r.command(Call{Words: argv, Exact: true}, 0)
	// An agent's wrapper is left out of Commands, since it differs from call to call.
	if r.All = r.Commands; r.evaluated != nil {
		r.Commands = r.evaluated
	}
	return r.Text
}

// shellLine returns the line of `sh -c LINE`, whether it is one, and whether the shell has a script instead.
func shellLine(argv []string) (line string, found, script bool) {
	for i := 1; i < len(argv); i++ {
		switch word := argv[i]; {
		case word == "--rcfile", word == "--init-file", len(word) > 1 && word[1] != '-' && strings.IndexAny(word, "-+") == 0 && strings.ContainsAny(word[len(word)-1:], "oO"):
			found = found || word[1] != '-' && strings.Contains(word, "c")
			i++
		case word == "--" && i+1 < len(argv):
			return argv[i+1], found, !found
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

func (r *reader) command(call Call, depth int) {
	argv := unwrap(call.Words)
	if len(argv) == 0 {
		return
	}
	name := path.Base(argv[0])
	switch line, hasLine, _ := shellLine(argv); {
	case name == "eval":
		first := len(r.Commands)
		r.Unsure = append(r.Unsure, AnyVariable)
		r.script(strings.Join(argv[1:], " "), depth+1)
		r.evaluated = append(r.evaluated, r.Commands[first:]...)
	case hasLine && slices.Contains(shells, name):
		r.inShell(call, call.Words[:len(call.Words)-len(argv)], line, depth+1)
	default:
		r.Commands, r.Words = append(r.Commands, append([]string{name}, argv[1:]...)), append(r.Words, argv[1:]...)
		r.Programs, r.Calls = append(r.Programs, argv[0]), append(r.Calls, call)
		r.AsksLive = r.AsksLive || name == "clawrun" && len(argv) > 1 && argv[1] == "--live"
		r.RollsBack = r.RollsBack || name == "rollback" || name == "clawrun" && len(argv) > 1 && slices.Contains([]string{"rollback", "undo", "redo"}, argv[1])
		r.Waits = r.Waits || name == "clawrun" && len(argv) > 1 && argv[1] == "wait"
		r.Detaches = r.Detaches && name != "wait"
	}
}

func (r *reader) script(line string, depth int) {
	if depth > mostLevels || !r.spend(line) {
		r.Unread = true
		return
	}
	statements, rest, err := Parse(line)
	if r.statements(statements, depth); err != nil {
		r.scan(rest, depth)
	}
}

func (r *reader) statements(statements []*syntax.Stmt, depth int) {
	literal := func(word *syntax.Word) string {
		text, _ := Literal(word) // A word that needs a running shell to expand is left out.
		return text
	}
	words := func(call *syntax.CallExpr) []string {
		argv := make([]string, len(call.Args))
		for i, word := range call.Args {
			argv[i] = literal(word)
		}
		return argv
	}
	exports := certainExports(statements)
	syntax.Walk(&syntax.File{Stmts: statements}, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			r.Detaches = r.Detaches || node.Background || node.Coprocess
		case *syntax.Redirect:
			r.Words = append(r.Words, literal(node.Word))
			if node.Op == syntax.RdrOut || node.Op == syntax.AppOut {
				r.Redirections = append(r.Redirections, literal(node.Word))
			}
			r.Appends = r.Appends || node.Op == syntax.AppOut || node.Op == syntax.AppAll
		case *syntax.BinaryCmd:
			if call, isCall := node.Y.Cmd.(*syntax.CallExpr); isCall && (node.Op == syntax.Pipe || node.Op == syntax.PipeAll) {
				r.RunsOutput = r.RunsOutput || runsStdin(words(call))
			}
		case *syntax.CallExpr:
			r.RunsOutput = r.RunsOutput || runsSubstitution(words(node), node.Args)
			r.command(r.callOf(node, words(node)), depth)
		case *syntax.DeclClause:
			r.env = r.assign(r.env, node.Args, exports[node])
		case *syntax.WordIter:
			r.Unsure = append(r.Unsure, node.Name.Value)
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
