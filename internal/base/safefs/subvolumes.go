package safefs

import (
	"errors"
	"path"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These two requests of linux/btrfs.h need no privilege.
const (
	listSubvolumes = 0xd000943d // BTRFS_IOC_GET_SUBVOL_ROOTREF
	nameSubvolume  = 0xd000943e // BTRFS_IOC_INO_LOOKUP_USER
)

type subvolumeList struct {
	next  uint64
	found [255]struct{ tree, parent uint64 }
	count uint8
}

type subvolumeName struct {
	parent, tree uint64
	name         [256]byte
	dir          [3824]byte
}

// Subvolumes returns the paths of the Btrfs subvolumes below a directory, without walking it.
func Subvolumes(absolute string) (found []string, err error) {
	var volume unix.Statfs_t
	if unix.Statfs(absolute, &volume) != nil || volume.Type != unix.BTRFS_SUPER_MAGIC {
		return nil, nil //nolint:nilerr // An unreachable directory is reported where it is used.
	}
	dir, err := Open(absolute)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.nearestSubvolumes()
	for i := 0; i < len(names) && err == nil; i++ {
		var deeper []string
		subvolume := path.Join(absolute, names[i])
		if deeper, err = Subvolumes(subvolume); errors.Is(err, unix.EACCES) {
			err = nil // No command can enter it either.
		} else {
			found = append(append(found, subvolume), deeper...)
		}
	}
	return found, err
}

func (d *Dir) nearestSubvolumes() (names []string, err error) {
	var list subvolumeList
	for more := true; more; {
		err := d.ioctl(listSubvolumes, unsafe.Pointer(&list))
		if more = errors.Is(err, unix.EOVERFLOW); err != nil && !more {
			return nil, d.wrap("list the subvolumes of", ".", err)
		}
		for _, each := range list.found[:list.count] {
			named := subvolumeName{parent: each.parent, tree: each.tree}
			// The list covers the whole subvolume that holds d, and the kernel refuses to name an entry that is not below d.
			if err := d.ioctl(nameSubvolume, unsafe.Pointer(&named)); err == nil {
				names = append(names, unix.ByteSliceToString(named.dir[:])+unix.ByteSliceToString(named.name[:]))
			} else if !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.ENOENT) {
				return nil, d.wrap("name a subvolume of", ".", err)
			}
		}
	}
	return names, nil
}

func (d *Dir) ioctl(request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(d.fd), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}
