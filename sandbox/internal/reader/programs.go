package reader

import (
	"bytes"
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/supervisor"
)

// Programs says which code may run on the bind. A bind does not keep a command from the host's sockets
// and FIFOs as an overlay does, so that is only the host's own, which no command can have written.
type Programs struct {
	// Reads reports whether the program in a file, whose path has no symlinks, only reads with these arguments.
	Reads func(file string, argv []string) bool
	// Commands can write the host's own files in Direct, and their own copies in Layered.
	Direct, Layered []string
	// Alone reports whether the task has no other command, which could change a file in Layered just after it was checked.
	Alone func() bool
}

func open(view int, absolute string, flags, resolve uint64) (int, error) {
	return unix.Openat2(view, absolute, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | resolve})
}

func describe(view int, absolute string, resolve uint64) (stat unix.Stat_t, err error) {
	fd, err := open(view, absolute, unix.O_PATH, resolve)
	if err != nil {
		return stat, err
	}
	defer ipc.CloseAll([]int{fd})
	return stat, unix.Fstat(fd, &stat)
}

// isHosts reports whether a command's file is the host's at that path. No program can set a change time.
func isHosts(seen unix.Stat_t, absolute string) bool {
	own, err := safefs.Lstat(absolute)
	return err == nil && own.Ctim == seen.Ctim && own.Size == seen.Size && own.Mode == seen.Mode
}

// trusts decides on an exec. Its error is ENOENT, for a program that does not exist.
func (p Programs) trusts(view int, program string, argv []string) (bool, error) {
	if !path.IsAbs(program) || program != path.Clean(program) {
		return false, nil
	} else if _, err := describe(view, program, unix.RESOLVE_NO_MAGICLINKS); errors.Is(err, unix.ENOENT) && !safefs.Within(program, "/proc") {
		return false, err
	}
	found := safefs.Resolve(program, safefs.FileType)
	if !p.Reads(found.Path, argv) || found.DependsOn(p.Direct) || found.DependsOn(p.Layered) && !p.Alone() {
		return false, nil
	}
	seen, missing := describe(view, found.Path, unix.RESOLVE_NO_SYMLINKS)
	differs := slices.ContainsFunc(found.Links, func(link string) bool { return !isHostsLink(view, link) })
	return missing == nil && !differs && isHosts(seen, found.Path) && isNative(found.Path), nil
}

// isHostsLink compares the text, since a view has copies of some symlinks.
func isHostsLink(view int, absolute string) bool {
	link, err := open(view, absolute, unix.O_PATH|unix.O_NOFOLLOW, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return false
	}
	defer ipc.CloseAll([]int{link})
	seen := make([]byte, unix.PathMax)
	size, err := unix.Readlinkat(link, "", seen)
	own, _ := os.Readlink(absolute)
	return err == nil && string(seen[:size]) == own
}

// isNative reports false for a script, whose interpreter is not checked, and for a 32-bit program, whose calls are not trapped.
func isNative(absolute string) bool {
	const start = "\x7fELF\x02"
	file, err := safefs.OpenNode(absolute, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer file.Close()
	header := make([]byte, len(start))
	_, _ = file.ReadAt(header, 0) // A file that cannot be read does not match.
	return bytes.Equal(header, []byte(start))
}

// trustsMapped decides on a library that is being loaded.
func (p Programs) trustsMapped(call *supervisor.Call) (name string, trusted bool) {
	const descriptor = 4
	link := call.Proc("fd/" + strconv.Itoa(int(int32(call.Args[descriptor]))))
	name, err := os.Readlink(link)
	var seen unix.Stat_t
	return name, err == nil && unix.Stat(link, &seen) == nil && path.IsAbs(name) && !safefs.WithinAny(name, p.Direct) && isHosts(seen, name)
}

// namesFIFO reports whether one of the words, or an option's value in it, leads to a FIFO in the root.
func (r *Reader) namesFIFO(view int, dir string, words []string) bool {
	isFIFO := func(word string) bool {
		if !path.IsAbs(word) {
			word = dir + "/" + word
		}
		stat, _ := describe(view, word, unix.RESOLVE_NO_MAGICLINKS)
		return stat.Mode&unix.S_IFMT == unix.S_IFIFO
	}
	return slices.ContainsFunc(words, func(word string) bool {
		if !strings.HasPrefix(word, "-") {
			return isFIFO(word)
		}
		_, value, isLong := strings.Cut(word, "=")
		return isFIFO(word) || isLong && isFIFO(value) || len(word) > 2 && word[1] != '-' && isFIFO(word[2:])
	})
}
