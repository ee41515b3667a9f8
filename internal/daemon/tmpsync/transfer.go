package tmpsync

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Transfer is the files that are copied in and out for one command.
type Transfer struct {
	*Exchange
	started time.Time
	files   []file
}

type file struct {
	path string
	host unix.Stat_t // host describes the host's file before the command, or is zero if there was none.
}

// Begin copies in the files that argv names.
func (x *Exchange) Begin(argv []string, tempDir string) (*Transfer, error) {
	t := &Transfer{Exchange: x}
	for _, name := range named(argv, tempDir) {
		if !x.Covers(name) {
			continue
		}
		x.provideScratchpad(name)
		host, usable := hostFile(name)
		if !usable || !isExchange(name) {
			continue
		}
		if err := t.carryIn(name, &host); err != nil {
			return nil, notCopiedIn(name, err)
		}
		t.files = append(t.files, file{name, host})
	}
	t.started = time.Now()
	return t, nil
}

func notCopiedIn(name string, cause error) error {
	return fmt.Errorf("cannot copy %s into the sandbox's own /tmp (%w); free some space, or run `clawrun stop` to empty it", name, cause)
}

// provideScratchpad makes a directory that Claude Code has made on the host, and has told its model to work in.
func (x *Exchange) provideScratchpad(name string) {
	if isScratchpad(name) && safefs.FileType(name) == unix.S_IFDIR {
		if dir, err := x.inside(name+"/file", (*safefs.Dir).MkdirAll); err == nil {
			dir.Close()
		}
	}
}

func isScratchpad(name string) bool {
	return strings.Contains(name, "/claude-") && path.Base(name) == "scratchpad"
}

func changedAt(stat *unix.Stat_t) time.Time { return time.Unix(stat.Ctim.Unix()) }

func (t *Transfer) written(own *unix.Stat_t) bool {
	const clockTick = 10 * time.Millisecond
	return changedAt(own).After(t.started.Add(-clockTick))
}

func (t *Transfer) carryIn(name string, host *unix.Stat_t) error {
	defer t.lock()()
	if mtime, was := t.shared.LoadAndDelete(t.scratch + name); was && host.Mode == 0 {
		t.drop(name, func(own *unix.Stat_t) bool { return own.Mtim == mtime })
	}
	// The task has the original, which a job may still be writing.
	if t.isOwnCopy(name) {
		if t.statInside(name).Mode == 0 {
			t.withdraw(name)
			*host = unix.Stat_t{}
		}
		return nil
	}
	if host.Mode == 0 && t.isOwnCopy(path.Dir(name)) {
		return nil // The task has that directory, unless a command has removed it.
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
	removedAt, _ := t.removed.Load(t.scratch + name)
	if host.Mode == 0 || err != nil && removedAt == host.Ctim ||
		err == nil && (own.Mode&unix.S_IFMT != unix.S_IFREG || alike(&own, host) || changedAt(&own).After(changedAt(host))) {
		return nil
	}
	return copyFile(from, path.Base(name), to, path.Base(name), 0)
}

// Finish copies out the files that the command wrote. One that replaces the
// user's goes into the directory that journaled returns for the host's directory.
// After a dry run, no other file is written, and the task forgets what was written.
func (t *Transfer) Finish(journaled func(hostDir string) (*safefs.Dir, error), dryRun bool) (problems []string) {
	for _, f := range t.files {
		if err := t.finish(f, journaled, dryRun); err != nil {
			problems = append(problems, fmt.Sprintf("%s stays in the sandbox's own /tmp (%v); a later command can read it there", f.path, err))
		}
	}
	return problems
}

func (t *Transfer) finish(f file, journaled func(string) (*safefs.Dir, error), dryRun bool) (err error) {
	defer t.lock()()
	isCopy := t.copies.has(f.path)
	if !dryRun || f.host.Mode != 0 && !isCopy {
		err = t.carryOut(f, isCopy, journaled)
	}
	if dryRun {
		t.drop(f.path, t.written)
		t.removed.Delete(t.scratch + f.path)
		if isCopy && t.statInside(f.path).Mode == 0 {
			t.copies.note(f.path, "") // The next command gets the host's copy.
		}
	}
	return err
}

func (t *Transfer) carryOut(f file, isCopy bool, journaled func(string) (*safefs.Dir, error)) error {
	own := t.statInside(f.path)
	if own.Mode == 0 && f.host.Mode != 0 {
		t.removed.Store(t.scratch+f.path, f.host.Ctim)
		t.withdraw(f.path)
	}
	if own.Mode&unix.S_IFMT != unix.S_IFREG || !alike(&own, &f.host) && !t.written(&own) {
		return nil
	}
	if t.shared.Store(t.scratch+f.path, own.Mtim); alike(&own, &f.host) {
		return nil
	}
	if now, usable := hostFile(f.path); !usable || now.Ctim != f.host.Ctim && !t.isOwnCopy(f.path) || !isExchange(f.path) {
		t.shared.Delete(t.scratch + f.path)
		return errors.New("the host's was changed meanwhile")
	}
	if f.host.Mode == 0 || isCopy {
		return t.place(f.path, f.path)
	}
	from, err := t.inside(f.path, (*safefs.Dir).OpenDir)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := journaled(path.Dir(f.path))
	if err != nil {
		return err
	}
	return copyFile(from, path.Base(f.path), to, path.Base(f.path), 0)
}
