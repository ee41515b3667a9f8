package apply

import (
	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

func changedMeanwhile(path string) error {
	return &ConflictError{Conflict: tree.Conflict{Path: path, Reason: "was changed while the result was being applied"}}
}

// check fails unless what is at unsafePath is still the change's Before.
func check(cursor *safefs.Cursor, unsafePath string, change tree.Change, same func(*tree.Entry, *unix.Stat_t) bool) error {
	var stat unix.Stat_t
	dir, name, err := cursor.Parent(unsafePath)
	if err == nil {
		stat, err = dir.Stat(name)
	}
	if err != nil && !safefs.IsMissing(err) {
		return err
	}
	// The store has no content for a link, so the file must keep another name.
	if err != nil || change.Before.Torn || !same(change.Before, &stat) || change.LinkTo != "" && stat.Nlink < 2 {
		return changedMeanwhile(change.Path)
	}
	return nil
}

// verifyUntouched catches what changed while content was being saved and built.
func (r *run) verifyUntouched() error {
	workspace := r.Root.Cursor()
	defer workspace.Close()
	same := (*tree.Entry).Untouched
	if r.Again {
		same = (*tree.Entry).Unchanged
	}
	for change := range tree.All(r.Changes) {
		if change.Before != nil && !change.KeepsDir() && !change.Beside {
			if err := check(workspace, change.Path, change, same); err != nil {
				return err
			}
		}
	}
	return nil
}

// verifyDisplaced catches what was written between that check and the renames.
func (r *run) verifyDisplaced() error {
	staging := stagingCursors{}
	defer staging.close()
	for _, s := range r.swaps {
		for change := range tree.All(s.changes) {
			if change.Before != nil {
				if err := check(staging.of(s), s.stagedPath(change), change, (*tree.Entry).Unchanged); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
