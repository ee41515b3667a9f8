package sandbox

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/thread"
)

// Recorder is told of each change that a live command is about to make, by
// absolute paths without symlinks. An error refuses the call, with its errno if it has one.
type Recorder interface {
	// Create is for a call that makes an entry, or fails if there is one.
	Create(path string) error
	// Write is for one that lets a file's content be changed, or creates the file.
	Write(path string) error
	Remove(path string) error
	// Adjust is for one that sets attributes or times.
	Adjust(path string, byDescriptor bool) error
	// Link's source is "" for a file that has no name.
	Link(source, path string) error
	// Move must call rename, if it allows the call.
	Move(source, path string, exchange bool, rename func() error) error
}

// Live gives a command the real roots.
type Live struct {
	Recorder Recorder
	// ReadOnly paths are mounted so, where they exist. The recorder can still let one be removed or replaced.
	ReadOnly []string
}

// covers is the mounts over a live command's hidden and read-only paths.
type covers struct {
	hidden, readOnly []string
	dir              string // holds an empty file and an empty directory

	mu      sync.Mutex
	covered map[string]uint64 // the inode that each was put over
}

func (s *Lease) newCovers(live *Live) (*covers, error) {
	hidden, redacted := s.Withheld()
	outside := func(name string) bool { return !safefs.WithinAny(path.Dir(name), s.spec.Files.Roots) }
	c := &covers{
		hidden: slices.DeleteFunc(slices.Concat(hidden, redacted), outside), dir: s.task.dir + "/empty", covered: map[string]uint64{},
		readOnly: slices.DeleteFunc(slices.Concat(live.ReadOnly, s.below.files), outside),
	}
	file, err := os.OpenFile(c.dir+".file", os.O_CREATE, 0)
	if err != nil {
		return nil, err
	}
	return c, errors.Join(file.Close(), os.MkdirAll(c.dir, 0o500))
}

// due returns the paths that exist and have no mount: the kernel drops one when the host replaces what is below it.
func (c *covers) due() map[string]unix.Stat_t {
	found := map[string]unix.Stat_t{}
	for _, name := range slices.Concat(c.hidden, c.readOnly) {
		var stat unix.Stat_t
		_ = unix.Lstat(name, &stat)
		if fileType := stat.Mode & unix.S_IFMT; fileType != unix.S_IFDIR && fileType != unix.S_IFREG {
			delete(c.covered, name)
		} else if c.covered[name] != stat.Ino && !safefs.WithinAny(path.Dir(name), c.hidden) {
			found[name] = stat
		}
	}
	return found
}

// make runs on a thread with mounts of its own.
func (c *covers) make(due map[string]unix.Stat_t, made *madeMounts) error {
	for _, name := range slices.Sorted(maps.Keys(due)) {
		source, fileType := name, due[name].Mode&unix.S_IFMT
		if slices.Contains(c.hidden, name) {
			source = c.dir + map[uint32]string{unix.S_IFREG: ".file"}[fileType]
		}
		mount, err := mounts.Clone(source, fileType, mounts.Inert|unix.MOUNT_ATTR_RDONLY)
		if safefs.IsMissing(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot protect %s: %w", name, err)
		}
		made.add(protocol.Place{Path: name}, mount)
		c.covered[name] = due[name].Ino
	}
	return nil
}

// renewCovers puts back the mounts that a running command has lost.
func (p *Process) renewCovers() {
	c := p.covers
	c.mu.Lock()
	defer c.mu.Unlock()
	due := c.due()
	if len(due) == 0 {
		return
	}
	var made madeMounts
	defer made.close()
	err := thread.WithOwnMounts(func() error {
		processes := p.Processes()
		if len(processes) == 0 {
			return nil
		}
		namespace, err := os.Open(p.lease.task.proc() + "/" + strconv.Itoa(processes[0].PID) + "/ns/mnt")
		if err != nil {
			return nil //nolint:nilerr // it has ended, and the next try takes another
		}
		defer func() { _ = namespace.Close() }()
		err = errors.Join(c.make(due, &made), unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS))
		for i := 0; i < len(made.fds) && err == nil; i++ {
			err = mounts.Cover(made.fds[i], made.places[i].Path)
		}
		return err
	})
	if err != nil && !safefs.IsMissing(err) {
		slog.Error("ended a live command, which could not be kept from a path", "op", p.id, "error", err)
		p.Signal(unix.SIGKILL)
	}
}
