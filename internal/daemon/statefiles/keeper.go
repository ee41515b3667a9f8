// Package statefiles makes a whole agent's changes to its own files, which are read-only in its view.
//
// Logins, transcripts and databases are opened for it, so it writes the real files. For settings it gets a
// draft, which is judged once it is closed. So nothing that must wait is ever in a real file.
package statefiles

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/agentstate"
	"clawrun/sandbox"
)

// History is where the changes that matter to the user go.
type History interface {
	// Record saves what is at a path, which is about to change. done makes an operation of the change.
	Record(absolute string) (done func(), err error)
	// Hold makes a held operation that would give a file this content. what names the change.
	Hold(absolute string, content []byte, mode uint32, what string) (id string, err error)
	// Drop discards an operation, and reports whether it was still held.
	Drop(id string) bool
	Tell(line string)
}

// Keeper serves one start of an agent. It is safe for concurrent use.
type Keeper struct {
	layout  *agentstate.Layout
	history History

	mu sync.Mutex
	// made is true for the directories and programs that this start made, and false for the earlier ones that it took away.
	made    map[string]bool
	closes  closes
	lease   *lease
	waiting []*hold
}

// New returns a keeper, which Close must end.
func New(layout *agentstate.Layout, history History) *Keeper {
	k := &Keeper{layout: layout, history: history, made: map[string]bool{}}
	k.closes.mu = &k.mu
	return k
}

// Close settles the files that are still open, once the agent has ended.
func (k *Keeper) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closes.end()
	k.renewHolds()
}

// Expect is for a command that writes in a directory for the agent. After done, the files that are new there are the agent's own.
func (k *Keeper) Expect(dir string) (done func()) {
	dir = safefs.Resolve(dir, safefs.FileType).Path
	before, _ := os.ReadDir(dir) // A missing directory has no files.
	return func() {
		after, _ := os.ReadDir(dir)
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, entry := range after {
			if _, had := slices.BinarySearchFunc(before, entry.Name(), func(old fs.DirEntry, name string) int { return strings.Compare(old.Name(), name) }); !had {
				k.made[path.Join(dir, entry.Name())] = true
			}
		}
	}
}

// Covers implements sandbox.Proxy.
func (k *Keeper) Covers(absolute string) bool { return k.layout.Class(absolute) != agentstate.Foreign }

// class also guards the programs that were there before: the user's settings may name one, and another instance may be about to run one.
func (k *Keeper) class(absolute string) agentstate.Class {
	class := k.layout.Class(absolute)
	made, known := k.made[absolute]
	if (class == agentstate.Data || class == agentstate.Memory) && !made &&
		(agentstate.IsProgram(absolute) || agentstate.IsScript(absolute) && (known || slices.Contains(k.layout.Paths, path.Dir(absolute)))) {
		return agentstate.Guarded
	}
	return class
}

// Perform implements sandbox.Proxy.
func (k *Keeper) Perform(c *sandbox.Change) (*os.File, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closes.catchUp()
	k.lease.end()
	if target, isLink := k.layout.Link(c.Path); isLink && c.Kind == sandbox.MoveEntry && k.Covers(target) {
		c.Path = target // The user's symlink stays, and the file that it leads to is replaced.
	} else if isLink && c.Kind != sandbox.MakeDir && c.Kind != sandbox.SetTimes {
		return nil, k.refuse(c.Path)
	}
	class, before := k.class(c.Path), safefs.FileType(c.Path)
	file, err := k.perform(c, class)
	if err == nil {
		k.note(c, class, before)
	}
	return file, err
}

func (k *Keeper) perform(c *sandbox.Change, class agentstate.Class) (*os.File, error) {
	switch c.Kind {
	case sandbox.OpenFile:
		return k.open(c, class)
	case sandbox.MakeDir:
		if class == agentstate.Settings || class == agentstate.Guarded && (path.Base(c.Path) == ".git" || slices.Contains(k.layout.Paths, c.Path)) && safefs.FileType(c.Path) == 0 {
			return nil, k.refuse(c.Path)
		}
	case sandbox.MakeSymlink:
		if !k.maySymlink(c.Path, c.Source) {
			return nil, k.refuse(c.Path)
		}
	case sandbox.RemoveEntry:
		return nil, k.remove(c, class)
	case sandbox.SetMode:
		return nil, k.setMode(c, class)
	case sandbox.LinkEntry, sandbox.MoveEntry:
		return nil, k.move(c, class)
	case sandbox.SetTimes:
	}
	return c.Make()
}

