package intent

import (
	"regexp"
	"slices"
	"strings"
)

// plain drops what may differ between two spellings of a command.
func plain(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n'\"`;&|()\\，。：", r) })
	for i, word := range words {
		if trimmed := strings.TrimRight(strings.TrimPrefix(word, "./"), "/.,:!"); trimmed != "" {
			words[i] = trimmed
		}
	}
	return " " + strings.Join(words, " ") + " "
}

// Appears reports whether a text has a command, however it is quoted or spaced. A lone short word is no command.
func Appears(command, text string) bool {
	command = plain(command)
	words := strings.Fields(command)
	if len(words) < 2 && !strings.ContainsAny(command, "./") || !strings.Contains(text, words[len(words)-1]) {
		return false
	}
	// A command has lost its program's directory, which the text may have, as in bin/rails.
	text = plain(text)
	return strings.Contains(text, command) || len(words) > 1 && strings.Contains(text, "bin/"+command[1:])
}

// Fits reports whether a line matches a template. A {placeholder} matches part of one word, but never
// shell syntax, an option, or a path that leaves its directory.
func Fits(template, line string) bool {
	parts := placeholder().Split(strings.TrimSpace(template), -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	expression, err := regexp.Compile(`^` + strings.Join(parts, `([\pL\pN_.][\pL\pN_.@%=,/-]*)`) + `$`)
	if err != nil {
		return false // A template that is too long, or is not UTF-8, allows nothing.
	}
	filled := expression.FindStringSubmatch(strings.TrimSpace(line))
	return filled != nil && !slices.ContainsFunc(filled[1:], func(value string) bool {
		return slices.ContainsFunc(strings.Split(value, "/"), func(part string) bool { return part == "." || part == ".." })
	})
}

var placeholder = Lazily(`\{\w+\}`)
