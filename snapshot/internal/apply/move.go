package apply

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// stagingCursors resolves paths in staging places, with one cursor for each tree they lie in.
type stagingCursors map[*safefs.Dir]*safefs.Cursor

func (c stagingCursors) of(s swap) *safefs.Cursor {
	if c[s.stagingRoot] == nil {
		c[s.stagingRoot] = s.stagingRoot.Cursor()
	}
	return c[s.stagingRoot]
}

func (c stagingCursors) close() {
	for _, cursor := range c {
		cursor.Close()
	}
}

// mover makes the only calls that change the workspace.
type mover struct {
	workspace *safefs.Cursor
	staging   stagingCursors
	owners    tree.Owners
}

func (r *run) newMover() mover { return mover{r.Root.Cursor(), stagingCursors{}, r.Owners} }

func (m mover) close() {
	m.workspace.Close()
	m.staging.close()
}

// swap exchanges a path with its staging place; either side may be empty.
func (m mover) swap(s swap, pathIsFull, stagingIsFull bool) error {
	dir, name, err := m.workspace.Parent(s.changes[0].Path)
	if err != nil {
		return err
	}
	stagingDir, stagingName, err := m.staging.of(s).Parent(s.stagingPath)
	switch {
	case err != nil:
		return err
	case pathIsFull && stagingIsFull:
		return dir.Exchange(name, stagingDir, stagingName)
	case pathIsFull:
		return dir.Move(name, stagingDir, stagingName)
	default:
		return stagingDir.Move(stagingName, dir, name)
	}
}

func hasRenames(changes []tree.Change) bool {
	return slices.ContainsFunc(changes, func(change tree.Change) bool { return change.RenamePair != "" })
}

// restoreAccessTimes resets the access times of moved files that have been read since. It is
// best effort, as the next reader would move the time again.
func (m mover) restoreAccessTimes(changes []tree.Change) {
	if !hasRenames(changes) {
		return
	}
	for change := range tree.All(changes) {
		if change.After == nil || change.Before != nil || change.RenamePair == "" && !change.After.IsDir() {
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
		return nil // Only the owner can set the times of another user's entry.
	}
	return err
}
