package safefs

import (
	"errors"

	"golang.org/x/sys/unix"
)

// CopyFile copies the content of a regular file to a new name, and then lets finish give the copy its attributes.
func (d *Dir) CopyFile(name string, to *Dir, newName string, finish func(source, copied *Node) error) error {
	source, err := d.OpenNode(name, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := to.Create(newName)
	if err != nil {
		return err
	}
	defer copied.Close()
	return errors.Join(copied.CopyFrom(source), finish(source, copied))
}

// CopySymlink makes a new symlink with the target of another.
func (d *Dir) CopySymlink(name string, to *Dir, newName string) error {
	target, err := d.Readlink(name)
	if err != nil {
		return err
	}
	return to.Symlink(target, newName)
}
