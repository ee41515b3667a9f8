package shellparse

import (
	"os"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Simple is one command of a line that has no control flow other than lists and pipes.
type Simple struct {
	// Name is the program or builtin, as it was written.
	Name string
	// Appends are the files that its output is appended to.
	Appends []Argument
	Args    []Argument
	// Certain means that it runs in the line's own shell, and that no failure leads to it or past it other than through ; and &&.
	Certain bool
}

// Argument is a word that has yet to be expanded.
type Argument struct {
	word *syntax.Word
	text string
}

// Expand returns what the argument comes to in a directory. It reports false if that takes a running shell.
func (a Argument) Expand(dir, home string) (fields []string, known bool) {
	if a.word == nil {
		return []string{a.text}, true
	} else if !isExact(a.word) || HasBraces(a.word) || strings.HasPrefix(a.word.Lit(), "~") && !strings.HasPrefix(a.word.Lit(), "~/") {
		return nil, false
	}
	err := func() (err error) {
		defer asError(&err)
		fields, err = expand.Fields(&expand.Config{Env: expand.ListEnviron("PWD="+dir, "HOME="+home), ReadDir2: os.ReadDir}, a.word)
		return err
	}()
	return fields, err == nil
}

// Simples returns the commands of argv in order, without what an agent has wrapped around them. It reports false if
// anything else may run or be written: through a compound command, an assignment, a redirection other than >>, or a login script.
func Simples(argv []string) ([]Simple, bool) {
	line, found := Inner(argv)
	if !found {
		only := Simple{Name: argv[0], Certain: true}
		for _, word := range argv[1:] {
			only.Args = append(only.Args, Argument{text: word})
		}
		return []Simple{only}, true
	}
	if slices.ContainsFunc(argv[1:len(argv)-1], func(option string) bool { return strings.Trim(option, "-ceu") != "" }) || path.Base(argv[0]) == "fish" {
		return nil, false
	}
	if claudes := ClaudesLine(argv); claudes != "" {
		line = claudes
	}
	statements, _, err := Parse(line)
	var s simples
	isPlain := err == nil && s.statements(statements, true)
	return s.list, isPlain
}

type simples struct{ list []Simple }

func (s *simples) statements(list []*syntax.Stmt, certain bool) bool {
	return !slices.ContainsFunc(list, func(statement *syntax.Stmt) bool { return !s.statement(statement, certain) })
}

func (s *simples) statement(statement *syntax.Stmt, certain bool) bool {
	if statement.Background || statement.Coprocess {
		return false
	}
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		return len(statement.Redirs) == 0 && s.statements([]*syntax.Stmt{command.X, command.Y}, certain && command.Op == syntax.AndStmt)
	case *syntax.CallExpr:
		if len(command.Assigns) > 0 || command.Args[0].Lit() == "" {
			return false
		}
		simple := Simple{Name: command.Args[0].Lit(), Certain: certain}
		for _, word := range command.Args[1:] {
			if simple.Args = append(simple.Args, Argument{word: word}); !s.word(word) {
				return false
			}
		}
		for _, redirect := range statement.Redirs {
			if !s.redirect(&simple, redirect) {
				return false
			}
		}
		s.list = append(s.list, simple)
		return true
	}
	return false
}

func (s *simples) redirect(simple *Simple, redirect *syntax.Redirect) bool {
	switch target := redirect.Word.Lit(); {
	case target == "/dev/null", redirect.Op == syntax.DplOut && target != "" && strings.Trim(target, "0123456789-") == "":
		return true
	case redirect.Op == syntax.AppOut, redirect.Op == syntax.AppAll:
		simple.Appends = append(simple.Appends, Argument{word: redirect.Word})
	case !slices.Contains([]syntax.RedirOperator{syntax.RdrIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc}, redirect.Op):
		return false
	}
	return s.word(redirect.Word) && s.word(redirect.Hdoc)
}

// word takes in the commands that a word substitutes, and reports whether it runs nothing else.
func (s *simples) word(word *syntax.Word) bool {
	return word == nil || !slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		switch part := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			return false
		case *syntax.DblQuoted:
			return !s.word(&syntax.Word{Parts: part.Parts})
		case *syntax.ParamExp:
			return part.Index != nil || part.Slice != nil || part.Repl != nil || part.Exp != nil || part.Excl
		case *syntax.CmdSubst:
			return !s.statements(part.Stmts, false)
		}
		return true
	})
}
