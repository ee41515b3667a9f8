// Package shellparse is the one way to the shell parser. It bounds the parser's work, and turns
// its panics into errors. The parser itself limits nesting, so no text can overflow the stack.
package shellparse

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// MaxSize is the length of the longest text that is parsed.
const MaxSize = 1 << 20

// ErrTooLarge means that a text is longer than MaxSize.
var ErrTooLarge = errors.New("the text is too long to parse")

// asError must be deferred. The library keeps no state, so its panic leaves nothing to repair.
func asError(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("the shell parser failed: %v", value)
	}
}

// Parse returns the statements of a text. With an error, it returns those before
// the fault, which a shell would run, and rest is the text from which they stop.
func Parse(text string) (statements []*syntax.Stmt, rest string, err error) {
	if len(text) > MaxSize {
		return nil, text, ErrTooLarge
	}
	defer func() {
		if err == nil {
			return
		}
		// The last statement may be incomplete, or lack its here-document.
		if rest = text; len(statements) > 0 {
			last := len(statements) - 1
			statements, rest = statements[:last], text[min(len(text), int(statements[last].Pos().Offset())):]
		}
	}()
	defer asError(&err)
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			return statements, "", err
		}
		statements = append(statements, statement)
	}
	return statements, "", nil
}

// Literal returns a word without its quotes, as if no variable were set. It leaves
// braces and patterns as they are, and fails on what needs a running shell.
func Literal(word *syntax.Word) (text string, err error) {
	defer asError(&err)
	return expand.Literal(&expand.Config{}, word)
}

// HasBraces reports whether a shell may make several words of one, without making them.
func HasBraces(word *syntax.Word) bool {
	return slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		unquoted, is := part.(*syntax.Lit)
		return is && strings.Contains(unquoted.Value, "{")
	})
}
