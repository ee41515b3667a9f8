package safefs

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// RemoveAll removes the entry name and all below it. A missing one is no error.
func (d *Dir) RemoveAll(name string) error {
	err := unix.Unlinkat(d.fd, name, 0)
	if errors.Is(err, unix.EISDIR) {
		err = unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR)
	}
	if errors.Is(err, unix.ENOTEMPTY) {
		if err := d.empty(name); err != nil {
			return err
		}
		err = unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR)
	}
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return d.wrap("remove", name, err)
}

func (d *Dir) empty(name string) error {
	dir, err := d.OpenDir(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	// A huge directory goes in rounds, so that its names are never all in memory.
	const round = 50_000
	for more := true; more && err == nil; {
		var children []string
		err = dir.List(func(some []string) bool { children = append(children, some...); return len(children) < round })
		more = len(children) >= round
		slices.Sort(children)
		for _, child := range children {
			err = errors.Join(err, dir.RemoveAll(child))
		}
	}
	return err
}

// RemoveTree removes a tree whose content commands wrote. A missing one is no error.
func RemoveTree(absolute string) error {
	parent, err := Open(path.Dir(absolute))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer parent.Close()
	return parent.RemoveAll(path.Base(absolute))
}
