package hook

import (
	"regexp"
	"strings"
)

const quoteMarks = "'\u2018\u2019\u201A\u201B"

// Quote makes one word of any text, in the plainest form: Codex matches its rules
// only against lines that have no escapes.
func Quote(text string) string {
	if regexp.MustCompile(`^/[\w/.+-]*$`).MatchString(text) {
		return text
	}
	// Curly quotes are escaped too, since Codex lets the model choose PowerShell, where they end a string.
	return "'" + regexp.MustCompile(`[`+quoteMarks+`]`).ReplaceAllString(text, `'"$0"'`) + "'"
}

// IsOneWordAfter reports whether a line is the prefix followed by exactly one word as Quote writes it.
func IsOneWordAfter(prefix, line string) bool {
	word, found := strings.CutPrefix(line, prefix)
	return found && regexp.MustCompile(strings.ReplaceAll(`^'[^Q]*'("[Q]"'[^Q]*')*$`, "Q", quoteMarks)).MatchString(word)
}
