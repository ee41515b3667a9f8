package statefiles

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/agentstate"
	"clawrun/sandbox"
)

const (
	// largest bounds a file that is judged, which is read into memory.
	largest = 128 << 20
	// mostHolds keeps an installer from filling the user's list, file by file.
	mostHolds = 20
)

// hold is a change that waits for the user.
type hold struct {
	id, path      string
	base, content []byte
	mode          uint32
	keys          agentstate.Edit
}

// read returns a file as it is. A missing one has no mode.
func read(absolute string) (content []byte, mode uint32, err error) {
	stat, err := safefs.Lstat(absolute)
	if errors.Is(err, unix.ENOENT) {
		return nil, 0, nil
	} else if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return nil, 0, unix.EISDIR
	}
	file, err := safefs.OpenRegular(absolute)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = file.Close() }()
	content, err = readAll(file)
	return content, stat.Mode, err
}

func readAll(file *os.File) ([]byte, error) {
	content, err := io.ReadAll(io.NewSectionReader(file, 0, largest+1))
	if len(content) > largest {
		return nil, unix.EFBIG
	}
	return content, err
}

// openDraft gives the agent a file in memory, in place of the real one.
func (k *Keeper) openDraft(c *sandbox.Change, class agentstate.Class) (*os.File, error) {
	content, mode, err := read(c.Path)
	switch {
	case err != nil:
		return nil, err
	case mode == 0 && (c.Flags&unix.O_CREAT == 0 || safefs.FileType(path.Dir(c.Path)) != unix.S_IFDIR):
		return nil, unix.ENOENT
	case mode != 0 && c.Flags&unix.O_EXCL != 0:
		return nil, unix.EEXIST
	case mode != 0 && mode&0o200 == 0:
		return nil, unix.EACCES
	case mode == 0:
		mode = c.Mode
	}
	fd, err := unix.MemfdCreate("draft", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	draft := os.NewFile(uintptr(fd), c.Path)
	var given *os.File
	if _, err = draft.Write(content); err == nil {
		given, err = os.OpenFile(procPath(draft), c.Flags&(unix.O_APPEND|unix.O_TRUNC)|os.O_RDWR, 0)
	}
	if err != nil {
		_ = draft.Close()
		return nil, err
	}
	if k.lease = nil; class == agentstate.Settings {
		k.lease = k.takeLease(c.Path)
	}
	leased := k.lease
	return k.closes.watch(given, func() {
		defer func() { _ = draft.Close() }()
		written, err := readAll(draft)
		if err == nil && leased != nil {
			err = leased.write(content, k.layout.Judge(c.Path, content, written).Now)
		}
		k.lease.end()
		if err == nil && (content == nil || !bytes.Equal(written, content)) {
			err = k.put(c.Path, class, written, mode&0o777)
			c.Show()
		}
		if err != nil && !errors.Is(err, unix.EPERM) {
			k.history.Tell(fmt.Sprintf("the agent's change to %s was not saved (%v); make it again, or outside clawrun", display.Word(c.Path), err))
		}
	})
}

// put gives a file new content, as far as it may have it, and holds the rest.
func (k *Keeper) put(absolute string, class agentstate.Class, content []byte, mode uint32) error {
	switch class {
	case agentstate.Data:
		return replace(absolute, content, mode&^0o111)
	case agentstate.Memory:
		return k.recorded(absolute, func() error { return replace(absolute, content, mode) })
	}
	before, had, err := read(absolute)
	if err != nil {
		return err
	}
	verdict, kept := k.layout.Judge(absolute, before, content), mode&0o644|0o400
	if had != 0 {
		kept = had & 0o777
	}
	write := func() error { return replace(absolute, verdict.Now, kept) }
	switch {
	case bytes.Equal(verdict.Now, before) && (had != 0 || verdict.Waits || class == agentstate.Guarded):
	case class == agentstate.Guarded:
		err = k.recorded(absolute, write)
	default:
		err = write()
	}
	if err != nil || !verdict.Waits {
		return err
	}
	return k.hold(&hold{path: absolute, base: verdict.Now, content: content, mode: mode, keys: verdict.Keys})
}

func replace(absolute string, content []byte, mode uint32) error {
	dir, err := safefs.Open(path.Dir(absolute))
	if err != nil {
		return err
	}
	defer dir.Close()
	name := safefs.TemporaryName()
	file, err := dir.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.WriteAt(content, 0); err == nil {
		err = file.Chmod(mode)
	}
	if err == nil {
		err = dir.Replace(name, dir, path.Base(absolute))
	}
	if err != nil {
		_ = dir.RemoveAll(name)
	}
	return err
}

// hold makes a change wait, unless it does already: an agent that remembers a setting writes it again with each other one.
func (k *Keeper) hold(h *hold) error {
	if slices.ContainsFunc(k.waiting, func(old *hold) bool {
		return old.path == h.path && (bytes.Equal(old.content, h.content) || h.keys != nil && old.keys.Has(h.keys))
	}) {
		return nil
	}
	k.waiting = slices.DeleteFunc(k.waiting, func(old *hold) bool {
		superseded := old.path == h.path && (h.keys == nil && old.keys == nil || old.keys != nil && h.keys.Has(old.keys))
		if superseded {
			k.history.Drop(old.id)
		}
		return superseded
	})
	if len(k.waiting) >= mostHolds {
		k.history.Tell(fmt.Sprintf("refused more changes to the agent's settings, since %d are held already; the user can make them outside clawrun", mostHolds))
		return unix.EPERM
	}
	err := k.submit(h)
	if err == nil {
		k.waiting = append(k.waiting, h)
	}
	return err
}

func (k *Keeper) submit(h *hold) (err error) {
	what := fmt.Sprintf("%q", h.path)
	if h.keys != nil {
		what += fmt.Sprintf(" (%s)", display.Word(h.keys.String()))
	}
	h.id, err = k.history.Hold(h.path, h.content, h.mode, what)
	return err
}

// holdMode changes the mode that a held new file would have.
func (k *Keeper) holdMode(absolute string, mode uint32) (err error) {
	for _, h := range k.waiting {
		if h.path == absolute && h.mode != mode && k.history.Drop(h.id) {
			h.mode = mode
			err = errors.Join(err, k.submit(h))
		}
	}
	return err
}

// renewHolds makes each held change again on its file as that is now, so that approving it needs no merge.
func (k *Keeper) renewHolds() {
	for _, h := range k.waiting {
		now, _, err := read(h.path)
		if err != nil || h.keys == nil || bytes.Equal(now, h.base) {
			continue
		}
		if h.content, err = k.layout.Redo(h.path, h.keys, now, h.content); err != nil || bytes.Equal(h.content, now) || !k.history.Drop(h.id) {
			continue
		}
		old := h.id
		if err := k.submit(h); err == nil {
			k.history.Tell(fmt.Sprintf("%s takes the place of %s, since that file has changed meanwhile", h.id, old))
		} else {
			k.history.Tell(fmt.Sprintf("the held change to %s was lost (%v); make it again, or outside clawrun", display.Word(h.path), err))
		}
	}
	k.waiting = nil
}
