package overlay

import (
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/tree"
)

// databaseConflicts returns the parts of databases that someone else has changed or
// locked, where the command has changed another part.
func (l *Layer) databaseConflicts(changes []tree.Change, during func(tree.Time) bool, lower *safefs.Cursor) (conflicts []tree.Conflict) {
	changesData := func(name string) bool {
		change, ours := tree.Find(changes, name)
		return ours && !change.InPlace()
	}
	for main := range sqliteunit.Candidates(changes) {
		files := sqliteunit.DataFiles(main)
		if !slices.ContainsFunc(files, changesData) {
			continue
		}
		for _, name := range files {
			if _, ours := tree.Find(changes, name); ours {
				continue
			}
			if reason := l.interference(name, during, lower); reason != "" && sqliteunit.IsDatabase(lower, main) {
				conflicts = append(conflicts, tree.Conflict{Path: name, Reason: reason})
			}
		}
	}
	return conflicts
}

// interference says what someone else has done to a file that the command has left alone, or "".
func (l *Layer) interference(name string, during func(tree.Time) bool, lower *safefs.Cursor) string {
	entry, _ := l.Owners.DescribePath(lower, name)
	if !entry.IsFile() {
		return ""
	}
	if _, landed := l.landed(name); l.changedByOthers(candidate{Change: tree.Change{Path: name, Before: entry}, facts: facts{landed: landed}}, during) {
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
