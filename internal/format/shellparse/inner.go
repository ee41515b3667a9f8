package shellparse

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// Inner returns the line that a shell is given to run, without what an agent has
// wrapped around it, and whether there is one. Only what changes nothing is left out.
func Inner(argv []string) (string, bool) {
	line, found := lineOf(argv)
	for depth := 0; found && depth < 4 && strings.ContainsAny(line, ";&\n"); depth++ {
		statements, _, err := Parse(line)
		if err != nil {
			break
		}
		u := unwrapping{line: line}
		if u.statements(statements); u.plain > 0 || len(u.wrapped) != 1 || u.harmless == 0 {
			break
		}
		line = u.wrapped[0]
	}
	return strings.TrimSpace(strings.TrimPrefix(line, openClawsPath)), found
}

// openClawsPath is what OpenClaw's gateway puts before each line.
const openClawsPath = `export PATH="${OPENCLAW_PREPEND_PATH}${PATH:+:$PATH}"; unset OPENCLAW_PREPEND_PATH; `

// ClaudesLine returns the model's own line from a command of Claude Code's, or "". Claude Code's
// wrapper does too much for Inner to prove it harmless, but it always ends the same way.
func ClaudesLine(argv []string) string {
	line, found := lineOf(argv)
	if !found || !strings.Contains(line, "pwd -P") {
		return ""
	}
	statements, _, err := Parse(line)
	if err != nil || len(statements) != 1 {
		return ""
	}
	whole, isList := statements[0].Cmd.(*syntax.BinaryCmd)
	if !isList || !strings.HasPrefix(line[whole.Y.Pos().Offset():], "pwd -P") {
		return ""
	}
	last, u := whole.X, unwrapping{line: line}
	if list, isList := last.Cmd.(*syntax.BinaryCmd); isList {
		last = list.Y
	}
	if call, isCall := last.Cmd.(*syntax.CallExpr); isCall {
		u.call(call.Args)
	}
	return strings.TrimSpace(strings.Join(u.wrapped, ""))
}

// lineOf is shellLine for a shell with no arguments after its line.
func lineOf(argv []string) (string, bool) {
	if len(argv) == 0 || !slices.Contains(shells, path.Base(argv[0])) {
		return "", false
	}
	line, found, _ := shellLine(argv)
	return line, found && line == argv[len(argv)-1]
}

// unwrapping sorts the commands of a line into harmless ones, ordinary ones, and those that wrap another line.
type unwrapping struct {
	line            string
	harmless, plain int
	wrapped         []string
}

var wrapperCommands = []string{":", "true", "shopt", "set", "setopt", "unalias", "unset", "pwd", "pgrep", "jobs", "exit"}

// These patterns match the files that agents' wrappers write, and those that they source.
var (
	wrapperOutputs = pathPattern(`^/dev/null$|^/(.*/)?(claude-\w+-cwd|gemini-shell-\w+/bgpids\.tmp|shell_pgrep_\w+\.tmp)$`)
	wrapperScripts = pathPattern(`^(~|/.*)/\.(claude/(shell-snapshots/|rm-guard)|codex/shell_snapshots/|openclaw[^/]*/cache/shell-snapshots/)`)
)

const geminisTrap = `trap 'jobs -p > "$_bgpids_file"' EXIT` + "\n"

// pathPattern returns a test for a path, which compiles its pattern on first use.
func pathPattern(pattern string) func(file string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(file string) bool { return compiled().MatchString(path.Clean(file)) }
}

// literal returns a word's text, without the variables in it, unless that may take running something.
func literal(word *syntax.Word) (text string, varies, known bool) {
	if word == nil {
		return "", false, true
	}
	text, err := Literal(word)
	known = err == nil && !HasBraces(word)
	// Arithmetic, indirection and prompt expansion can run code that a variable holds.
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ArithmExp:
			known = false
		case *syntax.ParamExp:
			varies = true
			known = known && node.Index == nil && node.Slice == nil && !node.Excl && (node.Exp == nil || node.Exp.Op != syntax.OtherParamOps)
		}
		return true
	})
	return text, varies, known
}

func (u *unwrapping) statements(list []*syntax.Stmt) {
	for _, statement := range list {
		if statement.Background || slices.ContainsFunc(statement.Redirs, writesFile) {
			u.plain++
			continue
		}
		switch command := statement.Cmd.(type) {
		case *syntax.BinaryCmd:
			if u.statements([]*syntax.Stmt{command.X, command.Y}); command.Op != syntax.AndStmt && command.Op != syntax.OrStmt {
				u.plain++
			}
		case *syntax.IfClause:
			for ; command != nil; command = command.Else {
				u.statements(slices.Concat(command.Cond, command.Then))
			}
		case *syntax.Block:
			u.group(command.Stmts, command.Lbrace, command.Rbrace)
		case *syntax.Subshell:
			u.group(command.Stmts, command.Lparen, command.Rparen)
		case *syntax.DeclClause:
			u.assignments(command.Args)
		case *syntax.CallExpr:
			if u.assignments(command.Assigns); len(command.Assigns) > 0 && len(command.Args) > 0 {
				u.plain++
			}
			u.call(command.Args)
		default:
			u.plain++
		}
	}
}

func writesFile(redirect *syntax.Redirect) bool {
	target, varies, known := literal(redirect.Word)
	isDescriptor := redirect.Op == syntax.DplOut && (target == "-" || strings.Trim(target, "0123456789") == "")
	return !known || varies || redirect.Hdoc != nil || !isDescriptor && !wrapperOutputs(target)
}

func (u *unwrapping) group(list []*syntax.Stmt, opening, closing syntax.Pos) {
	inner := unwrapping{line: u.line}
	if inner.statements(list); inner.plain+len(inner.wrapped) > 0 {
		text := strings.TrimPrefix(strings.TrimSpace(u.line[opening.Offset()+1:closing.Offset()]), geminisTrap)
		u.wrapped = append(u.wrapped, strings.TrimSuffix(text, ";"))
	}
}

func (u *unwrapping) assignments(list []*syntax.Assign) {
	for _, assignment := range list {
		if _, _, known := literal(assignment.Value); !known || assignment.Name == nil || assignment.Index != nil || assignment.Array != nil {
			u.plain++
		}
	}
}

// runsArgument reports whether a command is like `jobs -x COMMAND` or `unset 'a[$(COMMAND)]'`.
func runsArgument(argv []string) bool {
	arguments := strings.Join(argv[1:], " ")
	return argv[0] == "jobs" && strings.Contains(arguments, "x") || argv[0] == "unset" && strings.Contains(arguments, "[")
}

func (u *unwrapping) call(words []*syntax.Word) {
	var argv []string
	for _, word := range words {
		text, varies, known := literal(word)
		if !known || varies && (argv == nil || argv[0] != "exit") {
			u.plain++
			return
		}
		if argv != nil || !slices.Contains([]string{"builtin", "exec"}, text) {
			argv = append(argv, text)
		}
	}
	switch line, isShell := lineOf(argv); {
	case argv == nil, slices.Contains(wrapperCommands, argv[0]) && !runsArgument(argv):
		u.harmless++
	case (argv[0] == "source" || argv[0] == ".") && len(argv) == 2 && wrapperScripts(argv[1]):
		u.harmless++
	case len(argv) == 4 && argv[0] == "[" && argv[1] == "-r":
		u.harmless++
	case argv[0] == "eval":
		u.wrapped = append(u.wrapped, strings.TrimSuffix(strings.Join(argv[1:], " "), " < /dev/null"))
	case isShell:
		u.wrapped = append(u.wrapped, line)
	default:
		u.plain++
	}
}
