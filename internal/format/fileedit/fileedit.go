// Package fileedit works out what a call of an agent's edit tool makes of a file. It matches text exactly, and never guesses as some tools do.
package fileedit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Action is what a Change does to its file.
type Action uint8

// These are the actions.
const (
	Write Action = iota
	Replace
	Patch
	Delete
)

// Change is one step of an edit. Its paths are absolute.
type Change struct {
	Action Action
	Path   string
	// Content is for Write.
	Content []byte
	// Replacements are for Replace. All are matched against the text as it was before any of them.
	Replacements []Replacement
	// Hunks and MoveTo are for Patch.
	Hunks  []Hunk
	MoveTo string
}

// Replacement puts New in the place of Old, which must be there exactly once unless All is set. An empty Old stands for an empty or missing file.
type Replacement struct {
	Old, New string
	All      bool
}

// Paths returns the files that changes name, each once.
func Paths(changes []Change) (paths []string) {
	for _, change := range changes {
		for _, name := range []string{change.Path, change.MoveTo} {
			if name != "" && !slices.Contains(paths, name) {
				paths = append(paths, name)
			}
		}
	}
	return paths
}

// Creates reports whether a change can be made to a file that does not exist.
func (c Change) Creates() bool {
	return c.Action == Write || c.Action == Replace && len(c.Replacements) == 1 && c.Replacements[0].Old == ""
}

// Apply returns a file's content after the change. A replacement or a patch keeps its byte order mark and its line endings.
func (c Change) Apply(content []byte) (_ []byte, err error) {
	const mark = "\uFEFF"
	if c.Action == Write || c.Action == Delete {
		return c.Content, nil
	}
	text, marked := strings.CutPrefix(string(content), mark)
	crlf := strings.Contains(text, "\n") && strings.Count(text, "\r\n") == strings.Count(text, "\n")
	plain := func(part string) string {
		if marked {
			part = strings.TrimPrefix(part, mark)
		}
		if crlf {
			part = strings.ReplaceAll(part, "\r\n", "\n")
		}
		return part
	}
	if c.Action == Patch {
		text, err = patched(plain(text), c.Hunks)
	} else {
		text, err = replaced(plain(text), c.Replacements, plain)
	}
	if crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if marked {
		text = mark + text
	}
	return []byte(text), err
}

func replaced(text string, replacements []Replacement, plain func(string) string) (string, error) {
	type span struct {
		start, end int
		with       string
	}
	var spans []span
	for _, r := range replacements {
		old := plain(r.Old)
		switch count := strings.Count(text, old); {
		case old == "" && text != "":
			return "", errors.New("the text to replace is empty, and the file is not")
		case old == "":
			return r.New, nil
		case count == 0:
			return "", errors.New("the text to replace is not there, letter for letter")
		case count > 1 && !r.All:
			return "", fmt.Errorf("the text to replace is there %d times", count)
		}
		for from := 0; strings.Contains(text[from:], old); {
			start := from + strings.Index(text[from:], old)
			from = start + len(old)
			spans = append(spans, span{start, from, plain(r.New)})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var result strings.Builder
	done := 0
	for _, s := range spans {
		if s.start < done {
			return "", errors.New("two of the texts to replace overlap")
		}
		result.WriteString(text[done:s.start] + s.with)
		done = s.end
	}
	return result.String() + text[done:], nil
}
