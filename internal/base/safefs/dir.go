// Package safefs owns path resolution in trees that someone else can change.
//
// A lookup starts at a directory descriptor, follows no symlink, crosses no
// mount and cannot climb out, so swapping a directory for a symlink makes a
// call fail instead of redirecting it. Methods that take a name act on that one
// entry of the directory and never follow it.
package safefs

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const confined = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV

// Dir is an open directory.
type Dir struct{ Node }

// Open opens a directory by an absolute path that has no symlinks in it.
func Open(absolute string) (*Dir, error) {
	fd, err := open(unix.AT_FDCWD, absolute, unix.O_DIRECTORY, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: absolute, Err: err}
	}
	return &Dir{Node{fd: fd, path: absolute}}, nil
}

// OpenIn is Open with the directory root, which may be another namespace's, as /.
func OpenIn(root int, absolute string) (*Dir, error) {
	fd, err := open(root, absolute, unix.O_DIRECTORY, unix.RESOLVE_IN_ROOT|unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: absolute, Err: err}
	}
	return &Dir{Node{fd: fd, path: absolute}}, nil
}

// OpenParent opens the directory above an open one, in that one's mount namespace.
func OpenParent(dirfd int) (*Dir, error) {
	fd, err := open(dirfd, "..", unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &Dir{Node{fd: fd, path: ".."}}, nil
}

// open leaves access times alone where the kernel lets it, since they are part
// of what a rollback restores.
func open(dirfd int, unsafePath string, flags int, resolve uint64) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC | unix.O_NOATIME), Resolve: resolve}
	for {
		fd, err := OpenAnyLength(dirfd, unsafePath, &how)
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EPERM) && how.Flags&unix.O_NOATIME != 0:
			how.Flags &^= unix.O_NOATIME
		default:
			return fd, err
		}
	}
}

// OpenAnyLength is openat2 for a clean path that may be longer than PATH_MAX, which it follows in parts.
func OpenAnyLength(dirfd int, unsafePath string, how *unix.OpenHow) (int, error) {
	if len(unsafePath) >= unix.PathMax {
		if cut := strings.LastIndexByte(unsafePath[:unix.PathMax], '/'); cut > 0 {
			ancestor, err := unix.Openat2(dirfd, unsafePath[:cut], &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: how.Resolve})
			if err != nil {
				return -1, err
			}
			defer func() { _ = unix.Close(ancestor) }()
			return OpenAnyLength(ancestor, strings.TrimLeft(unsafePath[cut:], "/"), how)
		}
	}
	return unix.Openat2(dirfd, unsafePath, how)
}

// IsMissing reports whether a lookup failed because no directory or entry of
// the expected kind is there.
func IsMissing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func (d *Dir) wrap(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path.Join(d.path, name), Err: err}
}

// OpenDir opens a directory at any depth below d, even if its path is longer than PATH_MAX.
func (d *Dir) OpenDir(unsafePath string) (*Dir, error) {
	fd, err := open(d.fd, unsafePath, unix.O_DIRECTORY, confined)
	if err != nil {
		return nil, d.wrap("open", unsafePath, err)
	}
	return &Dir{Node{fd: fd, path: path.Join(d.path, unsafePath)}}, nil
}

// OpenNode is Dir.OpenNode for an absolute path.
func OpenNode(absolute string, fileType uint32) (*Node, error) {
	dir, err := Open(path.Dir(absolute))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.OpenNode(path.Base(absolute), fileType)
}

// OpenNode opens the entry name, whose type was just seen to be fileType (an
// S_IF constant). Special files are never really opened, as that has effects.
func (d *Dir) OpenNode(name string, fileType uint32) (*Node, error) {
	node := &Node{path: path.Join(d.path, name)}
	var err error
	if fileType == unix.S_IFREG || fileType == unix.S_IFDIR {
		node.fd, err = open(d.fd, name, unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, confined)
	} else {
		node.pathOnly = true
		node.fd, err = unix.Openat2(d.fd, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: confined})
	}
	if err != nil {
		return nil, d.wrap("open", name, err)
	}
	return node, nil
}

// OpenForWriting opens the regular file name, and leaves its content as it is.
func (d *Dir) OpenForWriting(name string) (*Node, error) {
	if stat, err := d.Stat(name); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, d.wrap("open", name, unix.ENOENT)
	}
	fd, err := open(d.fd, name, unix.O_RDWR|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, confined)
	if err != nil {
		return nil, d.wrap("open", name, err)
	}
	return &Node{fd: fd, path: path.Join(d.path, name)}, nil
}

