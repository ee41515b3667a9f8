package display

import (
	"strings"
	"testing"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"clawrun/internal/format/shellparse"
)

func FuzzWord(f *testing.F) {
	for _, seed := range []string{"plain", "a 'b' $c", "\x1b[2J\\\xff\u202e", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, argument string) {
		word := Word(argument)
		if strings.ContainsFunc(word, unicode.IsControl) {
			t.Fatalf("%q has a control character", word)
		} else if strings.ContainsAny(argument, "\x00\ufffd") {
			return // no argument has the first, and the parser takes the second for damage
		}
		statements, _, err := shellparse.Parse("echo " + word)
		if err != nil {
			t.Fatal(err)
		}
		words := statements[0].Cmd.(*syntax.CallExpr).Args
		if read, err := shellparse.Literal(words[1]); err != nil || read != argument || len(words) != 2 {
			t.Fatalf("%s reads back as %q (%v)", word, read, err)
		}
	})
}
