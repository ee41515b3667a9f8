package tmpsync

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
)

// Depth says how much of a directory a tool looks at.
type Depth int

// These are the depths.
const (
	Nothing Depth = 0
	Entries Depth = 1
	Tree    Depth = 64
)

// allowance bounds the work for one call of a hook.
type allowance struct{ entries, bytes int64 }

var (
	forTool      = allowance{entries: 20_000, bytes: 512 << 20}
	afterCommand = allowance{entries: 500, bytes: 16 << 20}

	errTooMuch = errors.New("is in the sandbox's own /tmp, and is too large to copy out; use a shell command on it, or name a smaller part")
	errClash   = errors.New("is one file in the sandbox's own /tmp, and another on the host, which stays; use a shell command on the sandbox's, or copy that to a new name first")
	errHosts   = errors.New("is one directory in the sandbox's own /tmp, and another on the host, which stays as it is")
	errKeptIn  = errors.New("is in the sandbox's own /tmp, and a file of that name is never copied to the host; use a shell command on it")
	errLinkOut = errors.New("is a symlink in the sandbox's own /tmp that leads to no file there; name its target, or use a shell command")
)

// Show brings the host's /tmp up to date with what commands have left at a path, before an agent's tool looks there.
// It makes only regular files and directories, and changes none of the user's. The error completes "refused, since".
func (x *Exchange) Show(name string, depth Depth) error {
	if !x.Covers(name) {
		return nil
	}
	left := forTool
	source := x.follow(name)
	if source == "" && x.statInside(name).Mode&unix.S_IFMT == unix.S_IFLNK && safefs.FileType(name) == 0 {
		return fmt.Errorf("%s %w", display.Word(name), errLinkOut)
	} else if err := x.show(source, name, depth, &left); err != nil && !errors.Is(err, errHosts) {
		return fmt.Errorf("%s %w", display.Word(name), err)
	}
	return nil
}

// AfterCommand prepares for the tools that look whether a path exists before they call their hook. What the agent's
// line names is shown, if it is small. A command chooses its own output, so a path there gets only its directory.
func (x *Exchange) AfterCommand(line, output, tempDir string) {
	left := afterCommand
	for _, name := range named([]string{line}, tempDir) {
		if x.Covers(name) && !isCache(name) && x.statInside(name).Mode&unix.S_IFMT != unix.S_IFREG {
			_ = x.show(x.follow(name), name, Tree, &left) // A tool that uses the path is told what is wrong.
		}
	}
	for _, name := range named([]string{output}, "") {
		if x.statInside(name).Mode&unix.S_IFMT == unix.S_IFREG {
			name = path.Dir(name)
		}
		if x.Covers(name) && x.statInside(name).Mode&unix.S_IFMT == unix.S_IFDIR {
			_ = x.showDir(name) // The same holds here.
		}
	}
}

// follow returns where a path leads in the task's /tmp, or "" if it leads to nothing there.
func (x *Exchange) follow(name string) string {
	root, err := safefs.Open(x.scratch)
	if err != nil {
		return ""
	}
	defer root.Close()
	fd, err := unix.Openat2(root.FD(), name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS})
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	target, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	if source, inside := strings.CutPrefix(target, x.scratch); inside && x.Covers(source) {
		return source
	}
	return ""
}

// show gives the host's name the task's entry at source. If source is "", the task has none.
func (x *Exchange) show(source, name string, depth Depth, left *allowance) error {
	if left.entries--; left.entries < 0 {
		return errTooMuch
	}
	var own unix.Stat_t
	if source != "" {
		own = x.statInside(source)
	}
	switch own.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		x.withdrawTree(name, unix.S_IFDIR)
		return x.showFile(source, name, &own, left)
	case unix.S_IFDIR:
		x.withdrawTree(name, unix.S_IFREG)
		if err := x.showDir(name); err != nil || depth == Nothing {
			return err
		}
		return x.showEntries(source, name, depth-1, left)
	default:
		x.withdrawTree(name, safefs.FileType(name))
		return nil
	}
}

// withdrawTree removes the copies at and below a path, if the host's entry there has the given type.
func (x *Exchange) withdrawTree(name string, fileType uint32) {
	if fileType == 0 || safefs.FileType(name) != fileType {
		return
	}
	unlock := x.lock()
	isOwnCopy := x.isOwnCopy(name)
	if unlock(); !isOwnCopy {
		return
	}
	for _, child := range namesIn(safefs.Open(name)) {
		x.withdrawTree(name+"/"+child, safefs.FileType(name+"/"+child))
	}
	defer x.lock()()
	x.withdraw(name)
}

// namesIn lists and closes a directory. One that could not be opened has no names.
func namesIn(dir *safefs.Dir, err error) []string {
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Names()
	return names
}

func (x *Exchange) showDir(name string) error {
	if sharedDirOf(name) == "" {
		return nil
	}
	defer x.lock()()
	if _, usable := hostFile(name + "/file"); !usable || !x.mayHold(name+"/file") {
		if safefs.FileType(name) != 0 {
			return errHosts
		}
		return errKeptIn
	}
	dir, err := x.hostDir(name)
	if err != nil {
		return notCopiedOut(err)
	}
	dir.Close()
	return nil
}

