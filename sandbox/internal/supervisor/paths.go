package supervisor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Place is where a call's path leads in the caller's view.
type Place struct {
	Path  string      // The path is absolute and free of symlinks, or "" for something unnamed, such as a pipe.
	Stat  unix.Stat_t // This is zero if nothing is at the path.
	Slash bool        // The caller wrote the path with a trailing slash.
}

// Type returns the S_IF constant of what is there, or 0.
func (p Place) Type() uint32 { return p.Stat.Mode & unix.S_IFMT }

// Access is what a call is about to do.
type Access struct {
	Kind           Kind
	Target, Source Place
	Flags          uint
	Mode           *uint32 // Only a chmod sets this.
	ByDescriptor   bool
	Endpoint       bool // The call makes a FIFO or a socket.
}

// View is the open root of a command's mount namespace, in which it resolves the paths of calls.
type View int

// Has reports whether the caller still has this root, and not one of a sandbox of its own.
func (v View) Has(call *Call) bool {
	var own, callers unix.Statx_t
	return unix.Statx(int(v), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &own) == nil &&
		unix.Statx(unix.AT_FDCWD, call.Proc("root"), 0, unix.STATX_MNT_ID, &callers) == nil && own.Mnt_id == callers.Mnt_id && call.isWaiting()
}

// text reads a string from the caller's memory. With an error, it returns as much as fits in a path.
func (c *Call) text(address uint64) (string, error) {
	for _, size := range []int{256, unix.PathMax} {
		read := c.Memory(address, size)
		if end := bytes.IndexByte(read, 0); end >= 0 {
			return string(read[:end]), nil
		} else if len(read) < size {
			return "", unix.EFAULT
		} else if size == unix.PathMax {
			return string(read), unix.ENAMETOOLONG
		}
	}
	return "", unix.EFAULT
}

func (c *Call) argument(at argument) uint64 {
	if at == 0 {
		return 0
	}
	return c.Args[at-1]
}

// Opens returns the path, as it was written, of a call that opens a file for writing.
func (c *Call) Opens() string {
	if s := shapes[uint32(c.Number)]; s.kind == Write {
		written, _ := c.text(c.argument(s.target.path))
		return written
	}
	return ""
}

const openWrites = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// Decode reads a filesystem call. After an error, the call cannot have worked, or must not.
func (v View) Decode(call *Call) (a Access, err error) {
	s := shapes[uint32(call.Number)]
	a.Kind, a.Flags = s.kind, uint(uint32(call.argument(s.flags)))
	if s.mode != 0 {
		a.Mode = new(uint32(call.argument(s.mode)))
	}
	follows := s.follows
	switch call.Number {
	case unix.SYS_OPENAT2:
		how := call.Memory(call.Args[2], unix.SizeofOpenHow)
		if len(how) < unix.SizeofOpenHow {
			return a, unix.EFAULT
		}
		if a.Flags = uint(binary.NativeEndian.Uint64(how)); a.Flags&openWrites == 0 {
			return Access{}, nil
		}
		if binary.NativeEndian.Uint64(how[16:])&unix.RESOLVE_IN_ROOT != 0 {
			return a, unix.ENOSYS // On ENOSYS, programs that use RESOLVE_IN_ROOT resolve the path themselves.
		}
	case sysRmdir:
		a.Flags = unix.AT_REMOVEDIR
	case sysMknod, unix.SYS_MKNODAT:
		a.Endpoint = true
	}
	switch {
	case s.kind == Write && (a.Flags&unix.O_PATH != 0 || a.Flags&unix.O_TMPFILE == unix.O_TMPFILE):
		return Access{}, nil
	case s.kind == Write && a.Flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL:
		a.Kind, follows = Create, false
	case s.kind == Write && a.Flags&unix.O_NOFOLLOW != 0, s.kind == Adjust && a.Flags&unix.AT_SYMLINK_NOFOLLOW != 0:
		follows = false
	}
	if s.source != (name{}) {
		if a.Source, _, err = v.find(call, s.source, s.kind, s.kind == Link && a.Flags&unix.AT_SYMLINK_FOLLOW != 0); err != nil {
			return a, err
		}
	}
	a.Target, a.ByDescriptor, err = v.find(call, s.target, s.kind, follows)
	return a, err
}

// DecodeRead reads an open that changes nothing, for which the kind is Nothing. It reports false for any other call.
func (v View) DecodeRead(call *Call) (a Access, isRead bool, err error) {
	s := shapes[uint32(call.Number)]
	a.Flags = uint(uint32(call.argument(s.flags)))
	if call.Number == unix.SYS_OPENAT2 {
		how := call.Memory(call.Args[2], unix.SizeofOpenHow)
		if len(how) < unix.SizeofOpenHow {
			return a, true, unix.EFAULT
		} else if binary.NativeEndian.Uint64(how[16:])&unix.RESOLVE_IN_ROOT != 0 {
			return a, true, unix.ENOSYS
		}
		a.Flags = uint(binary.NativeEndian.Uint64(how))
	} else if s.kind != Write || s.flags == 0 {
		return a, false, nil
	}
	if a.Flags&openWrites != 0 && a.Flags&unix.O_PATH == 0 {
		return a, false, nil
	}
	// The kernel can report why a path leads nowhere.
	if target, _, err := v.find(call, s.target, s.kind, a.Flags&unix.O_NOFOLLOW == 0); err == nil {
		a.Target = target
	}
	return a, true, nil
}

