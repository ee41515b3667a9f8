package sqliteunit

import (
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// IsDatabase reports whether the real file at a path is a database's own.
func IsDatabase(cursor *safefs.Cursor, name string) bool {
	parent, base, err := cursor.Parent(name)
	if err != nil {
		return false
	}
	if stat, err := parent.Stat(base); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	file, err := parent.OpenNode(base, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer file.Close()
	header := make([]byte, len(magics[0]))
	_, _ = file.ReadAt(header, 0) // An unreadable file does not count as a database.
	return string(header) == magics[0]
}

// MarkUnsettled runs after reading changes that a job may still be adding to. If no file of a
// database has moved on by then, what was read is a state that the database was in.
func MarkUnsettled(cursor *safefs.Cursor, changes []tree.Change) {
	for _, change := range changes {
		if after := change.After; mayBeData(change) && after.MovedOn(cursor, change.Path) && IsDatabase(cursor, Main(change.Path)) {
			rare := after.More()
			rare.Unsettled, after.Rare = true, &rare
		}
	}
}

// Unsettled returns the conflicts of the changes that would restore such a file.
func Unsettled(changes []tree.Change) (conflicts []tree.Conflict) {
	for change := range tree.Unusual(changes) {
		if change.After != nil && change.After.More().Unsettled {
			conflicts = append(conflicts, tree.Conflict{Path: change.Path, Reason: ReasonUnsettled})
		}
	}
	return conflicts
}

func mayBeData(change tree.Change) bool {
	return change.After.IsFile() && !strings.HasSuffix(change.Path, sharedMemory) && (Main(change.Path) != change.Path || hasPages(change.After))
}
