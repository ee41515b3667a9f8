// Package display makes names and arguments safe to print.
package display

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Harmless escapes what a terminal would act on. Names and arguments come from
// commands, and must not be able to redraw the history.
func Harmless(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return escaped.String()
}

// Word quotes an argument as bash would read it back.
func Word(argument string) string {
	plain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("%+,-./:=@_", r)
	}
	switch {
	case argument != "" && strings.TrimFunc(argument, plain) == "":
		return argument
	case Harmless(argument) != argument:
		return "$'" + Harmless(strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(argument)) + "'"
	default:
		return "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
	}
}

// CommandLine joins arguments as bash would read them back.
func CommandLine(argv []string) string {
	words := make([]string, len(argv))
	for i, argument := range argv {
		words[i] = Word(argument)
	}
	return strings.Join(words, " ")
}

// Clip cuts a text that has more than longest bytes, between two characters, and marks the cut.
func Clip(text string, longest int) string {
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}
