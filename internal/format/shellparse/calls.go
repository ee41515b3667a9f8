package shellparse

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Call is a simple command as it was written.
type Call struct {
	// Words has the wrappers too.
	Words []string
	// Env has what the text sets for it, as NAME=VALUE. A later entry replaces an earlier one.
	Env []string
	// Exact means that no word or value depends on an expansion, and that no wrapper stands around its shell.
	Exact bool
}

// AnyVariable stands in Text.Unsure for all variables.
const AnyVariable = "*"

// mostVariables bounds the work of copying each command's variables.
const mostVariables = 64

// isExact reports whether a word is the same in every shell. It is for a nil word too, which an empty assignment has.
func isExact(word *syntax.Word) bool {
	return word == nil || !slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		switch part := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			return false
		case *syntax.DblQuoted:
			return !isExact(&syntax.Word{Parts: part.Parts})
		}
		return true
	})
}

// assign adds to the variables. One that is not certain to be set as written becomes unsure too.
func (r *reader) assign(env []string, assigns []*syntax.Assign, certain bool) []string {
	for _, a := range assigns {
		if a.Name == nil || len(env) >= mostVariables {
			r.Unsure = append(r.Unsure, AnyVariable)
			continue
		}
		if !certain || a.Naked || a.Append || !isExact(a.Value) {
			r.Unsure = append(r.Unsure, a.Name.Value)
		}
		if !a.Naked {
			value, _ := Literal(a.Value) // Such a value is unsure already.
			env = append(slices.Clip(env), a.Name.Value+"="+value)
		}
	}
	return env
}

// certainExports returns the exports that run before all that follows them, whatever other commands come to.
func certainExports(statements []*syntax.Stmt) map[*syntax.DeclClause]bool {
	var exports map[*syntax.DeclClause]bool
	for _, statement := range statements {
		for !statement.Background {
			if chain, is := statement.Cmd.(*syntax.BinaryCmd); is && chain.Op == syntax.AndStmt {
				statement = chain.X
				continue
			} else if clause, is := statement.Cmd.(*syntax.DeclClause); is && clause.Variant.Value == "export" {
				if exports == nil {
					exports = map[*syntax.DeclClause]bool{}
				}
				exports[clause] = true
			}
			break
		}
	}
	return exports
}

// callOf describes a simple command, and notes the variables that it changes in its shell.
func (r *reader) callOf(node *syntax.CallExpr, words []string) Call {
	if len(words) > 0 && (words[0] == "source" || words[0] == ".") {
		r.Unsure = append(r.Unsure, AnyVariable)
	} else if len(words) > 0 && (words[0] == "unset" || words[0] == "read") {
		r.Unsure = append(r.Unsure, words[1:]...)
	}
	exact := !r.inexact && !slices.ContainsFunc(node.Args, func(word *syntax.Word) bool { return !isExact(word) })
	return Call{Words: words, Env: r.assign(r.env, node.Assigns, len(words) > 0), Exact: exact}
}

// inShell reads the line that a call gives to a shell of its own. wrappers are the words before that shell.
func (r *reader) inShell(call Call, wrappers []string, line string, depth int) {
	env, inexact := r.env, r.inexact
	r.env, r.inexact = slices.Clip(call.Env), !call.Exact || len(wrappers) > 0
	for _, word := range wrappers {
		if strings.Contains(word, "=") && len(r.env) < mostVariables {
			r.env = append(r.env, word)
		}
	}
	r.script(line, depth)
	r.env, r.inexact = env, inexact
}
