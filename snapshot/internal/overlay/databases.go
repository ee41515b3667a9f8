package overlay

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
	"clawrun/snapshot/internal/tree"
)

// A SQLite database is only sound together with the files that have its name and one of these endings.
var databaseParts = []string{"", "-wal", "-journal"}

// databaseConflicts returns the parts of databases that someone else has changed or
// locked, where the command has changed another part.
func (l *Layer) databaseConflicts(changes []tree.Change, during func(tree.Time) bool, lower *safefs.Cursor) (conflicts []tree.Conflict) {
	seen := map[string]bool{}
	for _, change := range changes {
		main := databaseOf(change)
		if main == "" || seen[main] || l.isDisposable(main) {
			continue
		}
		seen[main] = true
		for _, ending := range databaseParts {
			name := main + ending
			if _, ours := slices.BinarySearchFunc(changes, name, func(c tree.Change, name string) int { return tree.Compare(c.Path, name) }); ours {
				continue
			}
			if reason := l.interference(name, during, lower); reason != "" && isDatabase(lower, main) {
				conflicts = append(conflicts, tree.Conflict{Path: name, Reason: reason})
			}
		}
	}
	return conflicts
}

// databaseOf returns the main file of the database that a change may be to, or "".
func databaseOf(change tree.Change) string {
	const smallestPage = 512
	if change.InPlace() {
		return ""
	}
	for _, ending := range databaseParts[1:] {
		if main, is := strings.CutSuffix(change.Path, ending); is {
			return main
		}
	}
	if change.Before.IsFile() && change.Before.Content.Size > 0 && change.Before.Content.Size%smallestPage == 0 {
		return change.Path
	}
	return ""
}

// interference says what someone else has done to a file that the command has left alone, or "".
func (l *Layer) interference(name string, during func(tree.Time) bool, lower *safefs.Cursor) string {
	entry, _ := l.Owners.DescribePath(lower, name)
	if !entry.IsFile() {
		return ""
	}
	if _, landed := l.Landed[name]; l.changedByOthers(candidate{Change: tree.Change{Path: name, Before: entry}, facts: facts{landed: landed}}, during) {
		return tree.ReasonEntangled
	}
	file, err := lower.Open(name, unix.S_IFREG)
	if err != nil {
		return ""
	}
	defer file.Close()
	if file.HasRecordLock() {
		return tree.ReasonLocked
	}
	return ""
}

func isDatabase(lower *safefs.Cursor, name string) bool {
	const magic = "SQLite format 3\x00"
	if parent, base, err := lower.Parent(name); err != nil {
		return false
	} else if stat, err := parent.Stat(base); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	file, err := lower.Open(name, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer file.Close()
	header := make([]byte, len(magic))
	_, _ = file.ReadAt(header, 0) // what cannot be read is no database
	return string(header) == magic
}