func notCopiedOut(cause error) error {
	return fmt.Errorf("is in the sandbox's own /tmp, and could not be copied out (%w); use a shell command on it", cause)
}

func (x *Exchange) showEntries(source, name string, depth Depth, left *allowance) error {
	children := slices.Concat(namesIn(x.inside(source+"/file", (*safefs.Dir).OpenDir)), namesIn(safefs.Open(name)))
	slices.Sort(children)
	for _, child := range slices.Compact(children) {
		from, to, below := source+"/"+child, name+"/"+child, depth
		switch kind := x.statInside(from).Mode & unix.S_IFMT; {
		case !x.Covers(to):
			continue
		case kind == 0:
			x.withdrawTree(to, safefs.FileType(to))
			continue
		case kind == unix.S_IFLNK:
			from, below = x.follow(from), Nothing
		case kind == unix.S_IFDIR && !x.mayEnter(to):
			continue
		}
		// An entry that stays inside, or that a job has just removed, does not spoil the rest.
		err := x.show(from, to, below, left)
		if err != nil && !errors.Is(err, errClash) && !errors.Is(err, errKeptIn) && !errors.Is(err, errHosts) && !safefs.IsMissing(err) {
			return err
		}
	}
	return nil
}

// mayEnter reports whether a directory is copied along with the one that holds it. Programs on the host
// load code from their caches in /tmp, and from the user's trees there, so none may appear in those unasked.
func (x *Exchange) mayEnter(name string) bool {
	defer x.lock()()
	if parent := path.Dir(name); IsShared(parent) {
		return x.copies.has(parent) || !isCache(path.Base(name)) && !x.isUsers(name)
	}
	return x.copies.has(name) && !isCache(name)
}

// isUsers reports whether the host has an entry at a path that is no copy, and lies in neither a copy nor an agent's scratchpad.
func (x *Exchange) isUsers(name string) bool {
	for dir := name; IsShared(dir); dir = path.Dir(dir) {
		if x.copies.has(dir) || isScratchpad(dir) {
			return false
		}
	}
	return safefs.FileType(name) != 0
}

func isCache(name string) bool {
	return safefs.MatchesAnywhere([]string{"*cache*", "jest*", "tsx-*"}, name)
}

func (x *Exchange) showFile(source, name string, own *unix.Stat_t, left *allowance) error {
	defer x.lock()()
	host, usable := hostFile(name)
	switch {
	case alike(own, &host):
		return nil
	case host.Mode != 0 && !x.isOwnCopy(name) && !changedAt(own).After(changedAt(&host)):
		return nil // The host's file is the later one, and a command that names it gets it too.
	case !usable, host.Mode != 0 && !x.copies.has(name):
		return errClash
	case !x.mayHold(name):
		return errKeptIn
	}
	const blockSize = 512
	if left.bytes -= min(own.Size, own.Blocks*blockSize); left.bytes < 0 {
		return errTooMuch
	} else if err := x.place(source, name); err != nil {
		return notCopiedOut(err)
	}
	return nil
}

// Writable reports whether an agent's tool may write a path without symlinks, as a file for its commands.
func (x *Exchange) Writable(name string) bool {
	if sharedDirOf(name) == "" || !x.Covers(name) {
		return false
	}
	defer x.lock()()
	host, usable := hostFile(name)
	return usable && (isExchange(name) || x.mayHold(name) && (host.Mode == 0 || x.copies.has(name)))
}

// BeginWrite prepares for an agent's tool to write a path. It reports whether the file is new or a copy, which history leaves out.
func (x *Exchange) BeginWrite(name string) bool {
	if !x.Writable(name) {
		return false
	}
	defer x.lock()()
	if safefs.FileType(name) != 0 && !x.copies.has(name) {
		x.editing.Delete(x.scratch + name)
		return false
	}
	top, _, _ := strings.Cut(name[len(sharedDirOf(name))+1:], "/")
	x.editing.Store(x.scratch+name, safefs.FileType(sharedDirOf(name)+"/"+top) == 0)
	return true
}

// EndWrite gives commands the file that an agent's tool has written, or removes the one that it has deleted.
func (x *Exchange) EndWrite(name string) error {
	if sharedDirOf(name) == "" || !x.Covers(name) {
		return nil
	}
	defer x.lock()()
	noted, isCopy := x.editing.LoadAndDelete(x.scratch + name)
	inNewDirectory, _ := noted.(bool)
	host, usable := hostFile(name)
	if !usable || !isCopy && !isExchange(name) {
		return nil
	} else if host.Mode == 0 {
		x.drop(name, func(*unix.Stat_t) bool { return true })
		return nil
	}
	if err := x.push(name, cmp.Or(x.follow(name), name)); err != nil {
		return notCopiedIn(name, err)
	} else if isCopy {
		x.copies.note(name, x.task())
	}
	for dir := path.Dir(name); inNewDirectory && sharedDirOf(dir) != ""; dir = path.Dir(dir) {
		x.copies.note(dir, x.task())
	}
	return nil
}

// push copies the host's file to a path in the task's /tmp.
func (x *Exchange) push(name, target string) error {
	from, err := safefs.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := x.inside(target, (*safefs.Dir).MkdirAll)
	if err != nil {
		return err
	}
	defer to.Close()
	return copyFile(from, path.Base(name), to, path.Base(target), 0)
}
