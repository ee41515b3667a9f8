package safefs

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Node is a handle on one inode of any type. It stays on that inode whatever
// happens to the name it was opened by.
type Node struct {
	fd       int
	path     string // path is used only in messages.
	pathOnly bool   // pathOnly marks an O_PATH descriptor, which most calls must reach through /proc.
}

// Xattr is one extended attribute.
type Xattr struct{ Name, Value string }

func (n *Node) wrap(op string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: n.path, Err: err}
}

// Close releases the handle. Writers learn of failures from Sync.
func (n *Node) Close() { _ = unix.Close(n.fd) }

// FD returns the descriptor, which still belongs to n.
func (n *Node) FD() int { return n.fd }

// ProcPath names the inode for calls that take no descriptor.
func (n *Node) ProcPath() string { return "/proc/self/fd/" + strconv.Itoa(n.fd) }

// Info describes the inode.
func (n *Node) Info() (unix.Stat_t, error) {
	var stat unix.Stat_t
	err := unix.Fstat(n.fd, &stat)
	return stat, n.wrap("stat", err)
}

// SameVolume reports whether entries can be renamed between n and other.
func (n *Node) SameVolume(other *Node) bool {
	var a, b unix.Statx_t
	return unix.Statx(n.fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &a) == nil &&
		unix.Statx(other.fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &b) == nil &&
		a.Mnt_id == b.Mnt_id && a.Dev_major == b.Dev_major && a.Dev_minor == b.Dev_minor
}

// Chown sets the owner and group.
func (n *Node) Chown(uid, gid uint32) error {
	return n.wrap("chown", unix.Fchownat(n.fd, "", int(uid), int(gid), unix.AT_EMPTY_PATH))
}

// Chmod sets the permission bits.
func (n *Node) Chmod(mode uint32) error {
	if n.pathOnly {
		return n.wrap("chmod", unix.Chmod(n.ProcPath(), mode))
	}
	return n.wrap("chmod", unix.Fchmod(n.fd, mode))
}

// SetTimes sets the access and modification times.
func (n *Node) SetTimes(atime, mtime unix.Timespec) error {
	return n.wrap("set times of", unix.UtimesNanoAt(n.fd, "", []unix.Timespec{atime, mtime}, unix.AT_EMPTY_PATH))
}

// OwnXattrs reads the inode's extended attributes, sorted by name.
func (n *Node) OwnXattrs() ([]Xattr, error) {
	list := func(buffer []byte) (int, error) { return unix.Flistxattr(n.fd, buffer) }
	if n.pathOnly {
		list = func(buffer []byte) (int, error) { return unix.Listxattr(n.ProcPath(), buffer) }
	}
	xattrs, err := readXattrs(list, func(key string, buffer []byte) (int, error) {
		return unix.Getxattr(n.ProcPath(), key, buffer)
	})
	return xattrs, n.wrap("read xattrs of", err)
}

// SetXattrs makes the inode's extended attributes exactly wanted.
func (n *Node) SetXattrs(wanted []Xattr) error {
	present, err := n.OwnXattrs()
	if err != nil {
		return err
	}
	for _, xattr := range present {
		named := func(other Xattr) bool { return other.Name == xattr.Name }
		// SELinux labels every inode, and does not let the label be removed.
		if !slices.ContainsFunc(wanted, named) && xattr.Name != "security.selinux" {
			if err := unix.Removexattr(n.ProcPath(), xattr.Name); err != nil {
				return n.wrap("remove xattr "+xattr.Name+" of", err)
			}
		}
	}
	for _, xattr := range wanted {
		if !slices.Contains(present, xattr) {
			if err := unix.Setxattr(n.ProcPath(), xattr.Name, []byte(xattr.Value), 0); err != nil {
				return n.wrap("set xattr "+xattr.Name+" of", err)
			}
		}
	}
	return nil
}

func readXattrs(list func([]byte) (int, error), get func(string, []byte) (int, error)) ([]Xattr, error) {
	names, err := readSized(list)
	if errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	if err != nil || names == "" {
		return nil, err
	}
	var xattrs []Xattr
	for _, name := range slices.Sorted(strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00")) {
		value, err := readSized(func(buffer []byte) (int, error) { return get(name, buffer) })
		if errors.Is(err, unix.ENODATA) {
			continue
		}
		if err != nil {
			return nil, err
		}
		xattrs = append(xattrs, Xattr{name, value})
	}
	return xattrs, nil
}

func readSized(read func([]byte) (int, error)) (string, error) {
	for {
		size, err := read(nil)
		if err != nil || size == 0 {
			return "", err
		}
		buffer := make([]byte, size)
		size, err = read(buffer)
		if err == nil {
			return string(buffer[:size]), nil
		}
		if !errors.Is(err, unix.ERANGE) {
			return "", err
		}
	}
}

// ReadAt implements io.ReaderAt.
func (n *Node) ReadAt(buffer []byte, offset int64) (int, error) {
	done := 0
	for done < len(buffer) {
		count, err := unix.Pread(n.fd, buffer[done:], offset+int64(done))
		if err != nil {
			return done, n.wrap("read", err)
		}
		if count == 0 {
			return done, io.EOF
		}
		done += count
	}
	return done, nil
}

// WriteAt implements io.WriterAt.
func (n *Node) WriteAt(data []byte, offset int64) (int, error) {
	done := 0
	for done < len(data) {
		count, err := unix.Pwrite(n.fd, data[done:], offset+int64(done))
		if err != nil {
			return done, n.wrap("write", err)
		}
		done += count
	}
	return done, nil
}

// Append writes at the file's current end, even if others have extended it. Every later write on this handle appends too.
func (n *Node) Append(data []byte) error {
	if _, err := unix.FcntlInt(uintptr(n.fd), unix.F_SETFL, unix.O_APPEND); err != nil {
		return n.wrap("append to", err)
	}
	_, err := n.WriteAt(data, 0)
	return err
}

// Truncate sets a file's size.
func (n *Node) Truncate(size int64) error { return n.wrap("truncate", unix.Ftruncate(n.fd, size)) }

// NextData returns the first run of data at or after offset, or io.EOF.
func (n *Node) NextData(offset int64) (start, end int64, err error) {
	start, err = unix.Seek(n.fd, offset, unix.SEEK_DATA)
	if err == nil {
		end, err = unix.Seek(n.fd, start, unix.SEEK_HOLE)
	}
	if errors.Is(err, unix.ENXIO) {
		return 0, 0, io.EOF
	}
	return start, end, n.wrap("seek in", err)
}

// CopyFrom fills the empty file with another's content, and leaves its holes unwritten. It makes a reflink where it can.
func (n *Node) CopyFrom(source *Node) error {
	if unix.IoctlFileClone(n.fd, source.fd) == nil {
		return nil
	}
	stat, err := source.Info()
	var start, end int64
	for err == nil && end < stat.Size {
		if start, end, err = source.NextData(end); err == nil {
			_, err = io.Copy(io.NewOffsetWriter(n, start), io.NewSectionReader(source, start, end-start))
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return n.Truncate(stat.Size)
}

// Sync makes a file or directory durable.
func (n *Node) Sync() error { return n.wrap("sync", unix.Fsync(n.fd)) }

// SyncVolume makes everything on the inode's filesystem durable.
func (n *Node) SyncVolume() error { return n.wrap("sync", unix.Syncfs(n.fd)) }
