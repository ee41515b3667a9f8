// Package tmpsync copies files between the host's /tmp and a task's own. Agents
// pass scripts and results that way, by naming them in the command.
package tmpsync

import (
	"errors"
	"fmt"
	"os"
	"path"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Memory is what is known of the copied files from one command to the next. It is safe for concurrent use.
type Memory struct {
	// removed has the host's ctime of each file whose copy a command removed.
	// The host's file stays, but must not be copied in again until it changes.
	removed sync.Map
	// shared has the task's metadata for each file, from when the host's and the task's copies were last the same.
	shared sync.Map
}

// Transfer is the files that are copied in and out for one command.
type Transfer struct {
	memory  *Memory
	scratch string
	started time.Time
	files   []file
}

type file struct {
	path string
	host unix.Stat_t // host describes the host's file before the command, or is zero if there was none.
}

// Begin copies in the files that argv names, unless they lie in one of the
// excluded places. scratch holds the task's /tmp and /var/tmp.
func (m *Memory) Begin(argv []string, tempDir, scratch string, excluded []string) (*Transfer, error) {
	t := &Transfer{memory: m, scratch: scratch}
	for _, name := range named(argv, tempDir) {
		host, usable := hostFile(name)
		if !usable || safefs.WithinAny(name, excluded) || !isExchange(name) {
			continue
		}
		if err := t.carryIn(name, host); err != nil {
			return nil, fmt.Errorf("cannot copy %s into the sandbox's own /tmp (%w); free some space, or run `clawrun stop` to empty it", name, err)
		}
		t.files = append(t.files, file{name, host})
	}
	t.started = time.Now()
	return t, nil
}

// Copies reports whether a path without symlinks is one that would be copied in and out.
func Copies(name string) bool {
	if sharedDirOf(name) == "" {
		return false
	}
	_, usable := hostFile(name)
	return usable && isExchange(name)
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

func changedAt(stat *unix.Stat_t) time.Time { return time.Unix(stat.Ctim.Unix()) }

// inside opens the task's directory for a path, which commands may have tampered with.
func (t *Transfer) inside(name string, open func(*safefs.Dir, string) (*safefs.Dir, error)) (*safefs.Dir, error) {
	root, err := safefs.Open(t.scratch)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return open(root, path.Dir(name)[1:])
}

// drop removes the task's copy of a file, if the given test accepts it.
func (t *Transfer) drop(name string, wanted func(own *unix.Stat_t) bool) {
	if dir, err := t.inside(name, (*safefs.Dir).OpenDir); err == nil {
		defer dir.Close()
		if own, err := dir.Stat(path.Base(name)); err == nil && own.Mode&unix.S_IFMT == unix.S_IFREG && wanted(&own) {
			_ = dir.RemoveAll(path.Base(name)) // If this fails, an outdated copy stays, which is harmless.
		}
	}
}

func (t *Transfer) written(own *unix.Stat_t) bool {
	const clockTick = 10 * time.Millisecond
	return changedAt(own).After(t.started.Add(-clockTick))
}

func (t *Transfer) carryIn(name string, host unix.Stat_t) error {
	if mtime, was := t.memory.shared.LoadAndDelete(t.scratch + name); was && host.Mode == 0 {
		t.drop(name, func(own *unix.Stat_t) bool { return own.Mtim == mtime })
	}
	from, err := safefs.Open(path.Dir(name))
	if err != nil {
		return nil //nolint:nilerr // The host has no such directory, so the command gets none.
	}
	defer from.Close()
	to, err := t.inside(name, (*safefs.Dir).MkdirAll)
	if safefs.IsMissing(err) {
		return nil // A command has replaced it with something else.
	} else if err != nil {
		return err
	}
	defer to.Close()
	own, err := to.Stat(path.Base(name))
	removedAt, _ := t.memory.removed.Load(t.scratch + name)
	if host.Mode == 0 || err != nil && removedAt == host.Ctim ||
		err == nil && (own.Mode&unix.S_IFMT != unix.S_IFREG || alike(&own, &host) || changedAt(&own).After(changedAt(&host))) {
		return nil
	}
	return copyFile(from, to, path.Base(name), 0)
}

// Finish copies out the files that the command wrote. One that replaces the
// host's goes into the directory that journaled returns for the host's directory.
// After a dry run, no new file is made, and the task forgets what was written.
func (t *Transfer) Finish(journaled func(hostDir string) (*safefs.Dir, error), dryRun bool) (problems []string) {
	for _, f := range t.files {
		if !dryRun || f.host.Mode != 0 {
			if err := t.carryOut(f, journaled); err != nil {
				problems = append(problems, fmt.Sprintf("%s stays in the sandbox's own /tmp (%v); a later command can read it there", f.path, err))
			}
		}
		if dryRun {
			t.drop(f.path, t.written)
			t.memory.removed.Delete(t.scratch + f.path)
		}
	}
	return problems
}

func (t *Transfer) carryOut(f file, journaled func(string) (*safefs.Dir, error)) error {
	var own unix.Stat_t
	from, err := t.inside(f.path, (*safefs.Dir).OpenDir)
	if err == nil {
		defer from.Close()
		own, err = from.Stat(path.Base(f.path))
	}
	if err != nil && f.host.Mode != 0 {
		t.memory.removed.Store(t.scratch+f.path, f.host.Ctim)
	}
	if own.Mode&unix.S_IFMT != unix.S_IFREG || !alike(&own, &f.host) && !t.written(&own) {
		return nil
	}
	if t.memory.shared.Store(t.scratch+f.path, own.Mtim); alike(&own, &f.host) {
		return nil
	}
	if now, usable := hostFile(f.path); !usable || now.Ctim != f.host.Ctim || !isExchange(f.path) {
		t.memory.shared.Delete(t.scratch + f.path)
		return errors.New("the host's was changed meanwhile")
	}
	if f.host.Mode != 0 {
		to, err := journaled(path.Dir(f.path))
		if err != nil {
			return err
		}
		return copyFile(from, to, path.Base(f.path), 0)
	}
	shared, err := safefs.Open(sharedDirOf(f.path))
	if err != nil {
		return err
	}
	defer shared.Close()
	to, err := shared.MkdirAll(path.Dir("." + f.path[len(sharedDirOf(f.path)):]))
	if err != nil {
		return err
	}
	defer to.Close()
	return copyFile(from, to, path.Base(f.path), unix.RENAME_NOREPLACE)
}

// copyFile gives another directory a whole copy of a regular file, with its mode and times.
func copyFile(from, to *safefs.Dir, name string, renameFlags uint) error {
	source, err := from.OpenNode(name, unix.S_IFREG)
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
