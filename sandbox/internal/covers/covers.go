// Package covers mounts over the hidden, redacted and read-only paths in a live command's roots.
package covers

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/thread"
)

// Set holds the mounts that cover one command's hidden and read-only paths.
type Set struct {
	roots, hidden, readOnly []string
	dir                     string // This directory is empty, and so is the file dir+".file".

	mu      sync.Mutex
	covered map[string]uint64 // This is the inode that each path had when it was covered.
}

// New keeps the paths that lie inside the roots. It creates an empty directory and file at empty.
func New(roots, hidden, readOnly []string, empty string) (*Set, error) {
	outside := func(name string) bool { return !safefs.WithinAny(path.Dir(name), roots) }
	c := &Set{roots: roots, hidden: slices.DeleteFunc(hidden, outside), readOnly: slices.DeleteFunc(readOnly, outside), dir: empty, covered: map[string]uint64{}}
	file, err := os.OpenFile(c.dir+".file", os.O_CREATE, 0)
	if err != nil {
		return nil, err
	}
	return c, errors.Join(file.Close(), os.MkdirAll(c.dir, 0o500))
}

// due returns the paths that exist and have no mount: the kernel drops one when the host replaces what is below it.
func (c *Set) due() map[string]unix.Stat_t {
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

// Make adds the first covers to made. Call it on a thread that has the host's mounts.
func (c *Set) Make(made *mounts.Detached) error { return c.make(c.due(), made) }

func (c *Set) make(due map[string]unix.Stat_t, made *mounts.Detached) error {
	for _, name := range slices.Sorted(maps.Keys(due)) {
		source, fileType := name, due[name].Mode&unix.S_IFMT
		if slices.Contains(c.hidden, name) {
			if source = c.dir; fileType == unix.S_IFREG {
				source += ".file"
			}
		}
		mount, err := mounts.Clone(source, fileType, mounts.Inert|unix.MOUNT_ATTR_RDONLY)
		if safefs.IsMissing(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot protect %s: %w", name, err)
		}
		made.Add(protocol.Place{Path: name}, mount)
		c.covered[name] = due[name].Ino
	}
	return nil
}

// Renew puts back the covers that a running command has lost. findNamespace returns
// the path of the command's mount namespace, or "" if it has no process left.
func (c *Set) Renew(findNamespace func() string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	due := c.due()
	if len(due) == 0 {
		return nil
	}
	return coverIn(findNamespace, func(made *mounts.Detached) error { return c.make(due, made) })
}

// coverIn attaches the mounts that prepare makes to a running command's namespace.
func coverIn(findNamespace func() string, prepare func(*mounts.Detached) error) error {
	var made mounts.Detached
	defer func() { ipc.CloseAll(made.FDs) }()
	return thread.WithOwnMounts(func() error {
		namespace, err := os.Open(findNamespace())
		if err != nil {
			return nil //nolint:nilerr // The process has ended, so the next attempt uses another.
		}
		defer func() { _ = namespace.Close() }()
		err = errors.Join(prepare(&made), unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS))
		for i := 0; i < len(made.FDs) && err == nil; i++ {
			err = mounts.Cover(made.FDs[i], made.Places[i].Path)
		}
		return err
	})
}
