package api

import (
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/format/gitchange"
)

// GitAccount is what an operation or a rollback did to git repositories.
type GitAccount struct {
	Git gitchange.Changes `json:"git,omitempty" cbor:"git"`
	// Files counts the changes that Git does not cover. It is set only with Git.
	Files Summary `json:"-" cbor:"files"`
}

func (g GitAccount) outcome(all Summary) string {
	switch {
	case len(g.Git) == 0:
		return all.String()
	case g.Files == Summary{}:
		return g.Git.Sentence()
	}
	return g.Git.Sentence() + "; " + g.Files.String()
}

// Outcome says in one line what the operation did to repositories, other files and tables.
func (op Operation) Outcome() string {
	if op.onlyReached() {
		return op.Brief()
	}
	return op.Tables.After(op.outcome(op.Summary))
}

// onlyReached reports whether "no changes" would be said of an operation that may have changed a service.
func (op Operation) onlyReached() bool {
	return len(op.NotUndone) > 0 && len(op.Git) == 0 && op.Summary == Summary{}
}

// Outcome says in one line what the rollback does to repositories, other files and tables.
func (r RolledBack) Outcome() string { return r.Tables.After(r.outcome(r.Summary)) }

// Brief is Outcome for a column of a table.
func (op Operation) Brief() string {
	if op.onlyReached() {
		return "reached a service"
	} else if len(op.Git) == 0 {
		return op.Summary.String()
	}
	const widest = 44
	text := op.Git[0].Brief()
	if runes := []rune(text); len(runes) > widest {
		text = string(runes[:widest-3]) + "..."
	}
	if len(op.Git) > 1 {
		text += fmt.Sprintf(" (+%d)", len(op.Git)-1)
	}
	if op.Files != (Summary{}) {
		text += ", " + op.Files.String()
	}
	return text
}

// Remarks returns what Brief leaves out: the tables, the commit, and the places that hold most of the other changes.
func (op Operation) Remarks() []string { return append(op.Tables.Phrases(), op.remarksOnFiles()...) }

func (op Operation) remarksOnFiles() []string {
	if len(op.Git) == 0 {
		return op.Places
	}
	var remarks []string
	switch first := op.Git[0]; {
	case first.Unmerged.Count > 0:
		remarks = []string{"was at " + first.Old.Short(), first.Unmerged.String() + " not merged"}
	case first.New.ID != "":
		remarks = []string{first.New.String()}
	case first.Old.ID != "":
		remarks = []string{"was at " + first.Old.String()}
	case len(first.Names) > 0 && first.Count > len(first.Names):
		remarks = append(slices.Clone(first.Names), "...")
	case first.Kind != gitchange.Config || first.Count > 1:
		remarks = slices.Clone(first.Names)
	}
	if op.Files != (Summary{}) {
		remarks = append(remarks, slices.DeleteFunc(slices.Clone(op.Places), func(place string) bool {
			return strings.Contains("/"+place, "/.git/") && (strings.HasSuffix(place, ".git/") || op.Git.Cover(place, "")) || slices.Contains(remarks, place)
		})...)
	}
	return remarks
}

// Loses reports whether the operation deleted a file of the user's, a ref, a stash or a table's rows.
func (op Operation) Loses() bool {
	if op.Tables.loseRows() {
		return true
	} else if len(op.Git) == 0 {
		return op.Summary.Deleted > 0
	}
	return op.Files.Deleted > 0 || slices.ContainsFunc(op.Git, gitchange.Change.Loses)
}

// Uncovered returns the changes that Git does not stand for.
func (g GitAccount) Uncovered(changes []Change) []Change {
	if len(g.Git) == 0 {
		return changes
	}
	return slices.DeleteFunc(slices.Clone(changes), g.Covers)
}

// Covers reports whether Git stands for a change.
func (g GitAccount) Covers(c Change) bool { return c.Database == "" && g.Git.Cover(c.Path, c.From) }

// PathsInWords returns paths with git's own files named by what they hold, each name once.
func PathsInWords(paths []string) (names []string) {
	seen := map[string]bool{}
	for _, name := range paths {
		if part, isGits := gitchange.OfPath(name); isGits {
			name = part.Part()
		}
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	return names
}
