package live

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// Move comes before a rename. A tree that is only moved is described, but not saved.
func (t *Tree) Move(from, to string, exchange bool) error {
	source, err := t.describe(from)
	if err != nil || source == nil || from == to {
		return err
	}
	target, err := t.describe(to)
	if err == nil {
		err = t.saveLinked()
	}
	if err != nil {
		return err
	}
	if !exchange {
		if err := t.Remove(to); err != nil {
			return err
		}
	}
	if source.IsDir() || target.IsDir() {
		t.links = linkIndex{}
	}
	t.links.added = append(t.links.added, from, to)
	sides := [][2]string{{from, to}}
	if exchange {
		sides = append(sides, [2]string{to, from})
	}
	for _, side := range sides {
		if err := t.noteTree(side[0], side[1]); err != nil {
			return err
		}
	}
	return nil
}

// noteTree notes a path with all below it, and the places where they will be.
func (t *Tree) noteTree(from, to string) error {
	for _, name := range []string{from, to} {
		if err := t.note(name, true); err != nil {
			return err
		}
	}
	t.noteMove(from, to)
	target, err := t.describe(to)
	if err != nil {
		return err
	}
	return t.noteBelow(from, to, !target.IsDir())
}

func (t *Tree) noteMove(from, to string) {
	if note := t.unsaved[from]; note != nil {
		t.moving = append(t.moving, move{note, to})
	}
}

// noteBelow is noteTree for what is in a directory. vacant means that nothing is below the new place, so that it needs no look.
func (t *Tree) noteBelow(from, to string, vacant bool) error {
	dir, err := t.Root.OpenDir(from)
	switch {
	case safefs.IsMissing(err):
		return nil
	case errors.Is(err, unix.EACCES):
		return ErrForeign
	case err != nil:
		return err
	}
	names, err := dir.Names()
	entries := make([]*tree.Entry, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		entries[i], err = t.Owners.Describe(dir, names[i])
	}
	dir.Close()
	for i := 0; i < len(names) && err == nil; i++ {
		source, target := from+"/"+names[i], to+"/"+names[i]
		if !vacant || t.Noted(source) || t.Noted(target) {
			err = t.noteTree(source, target)
		} else if err = errors.Join(t.add(&Note{Path: source, Before: entries[i], Aimed: true}), t.add(&Note{Path: target, Aimed: true})); err == nil {
			if t.noteMove(source, target); entries[i].IsDir() {
				err = t.noteBelow(source, target, true)
			}
		}
	}
	return err
}

// move is an unsaved file that a rename is about to take elsewhere.
type move struct {
	note *Note
	to   string
}

// Moved comes after the rename that Move was told of, with whether it succeeded.
func (t *Tree) Moved(succeeded bool) (err error) {
	moving := t.moving
	if t.moving = nil; !succeeded {
		return nil
	}
	for _, m := range moving {
		delete(t.unsaved, m.note.At)
	}
	for _, m := range slices.Backward(moving) {
		m.note.At = m.to
		t.Restore(m.note)
		err = errors.Join(err, t.Log(m.note))
	}
	return err
}
