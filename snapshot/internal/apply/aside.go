package apply

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// Aside is what a job has taken out of its root, still in its scratch directory.
// The next job renames it back, if it wants just those entries. The store has them too.
type Aside struct {
	scratch *safefs.Dir
	changes []tree.Change
	slots   map[string]int // by path, the index that names its slot
}

// SetAside follows the successful Run of a job with these changes and this scratch directory.
// It returns nil if nothing is there, or if something outside can still reach a file.
func SetAside(scratch *safefs.Dir, changes []tree.Change) *Aside {
	names, _ := scratch.Names()
	if len(names) == 0 || slices.ContainsFunc(changes, func(c tree.Change) bool {
		return c.Twin != "" || c.Before != nil && (c.Before.Shared != nil || c.Before.Busy)
	}) {
		return nil
	}
	a, cursor := &Aside{scratch, changes, map[string]int{}}, scratch.Cursor()
	defer cursor.Close()
	for _, name := range names {
		i, err := strconv.Atoi(name)
		if err != nil {
			return nil
		}
		a.slots[changes[i].Path] = i
		// A program may still be in one of the directories, and its writes must fail.
		for _, old := range slices.Backward(a.entries(i, name)) {
			if old.entry.IsDir() && lock(cursor, old.scratch) != nil {
				return nil
			}
		}
	}
	return a
}

func lock(cursor *safefs.Cursor, path string) error {
	dir, err := cursor.Open(path, unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Chmod(0)
}

// entries lists what lies in a slot, as it would under the given name.
func (a *Aside) entries(slot int, name string) []arrival {
	s := swap{changes: a.changes[slot:tree.Subtree(a.changes, slot)], slotPath: name}
	found := make([]arrival, 0, len(s.changes))
	for _, change := range s.changes {
		if change.Before != nil {
			found = append(found, arrival{change.Path, s.inSlot(change), change.Before})
		}
	}
	return found
}

// takeBack fills the slots that it can from the aside. Their directories' attributes are left to set.
func (r *run) takeBack() error {
	for i, s := range r.swaps {
		slot, has := r.Aside.slots[s.changes[0].Path]
		if !has || s.moved {
			continue
		}
		old := r.Aside.entries(slot, s.slotPath)
		if !slices.EqualFunc(old, slices.DeleteFunc(slices.Clone(s.changes), func(c tree.Change) bool { return c.After == nil }), isWanted) ||
			r.Aside.scratch.Move(strconv.Itoa(slot), r.Scratch, s.slotPath) != nil {
			continue
		}
		changed := r.inParallel(slices.Values(old), func(parent *safefs.Dir, name string, entry *tree.Entry) error {
			return checkAside(parent, name, entry, entry == old[0].entry)
		})
		if r.swaps[i].filled = changed == nil; changed != nil {
			if err := r.Scratch.Move(s.slotPath, r.Aside.scratch, strconv.Itoa(slot)); err != nil {
				return err
			}
		}
	}
	return nil
}

func isWanted(old arrival, change tree.Change) bool {
	had, want := old.entry, change.After
	return old.path == change.Path && change.Twin == "" && want.Shared == nil && had.Equivalent(want) &&
		had.Mtime == want.Mtime && had.Atime == want.Atime && slices.Equal(had.Content.Holes(), want.Content.Holes())
}

// checkAside fails unless an entry is untouched since it was saved. A rename has moved
// the change time of the top one, and SetAside that of each directory.
func checkAside(parent *safefs.Dir, name string, entry *tree.Entry, top bool) error {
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
