package apply

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// Trash is what a job has taken out of its root, still in its scratch directory.
// The next job renames it back, if it wants just those entries. The store has them too.
type Trash struct {
	scratch *safefs.Dir
	changes []tree.Change
	indexes map[string]int // Each path's index in changes is also its name in the scratch directory.
}

// NewTrash is called after a job with these changes and this scratch directory has run successfully.
// It returns nil if nothing is there, or if something outside can still reach a file.
func NewTrash(scratch *safefs.Dir, changes []tree.Change) *Trash {
	names, _ := scratch.Names()
	if len(names) == 0 || tree.IsPaged(changes) || slices.ContainsFunc(changes, func(c tree.Change) bool {
		return c.RenamePair != "" || c.Before != nil && (c.Before.Shared != nil || c.Before.Busy)
	}) {
		return nil
	}
	t, cursor := &Trash{scratch, changes, map[string]int{}}, scratch.Cursor()
	defer cursor.Close()
	for _, name := range names {
		i, err := strconv.Atoi(name)
		if err != nil {
			return nil
		}
		t.indexes[changes[i].Path] = i
		// A program may still be in one of the directories, and its writes must fail.
		for _, old := range slices.Backward(t.entries(i, name)) {
			if old.entry.IsDir() && lock(cursor, old.scratch) != nil {
				return nil
			}
		}
	}
	return t
}

func lock(cursor *safefs.Cursor, path string) error {
	dir, err := cursor.Open(path, unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Chmod(0)
}

// entries lists what lies in the trash for the change at an index, as it would under the given name.
func (t *Trash) entries(index int, name string) []arrival {
	s := swap{changes: t.changes[index:tree.Subtree(t.changes, index)], stagingPath: name}
	found := make([]arrival, 0, len(s.changes))
	for _, change := range s.changes {
		if change.Before != nil {
			found = append(found, arrival{change.Path, s.stagedPath(change), change.Before})
		}
	}
	return found
}

// takeBack fills the staging places that it can from the trash. Their directories' attributes are left to set.
func (r *run) takeBack() error {
	for i, s := range r.swaps {
		index, has := r.Trash.indexes[s.changes[0].Path]
		if !has || s.moved || tree.IsPaged(s.changes) {
			continue
		}
		old := r.Trash.entries(index, s.stagingPath)
		if !slices.EqualFunc(old, slices.DeleteFunc(slices.Clone(s.changes), func(c tree.Change) bool { return c.After == nil }), isWanted) ||
			r.Trash.scratch.Move(strconv.Itoa(index), r.Scratch, s.stagingPath) != nil {
			continue
		}
		changed := r.inParallel(slices.Values(old), func(parent *safefs.Dir, name string, entry *tree.Entry) error {
			return checkTrashed(parent, name, entry, entry == old[0].entry)
		})
		if r.swaps[i].filled = changed == nil; changed != nil {
			if err := r.Scratch.Move(s.stagingPath, r.Trash.scratch, strconv.Itoa(index)); err != nil {
				return err
			}
		}
	}
	return nil
}

func isWanted(old arrival, change tree.Change) bool {
	had, want := old.entry, change.After
	return old.path == change.Path && change.RenamePair == "" && want.Shared == nil && had.Equivalent(want) &&
		had.Mtime == want.Mtime && had.Atime == want.Atime && slices.Equal(had.Content.Holes(), want.Content.Holes())
}

// checkTrashed fails unless an entry is untouched since it was saved. A rename has moved
// the change time of the top one, and NewTrash that of each directory.
func checkTrashed(parent *safefs.Dir, name string, entry *tree.Entry, top bool) error {
	stat, err := parent.Stat(name)
	if entry.IsDir() {
		stat.Mode = entry.Mode
	}
	if err != nil || !entry.Unchanged(&stat) || !entry.IsDir() && (stat.Nlink > 1 || !top && !entry.Untouched(&stat)) {
		return changedMeanwhile(name)
	}
	if !entry.IsDir() && (stat.Atim.Sec != entry.Atime.Sec || stat.Atim.Nsec != entry.Atime.Nsec) {
		tree.RestoreAccessTime(parent, name, entry)
	}
	return nil
}
