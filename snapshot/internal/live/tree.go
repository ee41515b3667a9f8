// Package live records the changes of a command that works on the real tree. It
// is told of each path before the first call that changes it, and saves what is there.
package live

import (
	"errors"
	"path"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// Note is a path as it was before the command came to it. Its tags are part of the store format.
type Note struct {
	Path   string      `cbor:"1,keyasint"`
	Before *tree.Entry `cbor:"2,keyasint,omitempty"`
	// At is where the file is now, while its content is unchanged and so not saved.
	At    string `cbor:"3,keyasint,omitempty"`
	Inode uint64 `cbor:"4,keyasint,omitempty"`
	// Aimed means that a call was aimed at the path itself, not just below it.
	Aimed bool `cbor:"5,keyasint,omitempty"`
	// Dropped takes an earlier note back.
	Dropped bool `cbor:"6,keyasint,omitempty"`
	// Appended means that the file at At may have grown, so that its old content is only its start.
	Appended bool `cbor:"7,keyasint,omitempty"`
}

// Tree is one root, with the notes since the last checkpoint. It is not safe for concurrent use.
type Tree struct {
	Root   *safefs.Dir
	Owners tree.Owners
	Blobs  *blob.Store
	// Held keeps the inodes that lose one of several names, until the checkpoint.
	Held *safefs.Dir
	// Log makes a note outlast this process. A later one for a path replaces the earlier.
	Log func(*Note) error

	notes   map[string]*Note
	unsaved map[string]*Note // The key is Note.At.
	shared  map[uint64]*tree.Inode
	foreign map[uint64]*tree.Entry // This has each noted file that this user could not make again, as it was first seen.
	watched map[string]*safefs.Node
	awaited map[string]bool   // A system call on each of these paths may not have finished.
	linked  map[string]string // These are the new names of large files that are not saved, each with the name that it was made from.
	links   linkIndex
	moving  []move
}

// ErrForeign means that a change could not be taken back, for want of the right to restore an owner.
var ErrForeign = errors.New("has another owner or group, so it could not be put back")

// Reset forgets every note. Call it before the first use, and after the last.
func (t *Tree) Reset() {
	for name := range t.watched {
		t.unwatch(name)
	}
	t.watched, t.awaited = map[string]*safefs.Node{}, map[string]bool{}
	t.foreign, t.linked = map[uint64]*tree.Entry{}, map[string]string{}
	t.notes, t.unsaved, t.shared = map[string]*Note{}, map[string]*Note{}, map[uint64]*tree.Inode{}
}

// Restore takes in a logged note.
func (t *Tree) Restore(note *Note) {
	if earlier := t.notes[note.Path]; earlier != nil && earlier != note && t.unsaved[earlier.At] == earlier {
		delete(t.unsaved, earlier.At)
	}
	switch t.notes[note.Path] = note; {
	case note.Dropped:
		delete(t.notes, note.Path)
	case note.At != "":
		t.unsaved[note.At] = note
	case note.Before != nil:
		note.Before.Hashed = true
	}
}

// Empty reports whether nothing has been noted.
func (t *Tree) Empty() bool { return len(t.notes) == 0 }

// Noted reports whether a call was aimed at a path, or at one below it.
func (t *Tree) Noted(name string) bool { return t.notes[name] != nil }

// Precedes reports whether another command's change to a path would rest on
// this one's: it has noted that path or one below, or has made a directory above.
func (t *Tree) Precedes(name string) bool {
	for dir := path.Dir(name); !t.Noted(name) && dir != tree.Root; dir = path.Dir(dir) {
		if note := t.notes[dir]; note != nil && !note.Before.IsDir() {
			return true
		}
	}
	return t.Noted(name)
}

func (t *Tree) describe(name string) (*tree.Entry, error) {
	cursor := t.Root.Cursor()
	defer cursor.Close()
	return t.Owners.DescribePath(cursor, name)
}

// note describes a path and the directories above it, but saves no content.
func (t *Tree) note(name string, aimed bool) error {
	if note := t.notes[name]; note != nil {
		if t.unwatch(name); aimed && !note.Aimed {
			note.Aimed = true
			return t.Log(note)
		}
		return nil
	}
	if name != tree.Root {
		if err := t.note(path.Dir(name), false); err != nil {
			return err
		}
	}
	before, err := t.describe(name)
	if err != nil {
		return err
	}
	return t.add(&Note{Path: name, Before: before, Aimed: aimed})
}

func (t *Tree) add(note *Note) error {
	if before := note.Before; before != nil && !before.IsDir() {
		// The command may have changed the link count by now, through another name.
		if first, seen := t.shared[before.Seen.Inode]; seen {
			before.Shared = first
		} else if before.Shared != nil {
			t.shared[before.Seen.Inode] = before.Shared
		}
		if inode := before.ForeignInode(); inode != 0 && t.foreign[inode] == nil {
			t.foreign[inode] = before
		}
		if note.Inode = before.Seen.Inode; before.IsFile() && !before.Hashed {
			note.At = note.Path
		}
	}
	if err := t.Log(note); err != nil {
		return err
	}
	t.Restore(note)
	return nil
}

// save puts the content of the file that is now at a path in the store, if a note still needs it.
func (t *Tree) save(name string) error {
	note := t.unsaved[name]
	if note == nil {
		return nil
	}
	epoch, err := t.Blobs.Current()
	if err != nil {
		return err
	}
	now, err := t.captureOld(note)
	switch {
	case err != nil:
		return err
	case now.IsFile() && !now.Hashed:
		return ErrForeign
	}
	if err := t.Blobs.Settle(epoch); err != nil {
		return err
	}
	saved := *note
	saved.takeContent(now)
	if err := t.Log(&saved); err != nil {
		return err
	}
	t.Restore(&saved)
	return nil
}

// takeContent completes a note from the file as it is now. If someone else has
// taken that file away, its loss is not the command's doing.
func (n *Note) takeContent(now *tree.Entry) {
	if n.At, n.Appended = "", false; now.IsFile() && now.Seen.Inode == n.Inode {
		before := *n.Before
		before.Content, before.Hashed = now.Content, true
		n.Before = &before
	} else {
		n.Before = now
	}
}

// Create comes before a call that makes an entry, or fails if there is one.
func (t *Tree) Create(name string) error {
	if now, err := t.describe(name); err != nil || now != nil {
		return err
	}
	return t.note(name, true)
}

// Write comes before a call that lets a file's content be changed.
func (t *Tree) Write(name string) error { return t.alter(name, true, false) }

// Adjust comes before a call that sets attributes or times. With byDescriptor,
// the call reaches the inode that is there now, whatever is put in its place.
func (t *Tree) Adjust(name string, byDescriptor bool) error {
	return t.alter(name, false, byDescriptor)
}

func (t *Tree) alter(name string, content, byDescriptor bool) error {
	if err := t.saveLinked(); err != nil {
		return err
	}
	now, err := t.describe(name)
	if err != nil {
		return err
	}
	names := []string{name}
	if now != nil && now.Shared != nil {
		names = t.namesOf(name, now)
	}
	outside := now != nil && now.Shared != nil && uint64(len(names)) < now.Shared.Links
	if now != nil && now.Shared != nil && (now.Foreign || outside && byDescriptor) {
		return ErrForeign
	}
	for _, other := range names {
		if err := t.note(other, true); err != nil {
			return err
		}
		if content || outside {
			if err := t.save(other); err != nil {
				return err
			}
		}
	}
	if outside {
		return t.unshare(names, now)
	}
	return nil
}

// Link comes before a call that gives a file another name.
func (t *Tree) Link(source, name string) error {
	if source != "" {
		if err := t.note(source, true); err != nil {
			return err
		}
		// From now on the file can be written through the new name, whose note has no old content.
		if note := t.unsaved[source]; note != nil && !note.Appended && note.Before.Content.Size >= tree.Large {
			t.linked[name] = source
		} else if err := t.save(source); err != nil {
			return err
		}
	}
	t.links.added = append(t.links.added, source, name)
	return t.Create(name)
}

// Remove comes before a call that takes an entry away, or puts another in its place.
func (t *Tree) Remove(name string) error {
	if err := t.saveLinked(); err != nil {
		return err
	}
	now, err := t.describe(name)
	if err != nil {
		return err
	}
	if note := t.notes[name]; now.IsDir() && now.Foreign && (note == nil || note.Before != nil) {
		return ErrForeign
	}
	if err := t.note(name, true); err != nil || now == nil {
		return err
	}
	if first := t.foreign[now.ForeignInode()]; first != nil {
		return t.holdForeign(name, first, now)
	}
	if now.Shared != nil && t.shared[now.Seen.Inode] != nil {
		t.hold(name, now)
	}
	return t.save(name)
}
