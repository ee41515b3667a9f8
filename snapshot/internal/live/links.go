package live

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// linkIndex spares a search of the whole root for each file with several names.
type linkIndex struct {
	found map[uint64][]string
	stale time.Time
	added []string // The command has made these names since the search.
}

// namesOf returns all the names in the root of the file at a path.
func (t *Tree) namesOf(name string, entry *tree.Entry) []string {
	gather := func() []string {
		recent := t.links.added[max(0, len(t.links.added)-16):]
		if t.links.found != nil {
			recent = t.links.added
		}
		names := slices.DeleteFunc(slices.Concat([]string{name}, recent, t.links.found[entry.Seen.Inode]), func(other string) bool { return other == "" })
		slices.Sort(names)
		return t.Root.Having(entry.Seen.Inode, slices.Compact(names))
	}
	const mostAdded = 256
	if len(t.links.added) > mostAdded {
		t.links.found = nil
	}
	names := gather()
	if uint64(len(names)) < entry.Shared.Links && (t.links.found == nil || time.Now().After(t.links.stale)) {
		started := time.Now()
		t.links = linkIndex{found: t.Root.LinkedFiles()}
		t.links.stale = time.Now().Add(time.Second + 10*time.Since(started))
		names = gather()
	}
	return names
}

func heldName(inode uint64) string { return strconv.FormatUint(inode, 10) }

// hold keeps a link to an inode that may lose a name. If that fails, a rollback searches or copies.
func (t *Tree) hold(name string, entry *tree.Entry) {
	cursor := t.Root.Cursor()
	defer cursor.Close()
	if parent, base, err := cursor.Parent(name); err == nil {
		_ = parent.Link(base, t.Held, heldName(entry.Seen.Inode))
	}
}

// holdForeign keeps a link to a file that this user could not make again, for a rollback
// to link back. That restores it only if the command has not changed it first.
func (t *Tree) holdForeign(name string, first, now *tree.Entry) error {
	if first.Shared != nil || !first.SameAttributes(now) || first.Mtime != now.Mtime || first.Content.Size != now.Content.Size {
		return ErrForeign
	}
	if err := t.save(name); err != nil {
		return err
	}
	if t.hold(name, now); len(t.Held.Having(now.Seen.Inode, []string{heldName(now.Seen.Inode)})) == 0 {
		return ErrForeign
	}
	return nil
}

// unshare gives a file's names in the root a copy of their own, so that what
// comes next does not reach its names outside.
func (t *Tree) unshare(names []string, entry *tree.Entry) error {
	if !entry.IsFile() {
		return ErrForeign
	}
	dir, err := t.Root.OpenDir(path.Dir(names[0]))
	if err != nil {
		return err
	}
	defer dir.Close()
	t.hold(names[0], entry)
	t.links.added = append(t.links.added, names...)
	return dir.KeepingTimes(func() error {
		temporary := safefs.TemporaryName()
		defer func() { _ = dir.RemoveAll(temporary) }()
		err := t.copy(dir, path.Base(names[0]), temporary, entry)
		for i := 0; i < len(names) && err == nil; i++ {
			err = t.Root.Relink(names[i], dir, temporary)
		}
		return err
	})
}

func (t *Tree) copy(dir *safefs.Dir, name, newName string, entry *tree.Entry) error {
	return dir.CopyFile(name, dir, newName, func(_, copied *safefs.Node) error {
		return errors.Join(t.Owners.Restore(copied, entry), copied.Sync())
	})
}

// KeepLinks moves the held inodes that a rollback will need to kept, and lets the rest go.
func (t *Tree) KeepLinks(changes []tree.Change, kept *safefs.Dir) {
	leaving, irreplaceable := map[tree.Inode]uint64{}, false
	for _, change := range changes {
		if change.Before != nil && change.Before.Shared != nil && change.RenamePair == "" {
			leaving[*change.Before.Shared]++
		}
		if inode := change.Before.ForeignInode(); inode != 0 && change.RenamePair == "" && t.Held.Link(heldName(inode), kept, heldName(inode)) == nil {
			irreplaceable = true
		}
	}
	if irreplaceable {
		_ = kept.Sync() // If such a link is lost, the rollback is refused.
	}
	for inode, names := range leaving {
		if names < inode.Links {
			_ = t.Held.Link(heldName(inode.Number), kept, heldName(inode.Number))
		}
	}
	held, _ := t.Held.Names()
	for _, name := range held {
		_ = t.Held.RemoveAll(name)
	}
}
