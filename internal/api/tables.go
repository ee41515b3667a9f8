package api

import (
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/base/display"
)

// Tables has the first few of an operation's changes to databases, with the losses first.
type Tables []Change

// MostTables is how many of them a line names. One more in the list says that there are others.
const MostTables = 3

// Rows gives a table's row counts in words, or "" for any other change.
func (c Change) Rows() string {
	if c.RowsBefore == nil || c.RowsAfter == nil {
		return ""
	}
	text, last := fmt.Sprint(*c.RowsBefore, " → ", *c.RowsAfter), *c.RowsAfter
	switch c.Change {
	case "added":
		text = fmt.Sprint(last)
	case "deleted":
		text, last = fmt.Sprint(*c.RowsBefore), *c.RowsBefore
	}
	if last == 1 {
		return text + " row"
	}
	return text + " rows"
}

// Object names the changed object of a database, as in "table users: 1000 → 3 rows".
func (c Change) Object() string {
	return display.Harmless(c.Type + " " + strings.TrimSuffix(c.Path+": "+c.Rows(), ": "))
}

// Phrases describes each change in a few words, as in "users: 1000 → 3 rows".
func (t Tables) Phrases() (phrases []string) {
	for _, c := range t[:min(len(t), MostTables)] {
		verb := map[string]string{"added": "new ", "deleted": "dropped "}[c.Change]
		if rows := c.Rows(); rows != "" {
			phrases = append(phrases, verb+display.Harmless(c.Path)+": "+rows)
		} else {
			phrases = append(phrases, verb+c.Object())
		}
	}
	if len(t) > MostTables {
		phrases = append(phrases, "...")
	}
	return phrases
}

// After returns a summary of changes with the phrases after it.
func (t Tables) After(summary string) string {
	if len(t) == 0 {
		return summary
	}
	return summary + " (" + strings.Join(t.Phrases(), ", ") + ")"
}

func (t Tables) loseRows() bool {
	return slices.ContainsFunc(t, func(c Change) bool { return c.RowsBefore != nil && c.RowsAfter != nil && *c.RowsAfter < *c.RowsBefore })
}