// Stat describes the entry name.
func (d *Dir) Stat(name string) (unix.Stat_t, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(d.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, d.wrap("stat", name, err)
}

// Xattrs reads the extended attributes of the entry name without opening it.
func (d *Dir) Xattrs(name string) ([]Xattr, error) {
	if d.lacksXattrs(name) {
		return nil, nil
	}
	entry := d.ProcPath() + "/" + name
	xattrs, err := readXattrs(
		func(buffer []byte) (int, error) { return unix.Llistxattr(entry, buffer) },
		func(key string, buffer []byte) (int, error) { return unix.Lgetxattr(entry, key, buffer) },
	)
	return xattrs, d.wrap("read xattrs of", name, err)
}

// lacksXattrs spares most entries the lookup through /proc, from Linux 6.13. It reports false if it cannot tell.
func (d *Dir) lacksXattrs(name string) bool {
	text, err := unix.BytePtrFromString(name)
	if err != nil || !hasListxattrat() {
		return false
	}
	size, _, errno := unix.Syscall6(unix.SYS_LISTXATTRAT, uintptr(d.fd), uintptr(unsafe.Pointer(text)), unix.AT_SYMLINK_NOFOLLOW, 0, 0, 0)
	return errno == 0 && size == 0
}

// With unknown flags, a kernel that has the call answers EINVAL.
var hasListxattrat = sync.OnceValue(func() bool {
	_, _, errno := unix.Syscall6(unix.SYS_LISTXATTRAT, 0, 0, ^uintptr(0), 0, 0, 0)
	return errno == unix.EINVAL
})

// Readlink returns the target of the symlink name.
func (d *Dir) Readlink(name string) (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(d.fd, name, buffer)
	if err != nil {
		return "", d.wrap("readlink", name, err)
	}
	return string(buffer[:n]), nil
}

// Create makes an empty regular file, open for writing.
func (d *Dir) Create(name string) (*Node, error) {
	fd, err := unix.Openat(d.fd, name, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, d.wrap("create", name, err)
	}
	return &Node{fd: fd, path: path.Join(d.path, name)}, nil
}

// Mkdir makes the private directory name and opens it.
func (d *Dir) Mkdir(name string) (*Dir, error) {
	if err := unix.Mkdirat(d.fd, name, 0o700); err != nil {
		return nil, d.wrap("mkdir", name, err)
	}
	return d.OpenDir(name)
}

// MkdirAll opens a directory below d, making what is missing on the way.
func (d *Dir) MkdirAll(unsafePath string) (*Dir, error) {
	dir, err := d.OpenDir(unsafePath)
	if !errors.Is(err, unix.ENOENT) || unsafePath == "." {
		return dir, err
	}
	parent, err := d.MkdirAll(path.Dir(unsafePath))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	dir, err = parent.Mkdir(path.Base(unsafePath))
	if errors.Is(err, os.ErrExist) {
		return parent.OpenDir(path.Base(unsafePath))
	}
	return dir, err
}

// Symlink makes a symlink.
func (d *Dir) Symlink(target, name string) error {
	return d.wrap("symlink", name, unix.Symlinkat(target, d.fd, name))
}

// Mknod makes a FIFO, socket or device node.
func (d *Dir) Mknod(name string, mode uint32, device uint64) error {
	return d.wrap("mknod", name, unix.Mknodat(d.fd, name, mode, int(device)))
}

// Link gives the entry name another name in to.
func (d *Dir) Link(name string, to *Dir, newName string) error {
	return d.wrap("link", name, unix.Linkat(d.fd, name, to.fd, newName, 0))
}

// Move renames an entry, and fails if the new name is taken.
func (d *Dir) Move(name string, to *Dir, newName string) error {
	return d.wrap("move", name, unix.Renameat2(d.fd, name, to.fd, newName, unix.RENAME_NOREPLACE))
}

// Exchange swaps two entries atomically.
func (d *Dir) Exchange(name string, other *Dir, otherName string) error {
	return d.wrap("exchange", name, unix.Renameat2(d.fd, name, other.fd, otherName, unix.RENAME_EXCHANGE))
}

// Within reports whether the clean path inner is outer or lies below it.
func Within(inner, outer string) bool {
	rest, found := strings.CutPrefix(inner, outer)
	return found && (rest == "" || rest[0] == '/' || outer == "/")
}
