package setup

import (
	"fmt"
	"regexp"
	"strings"
)

// change is one edit of a file's text, and applying it twice changes nothing more. revert removes
// the edit from a text that others may have edited since; original is the text before the set-up.
type change interface {
	apply(text string) (string, error)
	revert(text, original string) (string, error)
}

// skipped is a change that is not applied now, but is still reverted, since an earlier set-up may have applied it.
type skipped struct{ change }

func (skipped) apply(text string) (string, error) { return text, nil }

func onlyIf(needed bool, c change) change {
	if needed {
		return c
	}
	return skipped{c}
}

// whole is the entire text of a file that belongs to clawrun.
type whole string

func (w whole) apply(string) (string, error)            { return string(w), nil }
func (whole) revert(_, original string) (string, error) { return original, nil }

// line is one line of a file that belongs to clawrun.
type line string

func (l line) apply(text string) (string, error) {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if !strings.Contains("\n"+text, "\n"+string(l)+"\n") {
		text += string(l) + "\n"
	}
	return text, nil
}

func (line) revert(_, original string) (string, error) { return original, nil }

// block is some lines between two markers.
type block struct{ opening, body, closing string }

func (b block) split(text string) (before, after string, found bool, err error) {
	at := regexp.MustCompile(regexp.QuoteMeta(b.opening) + `\r?(\n|$)`).FindStringIndex(text)
	if at == nil {
		return text, "", false, nil
	}
	_, after, closed := strings.Cut(text[at[1]:], b.closing)
	if !closed {
		err = fmt.Errorf("the line %q is missing", b.closing)
	}
	return text[:at[0]], strings.TrimPrefix(strings.TrimPrefix(after, "\r"), "\n"), true, err
}

// withRoom returns a text that ends in an empty line, unless it is empty.
func withRoom(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(text, "\n") + "\n\n"
}

// withoutRoom joins the text before and after a removed addition, without the empty line that withRoom added.
func withoutRoom(before, after string) string {
	if strings.HasSuffix(before, "\n\n") && (after == "" || after[0] == '\n') {
		before = before[:len(before)-1]
	}
	return before + after
}

func (b block) apply(text string) (string, error) {
	before, after, found, err := b.split(text)
	if !found {
		before = withRoom(text)
	}
	return before + b.opening + "\n" + b.body + b.closing + "\n" + after, err
}

func (b block) revert(text, _ string) (string, error) {
	before, after, found, err := b.split(text)
	if !found {
		return text, nil
	}
	return withoutRoom(before, after), err
}
