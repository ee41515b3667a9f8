package safefs

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path"

	"golang.org/x/sys/unix"
)

// LinkedFiles returns the paths of the tree's entries that have several names, by inode number.
func (d *Dir) LinkedFiles() map[uint64][]string {
	return d.FindInodes(func(stat *unix.Stat_t) bool { return stat.Nlink > 1 })
}

// FindInodes walks the whole tree, and returns the paths of the wanted entries by inode number.
// It leaves out directories, what it cannot read, and other volumes, which have other numbers.
func (d *Dir) FindInodes(wanted func(*unix.Stat_t) bool) map[uint64][]string {
	return d.FindInodesAmong(math.MaxInt, wanted)
}

// FindInodesAmong is FindInodes that gives up after so many entries.
func (d *Dir) FindInodesAmong(most int, wanted func(*unix.Stat_t) bool) map[uint64][]string {
	found := map[uint64][]string{}
	d.findInodes(".", &most, wanted, found)
	return found
}

func (d *Dir) findInodes(dirPath string, left *int, wanted func(*unix.Stat_t) bool, found map[uint64][]string) {
	names, _ := d.Names()
	for _, name := range names {
		if *left--; *left < 0 {
			return
		}
		stat, err := d.Stat(name)
		switch {
		case err != nil:
		case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
			if child, err := d.OpenDir(name); err == nil {
				if child.SameVolume(&d.Node) {
					child.findInodes(path.Join(dirPath, name), left, wanted, found)
				}
				child.Close()
			}
		case wanted(&stat):
			found[stat.Ino] = append(found[stat.Ino], path.Join(dirPath, name))
		}
	}
}

// Having returns those of the paths that still name the inode.
func (d *Dir) Having(inode uint64, unsafePaths []string) []string {
	cursor := d.Cursor()
	defer cursor.Close()
	var names []string
	for _, unsafePath := range unsafePaths {
		if parent, name, err := cursor.Parent(unsafePath); err == nil {
			if stat, err := parent.Stat(name); err == nil && stat.Ino == inode {
				names = append(names, unsafePath)
			}
		}
	}
	return names
}

// TemporaryName returns a name for an entry that is there for a moment.
func TemporaryName() string { return fmt.Sprintf(".clawrun-%08x", rand.Uint32()) }

// Relink makes the entry at unsafePath another name for the entry name of source,
// in one step. Its directory keeps its times.
func (d *Dir) Relink(unsafePath string, source *Dir, name string) error {
	parent, err := d.OpenDir(path.Dir(unsafePath))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.KeepingTimes(func() error {
		temporary := TemporaryName()
		if err := source.Link(name, parent, temporary); err != nil {
			return err
		}
		defer func() { _ = parent.RemoveAll(temporary) }()
		return parent.Replace(temporary, parent, path.Base(unsafePath))
	})
}

// KeepingTimes runs work, and then gives the directory its times back if it may.
func (d *Dir) KeepingTimes(work func() error) error {
	before, err := d.Info()
	if err != nil {
		return err
	}
	defer func() { _ = d.SetTimes(before.Atim, before.Mtim) }()
	return work()
}

// Replace renames an entry over whatever has the new name.
func (d *Dir) Replace(name string, to *Dir, newName string) error {
	return d.wrap("move", name, unix.Renameat(d.fd, name, to.fd, newName))
}
