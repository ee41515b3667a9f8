package snapshot

import (
	"path"

	"clawrun/internal/base/safefs"
)

// Accesses is how a command used files, where its layers keep no trace of that. Paths are absolute.
type Accesses struct {
	// Appended has the files that it opened to append to.
	Appended map[string]bool
	// Locks has the files that it locked, and whether it wanted one for itself alone.
	Locks map[string]bool
	// Contended has the files that it locked while another program held a lock which it could not see.
	Contended map[string]bool
}

// Observed tells the stage how the command used files, before Collect. The rebuildable paths match at any depth, and are
// those that two writers can give the same content with no update lost.
func (st *Stage) Observed(accesses Accesses, rebuildable []string) {
	for _, l := range st.layers {
		l.Appended, l.Locks, l.Contended = within(l.Path, accesses.Appended), within(l.Path, accesses.Locks), within(l.Path, accesses.Contended)
		l.Rebuildable = rebuildable
	}
}

func within(root string, absolutes map[string]bool) map[string]bool {
	relative := map[string]bool{}
	for absolute, value := range absolutes {
		if safefs.Within(absolute, root) {
			relative[path.Clean("./"+absolute[len(root):])] = value
		}
	}
	return relative
}
