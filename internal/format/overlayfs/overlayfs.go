// Package overlayfs reads the entries of an upper directory, as the kernel writes them under the userxattr option.
package overlayfs

import (
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Kind is what an entry of an upper stands for.
type Kind uint8

// The kinds of entry.
const (
	Whiteout Kind = iota + 1 // The name was removed.
	Merged                   // The directory also shows the entries of the lower one.
	Opaque                   // The directory is new, or has replaced the lower one.
	File                     // This is a regular file or a symlink.
	Special                  // This is a socket or a FIFO.
)

// Entry describes a name in an upper directory.
func Entry(dir *safefs.Dir, name string) (Kind, unix.Stat_t, error) {
	stat, err := dir.Stat(name)
	switch fileType := stat.Mode & unix.S_IFMT; {
	case err != nil:
		return 0, stat, err
	case fileType == unix.S_IFCHR && stat.Rdev == 0:
		return Whiteout, stat, nil
	case fileType == unix.S_IFREG, fileType == unix.S_IFLNK:
		return File, stat, nil
	case fileType != unix.S_IFDIR:
		return Special, stat, nil
	}
	xattrs, err := dir.Xattrs(name)
	if slices.Contains(xattrs, safefs.Xattr{Name: "user.overlay.opaque", Value: "y"}) {
		return Opaque, stat, err
	}
	return Merged, stat, err
}

// Each calls visit for every entry of the directory name, in order. It passes over what a running command removes meanwhile.
func Each(parent *safefs.Dir, name string, visit func(dir *safefs.Dir, name string) error) error {
	dir, err := parent.OpenDir(name)
	if safefs.IsMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Names()
	slices.Sort(names)
	for i := 0; i < len(names) && (err == nil || safefs.IsMissing(err)); i++ {
		err = visit(dir, names[i])
	}
	if safefs.IsMissing(err) {
		return nil
	}
	return err
}
