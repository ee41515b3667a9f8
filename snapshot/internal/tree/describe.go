package tree

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Describe returns the entry name of dir without a file's content, or nil if
// there is none or dir is nil.
func (o Owners) Describe(dir *safefs.Dir, name string) (*Entry, error) {
	if dir == nil {
		return nil, nil
	}
	stat, err := dir.Stat(name)
	if err != nil {
		return nil, unlessMissing(err)
	}
	entry := &Entry{
		Mode: stat.Mode, UID: outward(o.uids, stat.Uid), GID: outward(o.gids, stat.Gid),
		Atime: timeOf(stat.Atim), Mtime: timeOf(stat.Mtim),
		Seen: Stamp{Inode: stat.Ino, Ctime: timeOf(stat.Ctim)},
	}
	if stat.Nlink > 1 && !entry.IsDir() {
		entry.Shared = &Inode{Device: stat.Dev, Number: stat.Ino, Links: uint64(stat.Nlink)} //nolint:unconvert // Nlink has 32 bits on arm64.
	}
	switch entry.Type() {
	case unix.S_IFREG:
		entry.Content.Size = stat.Size
	case unix.S_IFLNK:
		entry.Rare = &Rare{}
		if entry.Target, err = dir.Readlink(name); err != nil {
			return nil, unlessMissing(err)
		}
	case unix.S_IFCHR, unix.S_IFBLK:
		entry.Rare, entry.Foreign = &Rare{Device: stat.Rdev}, !o.Privileged()
	}
	xattrs, err := dir.Xattrs(name)
	if entry.SetXattrs(xattrs); errors.Is(err, unix.EACCES) {
		entry.Foreign = true
	} else if err != nil {
		return nil, unlessMissing(err)
	}
	entry.Foreign = entry.Foreign || !o.CanOwn(entry) || slices.ContainsFunc(xattrs, namesUnmapped)
	if entry.Foreign && !entry.IsDir() {
		entry.Rare = new(entry.More())
		entry.Inode = stat.Ino
	}
	return entry, nil
}

// DescribePath is Describe for a path at any depth. A path whose parent is no
// directory has no entry.
func (o Owners) DescribePath(cursor *safefs.Cursor, path string) (*Entry, error) {
	parent, name, err := cursor.Parent(path)
	if err != nil {
		return nil, unlessMissing(err)
	}
	return o.Describe(parent, name)
}

// BornAfter reports whether the filesystem knows that an inode was made after a time.
func BornAfter(node *safefs.Node, t Time) bool {
	var stat unix.Statx_t
	return unix.Statx(node.FD(), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat) == nil &&
		stat.Mask&unix.STATX_BTIME != 0 && Time{Sec: stat.Btime.Sec, Nsec: int64(stat.Btime.Nsec)}.After(t)
}

func unlessMissing(err error) error {
	if safefs.IsMissing(err) {
		return nil
	}
	return err
}

// SetAttributes gives node the entry's owner, mode and extended attributes. The
// order matters: chown clears the setuid bits and file capabilities.
func (o Owners) SetAttributes(node *safefs.Node, entry *Entry) error {
	stat, err := node.Info()
	if err != nil {
		return err
	}
	// An unmapped ID is -1, which chown takes as "leave it".
	if uid, gid := inward(o.uids, entry.UID), inward(o.gids, entry.GID); uid != stat.Uid || gid != stat.Gid {
		if err := node.Chown(uid, gid); err != nil {
			return err
		}
	}
	if entry.Type() != unix.S_IFLNK {
		if err := node.Chmod(entry.Mode &^ unix.S_IFMT); err != nil {
			return err
		}
	}
	return node.SetXattrs(entry.More().Xattrs)
}

// SetTimes gives node the entry's access and modification times.
func SetTimes(node *safefs.Node, entry *Entry) error {
	return node.SetTimes(entry.Atime.timespec(), entry.Mtime.timespec())
}

// RestoreAccessTime gives the entry name that time alone, if it differs and this user may.
func RestoreAccessTime(dir *safefs.Dir, name string, entry *Entry) {
	if stat, err := dir.Stat(name); err == nil && timeOf(stat.Atim) != entry.Atime {
		_ = unix.UtimesNanoAt(dir.FD(), name, []unix.Timespec{entry.Atime.timespec(), {Nsec: unix.UTIME_OMIT}}, unix.AT_SYMLINK_NOFOLLOW)
	}
}

// Restore gives node the entry's attributes, then its times.
func (o Owners) Restore(node *safefs.Node, entry *Entry) error {
	if err := o.SetAttributes(node, entry); err != nil {
		return err
	}
	return SetTimes(node, entry)
}
