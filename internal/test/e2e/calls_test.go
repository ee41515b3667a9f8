package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"clawrun/internal/base/treedump"
)

// A call is a filesystem operation as three arguments: a verb, a path, and a
// second path or a number. Calls may fail, as they would anywhere.
var verbs = map[string]func(path, other string, n int) error{
	"write":  func(path, _ string, n int) error { return writeAt(path, os.O_TRUNC, 0, n) },
	"append": func(path, _ string, n int) error { return writeAt(path, os.O_APPEND, 0, n) },
	"poke":   func(path, _ string, n int) error { return writeAt(path, 0, int64(n)<<16, 100) },
	"open":   func(path, _ string, _ int) error { return writeAt(path, 0, 0, 0) },
	"truncate": func(path, _ string, n int) error {
		return unix.Truncate(path, int64(n)<<15)
	},
	"mkdir": func(path, _ string, _ int) error { return os.MkdirAll(path, 0o755) },
	"fifo":  func(path, _ string, _ int) error { return unix.Mkfifo(path, 0o640) },
	"remove": func(path, _ string, _ int) error {
		if _, err := os.Lstat(path); err != nil {
			return err // RemoveAll would open the parent, and block if that is a FIFO
		}
		return os.RemoveAll(path)
	},
	"chmod": func(path, _ string, n int) error {
		modes := []uint32{0o700, 0o755, 0o555, 0o500, 0o2775, 0o1777, 0o4755}
		return unix.Chmod(path, modes[n%len(modes)])
	},
	"times": func(path, _ string, n int) error {
		times := []unix.Timespec{{Sec: int64(n) * 1000, Nsec: 1}, {Sec: int64(n) * 2000, Nsec: 2}}
		return unix.UtimesNanoAt(unix.AT_FDCWD, path, times, unix.AT_SYMLINK_NOFOLLOW)
	},
	"xattr": func(path, _ string, n int) error {
		if n%3 == 0 {
			return unix.Lremovexattr(path, "user.note")
		}
		return unix.Lsetxattr(path, "user.note", []byte{byte(n), 0xff}, 0)
	},
	"symlink": func(path, other string, _ int) error { return os.Symlink("nowhere/"+other, path) },
	"link":    func(path, other string, _ int) error { return os.Link(path, other) },
	"swap": func(path, other string, _ int) error {
		return unix.Renameat2(unix.AT_FDCWD, path, unix.AT_FDCWD, other, unix.RENAME_EXCHANGE)
	},
	"rename": func(path, other string, _ int) error { return unix.Rename(path, other) },
	"allocate": func(path, _ string, n int) error {
		return withFile(path, func(fd int) error { return unix.Fallocate(fd, 0, 0, int64(n+1)<<10) })
	},
	"map": func(path, _ string, n int) error {
		return withFile(path, func(fd int) error {
			memory, err := unix.Mmap(fd, 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
			if err == nil {
				err = unix.Ftruncate(fd, int64(n+1))
				memory[0] = byte(n)
			}
			return errors.Join(err, unix.Munmap(memory))
		})
	},
	"unnamed": func(path, _ string, n int) error {
		fd, err := unix.Open(".", unix.O_TMPFILE|unix.O_WRONLY, 0o644)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(fd) }()
		if _, err := unix.Write(fd, make([]byte, n)); err != nil {
			return err
		}
		return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	},
}

func withFile(path string, use func(fd int) error) error {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return os.ErrInvalid
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(use(int(file.Fd())), file.Close())
}

func writeAt(path string, flags int, offset int64, n int) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.ErrInvalid
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flags, 0o644)
	if err != nil {
		return err
	}
	data := make([]byte, n*n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	if _, err = file.Seek(offset, 0); err == nil {
		_, err = file.Write(data)
	}
	return errors.Join(err, file.Close())
}

// makeCalls is the helper fscalls, which prints each call's outcome, an empty line, and the tree as it sees it.
func makeCalls(args []string) error {
	for ; len(args) >= 3; args = args[3:] {
		n, _ := strconv.Atoi(args[2])
		err := verbs[args[0]](args[1], args[2], n)
		errno, _ := errors.AsType[unix.Errno](err)
		fmt.Println(args[0], err == nil, unix.ErrnoName(errno))
	}
	fmt.Println()
	return describeTree([]string{".", fmt.Sprint(int(treedump.Visible))})
}

// Few names and little depth, so that calls often meet each other's work.
var paths = rapid.Custom(func(t *rapid.T) string {
	names := rapid.SampledFrom([]string{"a", "b", "new\nline \xff"})
	return strings.Join(rapid.SliceOfN(names, 1, 3).Draw(t, "names"), "/")
})

var oneCall = rapid.Custom(func(t *rapid.T) []string {
	verb := rapid.SampledFrom(append(slices.Sorted(maps.Keys(verbs)), "write", "write", "mkdir", "link", "rename")).Draw(t, "verb")
	if slices.Contains([]string{"symlink", "link", "swap", "rename"}, verb) {
		return []string{verb, paths.Draw(t, "path"), paths.Draw(t, "other")}
	}
	return []string{verb, paths.Draw(t, "path"), strconv.Itoa(rapid.IntRange(0, 60).Draw(t, "n"))}
})

func drawCalls(t *rapid.T, label string, least, most int) []string {
	return slices.Concat(rapid.SliceOfN(oneCall, least, most).Draw(t, label)...)
}
