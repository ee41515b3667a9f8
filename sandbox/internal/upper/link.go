package upper

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// linkTree makes a new directory with the entries of another. All but directories are hard links.
func linkTree(from, to string) error {
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	source, err := safefs.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := safefs.Open(to)
	if err != nil {
		return err
	}
	defer target.Close()
	return linkEntries(source, target)
}

func linkEntries(source, target *safefs.Dir) error {
	names, err := source.Names()
	if err != nil && !safefs.IsMissing(err) {
		return err
	}
	for _, name := range names {
		// A running command may remove an entry at any moment.
		if err := linkEntry(source, target, name); err != nil && !safefs.IsMissing(err) {
			return err
		}
	}
	return copyAttributes(source, target)
}

func linkEntry(source, target *safefs.Dir, name string) error {
	from, err := source.OpenDir(name)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return source.Link(name, target, name)
	} else if err != nil {
		return err
	}
	defer from.Close()
	to, err := target.Mkdir(name)
	if err != nil {
		return err
	}
	defer to.Close()
	return linkEntries(from, to)
}

// copyAttributes also copies extended attributes, in which an overlay marks a directory as opaque.
func copyAttributes(source, target *safefs.Dir) error {
	stat, statErr := source.Info()
	xattrs, xattrErr := source.OwnXattrs()
	if err := errors.Join(statErr, xattrErr); err != nil {
		return err
	}
	return errors.Join(target.Chown(stat.Uid, stat.Gid), target.SetXattrs(xattrs), target.Chmod(stat.Mode&^unix.S_IFMT), target.SetTimes(stat.Atim, stat.Mtim))
}