// note keeps track of what this start has made and taken away.
func (k *Keeper) note(c *sandbox.Change, class agentstate.Class, before uint32) {
	gone := func(absolute string, isDir bool) {
		if k.made[absolute] {
			delete(k.made, absolute)
		} else if isDir || agentstate.IsScript(absolute) {
			k.made[absolute] = false
		}
	}
	now := safefs.FileType(c.Path)
	if _, known := k.made[c.Path]; c.Kind == sandbox.RemoveEntry {
		gone(c.Path, before == unix.S_IFDIR)
	} else if class <= agentstate.Memory && (before == 0 && !known && now == unix.S_IFDIR && c.Kind == sandbox.MakeDir || agentstate.IsProgram(c.Path)) {
		k.made[c.Path] = true
	}
	if c.Kind == sandbox.MoveEntry {
		gone(c.Source, now == unix.S_IFDIR)
	}
}

func (k *Keeper) refuse(absolute string) error {
	k.history.Tell(fmt.Sprintf("refused to change %s, since a later start of the agent could run what it leads to, and that kind of change cannot be held; "+
		"the user can make it outside clawrun", display.Word(absolute)))
	return unix.EPERM
}

// inTmp reports whether a path lies in a directory of the state that is named tmp, which agents put on their PATH.
func (k *Keeper) inTmp(absolute string) bool {
	return slices.ContainsFunc(k.layout.Paths, func(dir string) bool { return safefs.Within(absolute, dir+"/tmp") })
}

// mayRun reports whether a file may be made executable. It may not be where another instance looks for programs.
func (k *Keeper) mayRun(absolute string) bool {
	return !k.inTmp(absolute) || k.made[path.Dir(absolute)]
}

// maySymlink allows no link through which a later start could write or load something else than data.
func (k *Keeper) maySymlink(absolute, text string) bool {
	if !k.layout.OnlyData(absolute) || k.class(absolute) != agentstate.Data || !k.mayRun(absolute) {
		return false
	} else if k.inTmp(absolute) && strings.HasPrefix(path.Base(path.Dir(absolute)), "codex-arg0") && path.IsAbs(text) && agentstate.IsProgram(safefs.Resolve(text, safefs.FileType).Path) {
		return true // Codex gives its own program several names there, and writes to none of them.
	}
	if !path.IsAbs(text) {
		text = path.Dir(absolute) + "/" + text
	}
	target := safefs.Resolve(text, safefs.FileType).Path
	return !strings.Contains(text+"/", "/../") && !k.inTmp(target) && k.layout.OnlyData(target) && k.class(target) == agentstate.Data
}

func (k *Keeper) open(c *sandbox.Change, class agentstate.Class) (*os.File, error) {
	switch {
	case class >= agentstate.Settings:
		return k.openDraft(c, class)
	case c.Mode&0o111 != 0 && c.Flags&unix.O_CREAT != 0 && !k.mayRun(c.Path):
		return nil, k.refuse(c.Path)
	case class == agentstate.Data:
		return c.Make()
	}
	done, err := k.history.Record(c.Path)
	if err != nil {
		return nil, err
	}
	file, err := c.Make()
	if err != nil {
		done()
		return nil, err
	}
	return k.closes.watch(file, func() { k.closes.afterWriters(c.Path, done) })
}

func (k *Keeper) remove(c *sandbox.Change, class agentstate.Class) error {
	switch fileType := safefs.FileType(c.Path); {
	case slices.Contains(k.layout.Caches, c.Path) && c.Flags&unix.AT_REMOVEDIR != 0:
		return nil // The agent has emptied its layer, whose mount must stay.
	case fileType == 0, fileType == unix.S_IFDIR:
	case class == agentstate.Guarded && k.layout.Class(c.Path) == agentstate.Data && (k.inTmp(c.Path) || strings.Contains(path.Base(path.Dir(c.Path)), "snapshots")):
		// Agents clear out their temporary programs, and the copies of their shells' settings.
	case class >= agentstate.Settings, fileType == unix.S_IFLNK && !k.layout.OnlyData(c.Path) && !strings.HasSuffix(c.Path, ".lock"):
		return k.refuse(c.Path)
	case class == agentstate.Memory:
		return k.recorded(c.Path, func() error { return makeChange(c) })
	}
	return makeChange(c)
}

