package hook

import (
	"regexp"
	"strings"
)

// Quote makes one word of any text, in the plainest form: Codex matches its rules
// only against lines that have no escapes.
func Quote(text string) string {
	if regexp.MustCompile(`^/[\w/.+-]*$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'"
}

// IsOneWordAfter reports whether a line is the prefix, and one word from Quote.
func IsOneWordAfter(prefix, line string) bool {
	word, found := strings.CutPrefix(line, prefix)
	return found && regexp.MustCompile(`^'[^']*'("'"'[^']*')*$`).MatchString(word)
}