func (v View) find(call *Call, at name, kind Kind, follows bool) (place Place, byDescriptor bool, err error) {
	written := ""
	if address := call.argument(at.path); address != 0 {
		if written, err = call.text(address); err != nil {
			return place, false, err
		}
	} else if at.path != 0 && kind != Adjust { // Only calls that set attributes take a null path to mean the descriptor.
		return place, false, unix.EFAULT
	}
	base := "cwd"
	if dir := int32(call.argument(at.dir)); at.dir != 0 && dir != unix.AT_FDCWD {
		base = "fd/" + strconv.Itoa(int(dir))
	}
	if last := path.Base(written); kind == Move || kind == Remove {
		if written == "" {
			return place, false, unix.ENOENT
		} else if last == "." || last == ".." || last == "/" {
			return place, false, nil // The kernel refuses to move or remove these names.
		}
	}
	place, err = v.Resolve(call, base, written, follows)
	return place, written == "" || strings.HasPrefix(written, "/proc/"), err
}

// Resolve follows a path from the entry base of the caller's /proc directory.
func (v View) Resolve(call *Call, base, written string, follows bool) (Place, error) {
	place, err := v.resolve(call, base, written, follows)
	if !call.isWaiting() {
		return Place{}, errCallerGone
	}
	call.deep.note(place.Path)
	return place, err
}

func (v View) resolve(call *Call, base, written string, follows bool) (Place, error) {
	r := resolver{call: call, root: int(v)}
	if path.IsAbs(written) {
		base = "root"
	}
	start, err := r.magic(base)
	if err != nil || start == "" && written == "" {
		return Place{}, err
	} else if start == "" {
		return Place{}, unix.ENOENT
	}
	place, whole := Place{Slash: strings.HasSuffix(written, "/")}, start+"/"+written
	// Most paths have no symlink, and one call tells that.
	if place.Path = path.Clean(whole); !strings.Contains(whole, "/..") && !strings.HasPrefix(place.Path, "/proc/") {
		place.Stat, _, err = r.look(place.Path)
		if !errors.Is(err, unix.ELOOP) && (!follows || written == "" || place.Type() != unix.S_IFLNK) {
			return place, err
		}
	}
	place.Path, place.Stat, err = r.walk(start, written, follows)
	return place, err
}

type resolver struct {
	call *Call
	root int
}

// magic returns the path of one of the caller's open files, or "" if it has none.
func (r resolver) magic(entry string) (string, error) {
	target, err := os.Readlink(r.call.Proc(entry))
	switch {
	case errors.Is(err, unix.ENOENT):
		return "", unix.EBADF
	case errors.Is(err, unix.ENAMETOOLONG):
		return r.deepPath(entry)
	case err != nil || !path.IsAbs(target):
		return "", err
	}
	if strings.HasSuffix(target, " (deleted)") {
		var open unix.Stat_t
		if named, _, _ := r.look(target); unix.Stat(r.call.Proc(entry), &open) != nil || named.Ino != open.Ino {
			return "", nil //nolint:nilerr // The open file has been deleted, so it has no path.
		}
	}
	return target, nil
}

// look describes a path whose parents are no symlinks, and reads it if it is one. A missing path is no error.
func (r resolver) look(absolute string) (stat unix.Stat_t, target string, err error) {
	fd, err := safefs.OpenAnyLength(r.root, absolute, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOENT) {
		return stat, "", nil
	} else if err != nil {
		return stat, "", err
	}
	defer func() { _ = unix.Close(fd) }()
	if err = unix.Fstat(fd, &stat); err == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		buffer := make([]byte, unix.PathMax)
		if size, err := unix.Readlinkat(fd, "", buffer); err == nil {
			target = string(buffer[:size])
		}
	}
	return stat, target, err
}

func (r resolver) walk(current, rest string, follows bool) (string, unix.Stat_t, error) {
	const mostLinks = 40
	top, err := r.magic("root")
	for links := 0; err == nil && strings.Trim(rest, "/") != ""; {
		var step, target string
		var stat unix.Stat_t
		if step, rest, _ = strings.Cut(strings.TrimLeft(rest, "/"), "/"); step == ".." && current == top {
			continue
		}
		next, last := path.Join(current, step), strings.Trim(rest, "/") == ""
		switch entry, isOwn := ownEntry(next); {
		case isOwn && (entry == "" || entry == "fd"):
			current = next
			continue
		case isOwn && (entry == "cwd" || entry == "root" || strings.HasPrefix(entry, "fd/")):
			if current, err = r.magic(entry); current == "" {
				return "", stat, nil
			}
			continue
		case isOwn:
			return "", stat, nil
		}
		switch stat, target, err = r.look(next); {
		case target == "" || last && !follows:
			if current = next; !last && err == nil && stat.Mode == 0 {
				err = unix.ENOENT
			}
		case links == mostLinks:
			err = unix.ELOOP
		case safefs.Within(next, "/proc") && !path.IsAbs(target) && strings.Contains(target, ":"):
			return "", stat, nil // The link leads to another process's pipe or socket, which has no path.
		default:
			if links, rest = links+1, target+"/"+rest; path.IsAbs(target) {
				current = top
			}
		}
	}
	if err != nil {
		return "", unix.Stat_t{}, err
	}
	stat, _, err := r.look(current)
	return current, stat, err
}

// ownEntry recognises the caller's own /proc directory, which would mean this process if it were looked up from here.
func ownEntry(absolute string) (entry string, isOwn bool) {
	for _, own := range []string{"/proc/self", "/proc/thread-self"} {
		if safefs.Within(absolute, own) {
			return strings.TrimPrefix(absolute[len(own):], "/"), true
		}
	}
	return "", false
}
