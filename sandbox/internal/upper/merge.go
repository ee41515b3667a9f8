package upper

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// sides is one directory in the three trees of a merge. base and forked are nil where they lack it.
type sides struct{ base, forked, newest *safefs.Dir }

// entry identifies what a name refers to. The base's hard links keep inode numbers from being reused.
type entry struct {
	dir   bool
	inode uint64 // This is 0 for a directory or a missing entry.
}

func (e entry) exists() bool { return e != entry{} }

func lookUp(dir *safefs.Dir, name string) (entry, error) {
	if dir == nil {
		return entry{}, nil
	}
	switch stat, err := dir.Stat(name); {
	case errors.Is(err, unix.ENOENT):
		return entry{}, nil
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return entry{dir: true}, nil
	default:
		return entry{inode: stat.Ino}, err
	}
}

// merge repeats in newest what forked has changed since base. Where both changed a name, newest wins.
func (s sides) merge() error {
	var names []string
	for _, dir := range []*safefs.Dir{s.base, s.forked} {
		if dir != nil {
			listed, err := dir.Names()
			if err != nil {
				return err
			}
			names = append(names, listed...)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if err := s.mergeEntry(name); err != nil {
			return err
		}
	}
	if s.base != nil && s.forked != nil && !sameAttributes(s.base, s.forked) && sameAttributes(s.base, s.newest) {
		return copyAttributes(s.forked, s.newest)
	}
	return nil
}

func (s sides) mergeEntry(name string) error {
	base, baseErr := lookUp(s.base, name)
	forked, forkedErr := lookUp(s.forked, name)
	newest, newestErr := lookUp(s.newest, name)
	if err := errors.Join(baseErr, forkedErr, newestErr); err != nil {
		return err
	}
	if newest.dir && (base.dir || forked.dir) {
		if err := s.descend(name); err != nil || forked.dir {
			return err
		}
		// The fork has removed the directory, which stays if it holds newer entries.
		if left, err := s.newest.OpenDir(name); err != nil {
			return err
		} else if names, err := namesOf(left); err != nil || len(names) > 0 {
			return err
		}
	} else if forked == base || newest != base {
		return nil
	}
	switch {
	case !forked.exists():
		return s.newest.RemoveAll(name)
	case !newest.exists():
		return s.forked.Move(name, s.newest, name)
	default:
		// The fork is left with the base's entry, so a repeated merge finds nothing to do.
		return s.forked.Exchange(name, s.newest, name)
	}
}

// namesOf lists dir, and closes it.
func namesOf(dir *safefs.Dir) ([]string, error) {
	defer dir.Close()
	return dir.Names()
}

func (s sides) descend(name string) error {
	var below [3]*safefs.Dir
	for i, parent := range []*safefs.Dir{s.base, s.forked, s.newest} {
		if parent == nil {
			continue
		}
		if dir, err := parent.OpenDir(name); err == nil {
			defer dir.Close()
			below[i] = dir
		} else if !safefs.IsMissing(err) {
			return err
		}
	}
	return sides{below[0], below[1], below[2]}.merge()
}

func sameAttributes(a, b *safefs.Dir) bool {
	statA, errA := a.Info()
	statB, errB := b.Info()
	xattrsA, errC := a.OwnXattrs()
	xattrsB, errD := b.OwnXattrs()
	return errors.Join(errA, errB, errC, errD) == nil && statA.Mode == statB.Mode && slices.Equal(xattrsA, xattrsB)
}
