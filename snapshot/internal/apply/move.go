package apply

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// slotCursors resolves paths in slots, with one cursor for each tree they lie in.
type slotCursors map[*safefs.Dir]*safefs.Cursor

func (c slotCursors) of(s swap) *safefs.Cursor {
	if c[s.slotRoot] == nil {
		c[s.slotRoot] = s.slotRoot.Cursor()
	}
	return c[s.slotRoot]
}

func (c slotCursors) close() {
	for _, cursor := range c {
		cursor.Close()
	}
}

// mover makes the only calls that change the workspace.
type mover struct {
	workspace *safefs.Cursor
	slots     slotCursors
	owners    tree.Owners
}

func (r *run) newMover() mover { return mover{r.Root.Cursor(), slotCursors{}, r.Owners} }

func (m mover) close() {
	m.workspace.Close()
	m.slots.close()
}

// swap exchanges a path with its slot; either side may be empty.
func (m mover) swap(s swap, pathIsFull, slotIsFull bool) error {
	dir, name, err := m.workspace.Parent(s.changes[0].Path)
	if err != nil {
		return err
	}
	slotDir, slotName, err := m.slots.of(s).Parent(s.slotPath)
	switch {
	case err != nil:
		return err
	case pathIsFull && slotIsFull:
		return dir.Exchange(name, slotDir, slotName)
	case pathIsFull:
		return dir.Move(name, slotDir, slotName)
	default:
		return slotDir.Move(slotName, dir, name)
	}
}

func hasTwins(changes []tree.Change) bool {
	return slices.ContainsFunc(changes, func(change tree.Change) bool { return change.Twin != "" })
}

// restoreAccessTimes sees to the moved files that have been read since. It is
// best effort, as the next reader would move the time again.
func (m mover) restoreAccessTimes(changes []tree.Change) {
	if !hasTwins(changes) {
		return
	}
	for _, change := range changes {
		if change.After == nil || change.Before != nil || change.Twin == "" && !change.After.IsDir() {
			continue
		}
		if parent, name, err := m.workspace.Parent(change.Path); err == nil {
			tree.RestoreAccessTime(parent, name, change.After)
		}
	}
}

// adjust takes the inode at a change's path from one set of attributes to another.
func (m mover) adjust(change tree.Change, from, to *tree.Entry) error {
	node, err := m.workspace.Open(change.Path, to.Type())
	if safefs.IsMissing(err) {
		return changedMeanwhile(change.Path)
	} else if err != nil {
		return err
	}
	defer node.Close()
	stat, err := node.Info()
	if err != nil {
		return err
	}
	if stat.Ino != change.Before.Seen.Inode || stat.Mode&unix.S_IFMT != to.Type() {
		return changedMeanwhile(change.Path)
	}
	if !from.SameAttributes(to) {
		if err := m.owners.SetAttributes(node, to); err != nil {
			return err
		}
	}
	err = tree.SetTimes(node, to)
	if errors.Is(err, unix.EPERM) && change.Before.Foreign {
		return nil // only its owner can set a shared entry's times
	}
	return err
}
