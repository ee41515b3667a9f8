// Package contract makes checks of a request, and runs them where they can change nothing.
package contract

import (
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	mostChecks     = 12
	longestCommand = 16 << 10
	defaultTimeout = time.Minute
)

// Contract is the checks of one request. It is read once, so the agent cannot change it, and it can be saved as JSON.
type Contract struct {
	Task   string  `json:"task"`
	Checks []Check `json:"checks"`
	// Dropped says why each of a model's checks was left out.
	Dropped []string `json:"dropped,omitempty"`
}

// Check is a command that exits 0 if a part of the request is done.
type Check struct {
	Quote   string        `json:"quote"`
	Command string        `json:"command"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

// ErrNotQuoted marks the error for a contract that is sound, but is about another task.
var ErrNotQuoted = errors.New("has a quote that is not in the task word for word")

// fault says what makes a check unfit for a task, in words that follow "check N".
func (c Check) fault(task string) error {
	switch {
	case strings.TrimSpace(c.Quote) == "":
		return errors.New("has no quote")
	case strings.TrimSpace(c.Command) == "":
		return errors.New("has no command")
	case strings.ContainsRune(c.Command, 0):
		return errors.New("has a NUL in its command")
	case len(c.Command) > longestCommand:
		return errors.New("has a command of over 16 KiB")
	case !quotes(oneLine(task), oneLine(c.Quote)):
		return ErrNotQuoted
	}
	return nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// quotes reports whether quote stands in task, and neither starts nor ends inside a word.
func quotes(task, quote string) bool {
	for from := 0; ; from++ {
		at := strings.Index(task[from:], quote)
		if at < 0 {
			return false
		}
		if from += at; !insideWord(task, from) && !insideWord(task, from+len(quote)) {
			return true
		}
	}
}

// insideWord knows only scripts that put spaces between their words.
func insideWord(text string, at int) bool {
	inWord := func(r rune, _ int) bool {
		return unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek, unicode.Digit)
	}
	return inWord(utf8.DecodeLastRuneInString(text[:at])) && inWord(utf8.DecodeRuneInString(text[at:]))
}

// ending is display.Clip for the end of a text.
func ending(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return "..." + strings.ToValidUTF8(text[len(text)-most:], "")
}
