// Package tmpsync copies files between the host's /tmp and a task's own. Agents pass scripts and results that way:
// by naming them in a command (transfer.go), or to their own file tools (tools.go).
package tmpsync

import (
	"errors"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Memory is what is known of the copied files from one command to the next. It is safe for concurrent use.
type Memory struct {
	// File keeps the list of the host's files that are only copies.
	File string

	// removed has the host's ctime of each file whose copy a command removed.
	// The host's file stays, but must not be copied in again until it changes.
	removed sync.Map
	// shared has the task's metadata for each file, from when the host's and the task's copies were last the same.
	shared sync.Map
	// editing has the files that an agent's tool is about to write, and that are not the user's.
	// The value says whether the tool also makes the directory at the top of /tmp.
	editing sync.Map

	// mu guards copies, and is held while one file is copied.
	mu     sync.Mutex
	copies copies
}

// Exchange copies files between the host and one task.
type Exchange struct {
	*Memory
	scratch  string
	excluded []string
	task     func() string
}

// With returns the exchange with the task whose /tmp and /var/tmp lie in scratch. Nothing in the excluded places is copied.
func (m *Memory) With(scratch string, excluded []string) *Exchange {
	return &Exchange{m, scratch, excluded, sync.OnceValue(func() string { return identify(scratch) })}
}

func (x *Exchange) lock() (unlock func()) {
	x.mu.Lock()
	x.copies.load(x.File)
	return x.mu.Unlock
}

// Covers reports whether commands have an entry of their own at a path, in place of the host's.
func (x *Exchange) Covers(name string) bool {
	return safefs.WithinAny(name, sharedDirs) && !safefs.WithinAny(name, x.excluded)
}

// isOwnCopy reports whether the host's entry is an unchanged copy of this task's.
func (x *Exchange) isOwnCopy(name string) bool {
	record, found := x.copies.find(name)
	return found && record.task == x.task()
}

func isOwn(stat *unix.Stat_t) bool { return int(stat.Uid) == os.Geteuid() }

// hostFile reports whether the host has the user's own regular file at a path, or
// room for one. A second link could be a second name for a secret.
func hostFile(name string) (stat unix.Stat_t, usable bool) {
	for dir := path.Dir(name); dir != sharedDirOf(name); dir = path.Dir(dir) {
		if err := unix.Lstat(dir, &stat); !errors.Is(err, unix.ENOENT) && (err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR || !isOwn(&stat)) {
			return stat, false
		}
	}
	if err := unix.Lstat(name, &stat); err != nil {
		return unix.Stat_t{}, errors.Is(err, unix.ENOENT)
	}
	return stat, stat.Mode&unix.S_IFMT == unix.S_IFREG && isOwn(&stat) && stat.Nlink == 1
}

func alike(a, b *unix.Stat_t) bool { return a.Size == b.Size && a.Mtim == b.Mtim }

// inside opens the task's directory for a path, which commands may have tampered with.
func (x *Exchange) inside(name string, open func(*safefs.Dir, string) (*safefs.Dir, error)) (*safefs.Dir, error) {
	root, err := safefs.Open(x.scratch)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return open(root, path.Dir(name)[1:])
}

// statInside describes the task's entry, or is zero if it has none.
func (x *Exchange) statInside(name string) unix.Stat_t {
	dir, err := x.inside(name, (*safefs.Dir).OpenDir)
	if err != nil {
		return unix.Stat_t{}
	}
	defer dir.Close()
	stat, _ := dir.Stat(path.Base(name)) // A failure leaves it zero.
	return stat
}

// drop removes the task's copy of a file, if the given test accepts it.
func (x *Exchange) drop(name string, wanted func(own *unix.Stat_t) bool) {
	if dir, err := x.inside(name, (*safefs.Dir).OpenDir); err == nil {
		defer dir.Close()
		if own, err := dir.Stat(path.Base(name)); err == nil && own.Mode&unix.S_IFMT == unix.S_IFREG && wanted(&own) {
			_ = dir.RemoveAll(path.Base(name)) // If this fails, an outdated copy stays, which is harmless.
		}
	}
}

// withdraw removes the host's copy of what a command has removed. A directory stays if anything is left in it.
func (x *Exchange) withdraw(name string) {
	if dir, err := safefs.Open(path.Dir(name)); err == nil {
		defer dir.Close()
		if x.isOwnCopy(name) && errors.Is(unix.Unlinkat(dir.FD(), path.Base(name), 0), unix.EISDIR) {
			_ = unix.Unlinkat(dir.FD(), path.Base(name), unix.AT_REMOVEDIR)
		}
	}
}

// hostDir opens a directory in the host's /tmp, and makes what is missing on the way.
func (x *Exchange) hostDir(name string) (*safefs.Dir, error) {
	if sharedDirOf(name) == "" {
		return safefs.Open(name)
	}
	parent, err := x.hostDir(path.Dir(name))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	dir, err := parent.Mkdir(path.Base(name))
	if err == nil {
		x.copies.note(name, x.task())
	} else if errors.Is(err, os.ErrExist) {
		return parent.OpenDir(path.Base(name))
	}
	return dir, err
}

// place copies the task's file at source to the host, where it replaces nothing but an earlier copy.
func (x *Exchange) place(source, name string) error {
	from, err := x.inside(source, (*safefs.Dir).OpenDir)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := x.hostDir(path.Dir(name))
	if err != nil {
		return err
	}
	defer to.Close()
	flags := uint(unix.RENAME_NOREPLACE)
	if x.copies.has(name) {
		flags = 0
	}
	if err = copyFile(from, path.Base(source), to, path.Base(name), flags); err == nil {
		x.copies.note(name, x.task())
	}
	return err
}

// mayHold reports whether a path on the host may be given a command's entry. Below a directory that clawrun
// has made, nothing is the user's, so only what git would obey is kept out.
func (x *Exchange) mayHold(name string) bool {
	shared := sharedDirOf(name)
	top, rest, _ := strings.Cut(name[len(shared)+1:], "/")
	if top = shared + "/" + top; rest == "" || safefs.FileType(top) != 0 && !x.copies.has(top) {
		return isExchange(name)
	}
	return isExchange(top+"/file") && !strings.Contains("/"+rest+"/", "/.git/") && safefs.FileType(top+"/.git") == 0 &&
		(path.Base(name) != "HEAD" || x.statInside(path.Dir(name)+"/refs").Mode == 0)
}

// copyFile gives a directory a whole copy of a regular file, with its mode and times.
func copyFile(from *safefs.Dir, sourceName string, to *safefs.Dir, name string, renameFlags uint) error {
	source, err := from.OpenNode(sourceName, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer source.Close()
	stat, err := source.Info()
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return errors.Join(err, errors.New("it is no regular file any more"))
	}
	temporary := safefs.TemporaryName()
	copied, err := to.Create(temporary)
	if err != nil {
		return err
	}
	defer copied.Close()
	err = errors.Join(copied.CopyFrom(source), copied.Chmod(stat.Mode&0o777), copied.SetTimes(stat.Atim, stat.Mtim))
	if err == nil {
		err = unix.Renameat2(to.FD(), temporary, to.FD(), name, renameFlags)
	}
	if err != nil {
		_ = to.RemoveAll(temporary)
	}
	return err
}
