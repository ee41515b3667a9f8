package apply

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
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
		for old, change := range a.entries(i) {
			if !change.Before.IsDir() {
				continue
			}
			dir, err := cursor.Open(old, unix.S_IFDIR)
			if err != nil {
				return nil
			}
			err = dir.Chmod(0)
			if dir.Close(); err != nil {
				return nil
			}
		}
	}
	return a
}

// entries yields what lies in a slot, with its path in the scratch directory, deepest first.
func (a *Aside) entries(slot int) func(yield func(string, tree.Change) bool) {
	s := swap{changes: a.changes[slot:tree.Subtree(a.changes, slot)], slotPath: strconv.Itoa(slot)}
	return func(yield func(string, tree.Change) bool) {
		for _, change := range slices.Backward(s.changes) {
			if change.Before != nil && !yield(s.inSlot(change), change) {
				return
			}
		}
	}
}

// takeBack fills the slots that it can from the aside. Their directories' attributes are left to set.
func (r *run) takeBack() {
	for i, s := range r.swaps {
		if slot, has := r.Aside.slots[s.changes[0].Path]; has && !s.moved && r.Aside.holds(slot, s) {
			r.swaps[i].filled = r.Aside.scratch.Move(strconv.Itoa(slot), r.Scratch, s.slotPath) == nil
		}
	}
}

// holds reports whether a slot has exactly a swap's new entries, untouched since they were saved.
func (a *Aside) holds(slot int, s swap) bool {
	cursor := a.scratch.Cursor()
	defer cursor.Close()
	wanted := slices.DeleteFunc(slices.Clone(s.changes), func(c tree.Change) bool { return c.After == nil })
	for old, change := range a.entries(slot) {
		if len(wanted) == 0 {
			return false
		}
		had, want := change.Before, wanted[len(wanted)-1]
		if wanted = wanted[:len(wanted)-1]; want.Path != change.Path || want.Twin != "" || want.After.Shared != nil ||
			!had.Equivalent(want.After) || had.Mtime != want.After.Mtime || !slices.Equal(had.Content.Holes(), want.After.Content.Holes()) {
			return false
		}
		parent, name, err := cursor.Parent(old)
		if err != nil {
			return false
		}
		stat, err := parent.Stat(name)
		if had.IsDir() {
			stat.Mode = had.Mode
		}
		// The rename has moved the change time of a slot's own entry, and SetAside that of a directory.
		if err != nil || !had.Unchanged(&stat) || !had.IsDir() && (stat.Nlink > 1 || old != name && !had.Untouched(&stat)) {
			return false
		}
		if atime := want.After.Atime; !had.IsDir() && (stat.Atim.Sec != atime.Sec || stat.Atim.Nsec != atime.Nsec) {
			tree.RestoreAccessTime(parent, name, want.After)
		}
	}
	return len(wanted) == 0
}