func (k *Keeper) setMode(c *sandbox.Change, class agentstate.Class) error {
	stat, err := safefs.Lstat(c.Path)
	gained := c.Mode &^ stat.Mode
	switch {
	case err != nil && class >= agentstate.Settings && slices.ContainsFunc(k.waiting, func(h *hold) bool { return h.path == c.Path }):
		return k.holdMode(c.Path, c.Mode)
	case err != nil, stat.Mode&0o777 == c.Mode:
		return err
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR && c.Mode&0o700 == 0o700 && gained&0o022 == 0:
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR && !k.layout.OnlyData(c.Path),
		class >= agentstate.Settings && (gained&0o133 != 0 || stat.Mode&^c.Mode&0o500 != 0), gained&0o111 != 0 && !k.mayRun(c.Path):
		return k.refuse(c.Path) // Settings that cannot be read would lose their restrictions.
	case stat.Mode&unix.S_IFMT == unix.S_IFREG && (class == agentstate.Memory || class == agentstate.Guarded):
		return k.recorded(c.Path, func() error { return makeChange(c) })
	}
	return makeChange(c)
}

// move renames or links data. Anything else gets a copy, since the agent may still have the source open.
func (k *Keeper) move(c *sandbox.Change, class agentstate.Class) error {
	from, fileType := k.class(c.Source), safefs.FileType(c.Source)
	switch {
	case c.Source == "":
		return unix.EXDEV
	case c.Flags&^unix.RENAME_NOREPLACE != 0:
		return unix.EINVAL
	case c.Source == c.Path && c.Kind == sandbox.MoveEntry:
		return nil
	case from == agentstate.Data && class == agentstate.Data:
		if fileType == unix.S_IFDIR && !k.mayMoveDir(c.Source, c.Path) {
			return unix.EXDEV // Programs then copy it, and each entry is judged.
		} else if text, _ := os.Readlink(c.Source); fileType == unix.S_IFLNK && !k.maySymlink(c.Path, text) || agentstate.IsProgram(c.Source) && !k.mayRun(c.Path) ||
			safefs.FileType(c.Path) == unix.S_IFLNK && !k.layout.OnlyData(c.Path) || fileType == unix.S_IFLNK && !k.layout.OnlyData(c.Source) {
			return k.refuse(c.Path)
		}
		return makeChange(c)
	case from == agentstate.Foreign && !safefs.WithinAny(c.Source, k.layout.Caches), c.Kind == sandbox.LinkEntry && class == agentstate.Data:
		return unix.EXDEV
	case from >= agentstate.Settings && c.Kind == sandbox.MoveEntry && fileType != 0:
		return k.refuse(c.Source)
	case (c.Kind == sandbox.LinkEntry || c.Flags != 0) && safefs.FileType(c.Path) != 0:
		return unix.EEXIST
	}
	content, mode, err := c.ReadSource(largest)
	if err == nil {
		err = k.put(c.Path, class, content, mode)
	}
	if err != nil || c.Kind == sandbox.LinkEntry {
		return err
	} else if from == agentstate.Foreign {
		return c.RemoveSource()
	}
	return k.remove(&sandbox.Change{Kind: sandbox.RemoveEntry, Path: c.Source}, from)
}

// mayMoveDir reports whether a directory holds only data, in both places.
func (k *Keeper) mayMoveDir(source, target string) bool {
	// No other instance uses a directory that this start made in tmp. Codex moves its old programs there before it removes them.
	unused := k.inTmp(source) && k.inTmp(target) && k.made[target] && path.Dir(source) == path.Dir(target)
	return k.layout.OnlyData(source) && k.layout.OnlyData(target) && filepath.WalkDir(source, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !unused && (entry.Type() == fs.ModeSymlink || agentstate.IsProgram(name)) {
			return fs.ErrPermission
		}
		return err
	}) == nil
}

func (k *Keeper) recorded(absolute string, change func() error) error {
	done, err := k.history.Record(absolute)
	if err != nil {
		return err
	}
	defer done()
	return change()
}

func makeChange(c *sandbox.Change) error {
	_, err := c.Make()
	return err
}
