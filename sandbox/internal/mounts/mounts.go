// Package mounts makes mounts by descriptor, and the places to put them.
package mounts

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/protocol"
)

// Inert is the attributes of a mount that honours no device or setuid bit.
const Inert = unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOSUID

// Create makes a detached mount, which is Inert.
func Create(filesystem string, attributes int, options ...string) (int, error) {
	context, err := unix.Fsopen(filesystem, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(context) }()
	for _, option := range options {
		if key, value, hasValue := strings.Cut(option, "="); hasValue {
			err = unix.FsconfigSetString(context, key, value)
		} else {
			err = unix.FsconfigSetFlag(context, key)
		}
		if err != nil {
			return -1, withKernelMessage(context, err)
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, withKernelMessage(context, err)
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes|Inert)
}

func withKernelMessage(context int, cause error) error {
	message := make([]byte, 256)
	if n, err := unix.Read(context, message); err == nil && n > len("e ") {
		return fmt.Errorf("%w: %s", cause, strings.TrimSpace(string(message[len("e "):n])))
	}
	return cause
}

// Overlay is the directories of an overlay mount, which have no symlinks.
type Overlay struct {
	Lowers      []string // The topmost layer comes first.
	Upper, Work string   // Both are "" for a read-only overlay.
}

// Create makes the detached mount. Layers go by descriptor, so no path needs escaping.
func (o Overlay) Create(options ...string) (int, error) {
	var layers []string
	for _, dir := range append([]string{o.Upper, o.Work}, o.Lowers...) {
		layer := -1
		if dir != "" {
			var err error
			if layer, err = Open(dir, unix.S_IFDIR); err != nil {
				return -1, err
			}
			defer func() { _ = unix.Close(layer) }()
		}
		layers = append(layers, fmt.Sprint("/proc/self/fd/", layer))
	}
	options = append(options, "lowerdir="+strings.Join(layers[2:], ":"), "index=off", "metacopy=off")
	if o.Upper == "" {
		return Create("overlay", unix.MOUNT_ATTR_RDONLY, options...)
	}
	// A volatile overlay skips a sync of the whole disk on unmount. With metacopy
	// or index on, the upper alone would not tell the whole change.
	return Create("overlay", 0, append(options, "upperdir="+layers[0], "workdir="+layers[1], "volatile")...)
}

// OpenWork opens up what the kernel makes with mode 0 in a work directory, which would stop the user's own du or rm.
func OpenWork(dir string) {
	for _, made := range []string{"/work", "/work/incompat", "/work/incompat/volatile"} {
		_ = os.Chmod(dir+made, 0o700)
	}
}

// Open returns a handle on a path without symlinks, which must be of the given S_IF type.
func Open(absolute string, fileType uint32) (int, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, absolute, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		var stat unix.Stat_t
		if err = unix.Fstat(fd, &stat); err == nil && stat.Mode&unix.S_IFMT == fileType {
			return fd, nil
		}
		_, err = unix.Close(fd), unix.ENOTDIR
	}
	return -1, &fs.PathError{Op: "open", Path: absolute, Err: err}
}

// Clone returns a detached copy of the mounts at and below a path, with more attributes.
func Clone(absolute string, fileType uint32, attributes uint64) (int, error) {
	source, err := Open(absolute, fileType)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(source) }()
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	clone, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return -1, err
	}
	if err := unix.MountSetattr(clone, "", whole, &unix.MountAttr{Attr_set: attributes, Propagation: unix.MS_PRIVATE}); err != nil {
		_ = unix.Close(clone)
		return -1, err
	}
	return clone, nil
}

// Attach puts a detached mount at a path, following no symlink, and makes room for it if need be.
func Attach(mount int, absolute string) error {
	return attach(mount, func(fileType uint32) (int, error) { return makePlace(absolute, fileType, true) })
}

// Cover is Attach for a path that must be there already.
func Cover(mount int, absolute string) error {
	return attach(mount, func(fileType uint32) (int, error) { return Open(absolute, fileType) })
}

func attach(mount int, find func(fileType uint32) (int, error)) error {
	var root unix.Stat_t
	if err := unix.Fstat(mount, &root); err != nil {
		return err
	}
	fileType := uint32(unix.S_IFREG)
	if root.Mode&unix.S_IFMT == unix.S_IFDIR {
		fileType = unix.S_IFDIR
	}
	place, err := find(fileType)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(place) }()
	return unix.MoveMount(mount, "", place, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// Provide makes a directory and its parents. With reclaim, a file or symlink that
// an earlier command left in the way is removed.
func Provide(absolute string, reclaim bool) error {
	dir, err := makePlace(absolute, unix.S_IFDIR, reclaim)
	if err != nil {
		return err
	}
	return unix.Close(dir)
}

func makePlace(absolute string, fileType uint32, reclaim bool) (int, error) {
	place, err := Open(absolute, fileType)
	if !safefs.IsMissing(err) || absolute == "/" {
		return place, err
	}
	parent, err := makePlace(path.Dir(absolute), unix.S_IFDIR, reclaim)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(parent) }()
	// Errors are ignored here, since opening the path again shows whether this or another caller made it.
	if reclaim {
		_ = unix.Unlinkat(parent, path.Base(absolute), 0)
	}
	if fileType == unix.S_IFDIR {
		_ = unix.Mkdirat(parent, path.Base(absolute), 0o700)
	} else {
		_ = unix.Mknodat(parent, path.Base(absolute), fileType|0o600, 0)
	}
	return Open(absolute, fileType)
}

// MakeReadOnly makes the mount at a path read-only; flags may hold AT_RECURSIVE.
func MakeReadOnly(mountPoint string, flags uint) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, mountPoint, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return fmt.Errorf("make %s read-only: %w", mountPoint, err)
	}
	return nil
}

// Detached holds mounts that are not attached yet, and the place of each.
type Detached struct {
	Places []protocol.Place
	FDs    []int
}

// Add takes over a mount's descriptor.
func (d *Detached) Add(place protocol.Place, mount int) {
	d.Places, d.FDs = append(d.Places, place), append(d.FDs, mount)
}
