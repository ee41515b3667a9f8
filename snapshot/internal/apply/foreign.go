package apply

import (
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// An ordinary user cannot make a file with another owner or group again. So when such
// a file is removed or replaced, its inode is linked into Kept, and a rollback links it back.

func foreignConflict(path string) error {
	return &ConflictError{Conflict: tree.Conflict{Path: path, Reason: tree.ReasonForeign}}
}

// checkForeign fails if a swap could not be made, or taken back, by this user.
func (r *run) checkForeign(s swap) error {
	isForeign := func(entry *tree.Entry) bool { return entry != nil && (entry.Foreign || !r.Owners.CanOwn(entry)) }
	for change := range tree.All(s.changes) {
		switch {
		case change.RenamePair != "":
		case isForeign(change.After) && (s.donated || !comesFromKept(change) || !r.stillHolds(place{r.Kept, keptName(change.After.ForeignInode())}, change.After)):
			return foreignConflict(change.Path)
		case change.Before.ForeignInode() != 0:
			r.foreign = append(r.foreign, change)
		case isForeign(change.Before) && !r.Undoing: // A live command can make a directory with its parent's group, and that can go again.
			return foreignConflict(change.Path)
		}
	}
	return nil
}

func comesFromKept(change tree.Change) bool {
	return change.RenamePair == "" && change.After.ForeignInode() != 0
}

// keepForeign links the files that are about to go into Kept. A rollback goes on without that, and then cannot be redone.
func (r *run) keepForeign() error {
	workspace := r.Root.Cursor()
	defer workspace.Close()
	for _, change := range r.foreign {
		inode := change.Before.ForeignInode()
		if r.Kept.SameVolume(&r.Root.Node) && len(r.Kept.Having(inode, []string{keptName(inode)})) > 0 {
			continue
		}
		dir, name, err := workspace.Parent(change.Path)
		if err == nil && change.Before.Shared == nil && dir.Link(name, r.Kept, keptName(inode)) == nil {
			r.newlyKept = append(r.newlyKept, inode)
		} else if !r.Undoing {
			return foreignConflict(change.Path)
		}
	}
	if r.newlyKept == nil {
		return nil
	}
	return r.Kept.Sync()
}

// linkForeign puts the kept files in their staging places.
func (r *run) linkForeign() error {
	return r.inParallel(r.unusualArrivals(comesFromKept), func(parent *safefs.Dir, name string, entry *tree.Entry) error {
		return r.Kept.Link(keptName(entry.ForeignInode()), parent, name)
	})
}

// releaseForeign drops the links to the files that are in the workspace, now that the run has ended.
func (r *run) releaseForeign(applied bool) {
	inodes := r.newlyKept
	if applied {
		inodes = nil
		for _, s := range r.swaps {
			for change := range tree.Unusual(s.changes) {
				if comesFromKept(change) {
					inodes = append(inodes, change.After.ForeignInode())
				}
			}
		}
	}
	for _, inode := range inodes {
		_ = r.Kept.RemoveAll(keptName(inode)) // A link that stays goes when its operation expires.
	}
}
