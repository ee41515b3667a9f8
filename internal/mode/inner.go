package mode

import (
	"errors"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Inner returns the line that a shell is given to run, without what an agent has
// wrapped around it, and whether there is one. Only what changes nothing is left out.
func Inner(argv []string) (string, bool) {
	line, found := lineOf(argv)
	for depth := 0; found && depth < 4 && strings.ContainsAny(line, ";&\n"); depth++ {
		file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
		if err != nil {
			break
		}
		u := unwrapping{line: line}
		if u.statements(file.Stmts); u.plain > 0 || len(u.wrapped) != 1 || u.harmless == 0 {
			break
		}
		line = u.wrapped[0]
	}
	return strings.TrimSpace(line), found
}

// lineOf is shellLine for a shell with no arguments after its line.
func lineOf(argv []string) (string, bool) {
	if len(argv) == 0 || !slices.Contains(shells, path.Base(argv[0])) {
		return "", false
	}
	line, found, _ := shellLine(argv)
	return line, found && line == argv[len(argv)-1]
}

// unwrapping sorts the commands of a line.
type unwrapping struct {
	line            string
	harmless, plain int
	wrapped         []string
}

var wrapperCommands = []string{":", "true", "shopt", "set", "setopt", "unalias", "unset", "pwd", "pgrep", "jobs", "exit"}

func noShell() *expand.Config {
	return &expand.Config{ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", errors.ErrUnsupported }}
}

// literal returns a word's text, unless that takes running something.
func literal(word *syntax.Word) (string, bool) {
	if word == nil {
		return "", true
	}
	fields, err := expand.Fields(noShell(), word)
	return strings.Join(fields, " "), err == nil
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
			u.assignments(command.Assigns)
			u.call(command.Args)
		default:
			u.plain++
		}
	}
}

func writesFile(redirect *syntax.Redirect) bool {
	target, known := literal(redirect.Word)
	return !known || redirect.Op != syntax.DplOut && target != "/dev/null" && !strings.HasPrefix(path.Clean(target), "/tmp/") && !strings.HasSuffix(target, "-cwd")
}

func (u *unwrapping) group(list []*syntax.Stmt, opening, closing syntax.Pos) {
	inner := unwrapping{line: u.line}
	if inner.statements(list); inner.plain+len(inner.wrapped) > 0 {
		u.wrapped = append(u.wrapped, strings.TrimSuffix(strings.TrimSpace(u.line[opening.Offset()+1:closing.Offset()]), ";"))
	}
}

func (u *unwrapping) assignments(list []*syntax.Assign) {
	for _, assignment := range list {
		if _, known := literal(assignment.Value); !known || assignment.Array != nil {
			u.plain++
		}
	}
}

func (u *unwrapping) call(words []*syntax.Word) {
	var argv []string
	expands := false
	for _, word := range words {
		text, known := literal(word)
		if !known {
			u.plain++
			return
		}
		syntax.Walk(word, func(node syntax.Node) bool {
			_, isVariable := node.(*syntax.ParamExp)
			expands = expands || isVariable
			return true
		})
		if argv != nil || !slices.Contains([]string{"builtin", "exec"}, text) {
			argv = append(argv, text)
		}
	}
	switch line, isShell := lineOf(argv); {
	case argv == nil, slices.Contains(wrapperCommands, argv[0]):
		u.harmless++
	case (argv[0] == "source" || argv[0] == ".") && len(argv) == 2 && (strings.Contains(argv[1], "/.claude/") || strings.Contains(argv[1], "/.codex/")):
		u.harmless++
	case expands:
		u.plain++
	case argv[0] == "eval":
		u.wrapped = append(u.wrapped, strings.TrimSuffix(strings.Join(argv[1:], " "), " < /dev/null"))
	case isShell:
		u.wrapped = append(u.wrapped, line)
	default:
		u.plain++
	}
}
