package tree

import (
	"io/fs"
	"maps"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// Inverse is an operation's changes turned round, on their way into a draft.
// Each Before is what the operation left, and each After is what it found.
type Inverse struct {
	Draft   *Draft
	Changes []Change
	// Companions holds the operation's companion files, by path.
	Companions map[string]*Entry
	Ended      Time
}

// Change returns the change at a path.
func (v *Inverse) Change(name string) (Change, bool) { return Find(v.Changes, name) }

// Find returns the change at a path of a change set.
func Find(changes []Change, name string) (Change, bool) {
	if within, at, found := Locate(changes, name); found {
		return within[at], true
	}
	return Change{}, false
}

// Sides returns what the operation left at a path and what it found there, if that can be told.
func (v *Inverse) Sides(name string) (left, found *Entry, known bool) {
	if change, changed := v.Change(name); changed && (!change.InPlace() || v.Companions[name] == nil) {
		return change.Before, change.After, true
	}
	if entry, saved := v.Companions[name]; saved {
		return entry, entry, true
	}
	if entry, err := v.Draft.At(name); err != nil || !entry.IsFile() || entry.Mtime.After(v.Ended) {
		return nil, nil, false
	}
	entry, err := v.Draft.Hashed(name)
	return entry, entry, err == nil
}

// Open opens one of the sides of a path. Content that was not saved may still be in the draft.
func (v *Inverse) Open(name string, side *Entry) (*File, error) {
	if !side.IsFile() {
		return nil, fs.ErrNotExist
	}
	if side.Content.SavedIn(v.Draft.Blobs) {
		return &File{Size: side.Content.Size, saved: side.Content.Reader(v.Draft.Blobs), blocks: map[int64][]byte{}}, nil
	}
	if now, err := v.Draft.Hashed(name); err != nil || !now.SameData(side) {
		return nil, fs.ErrNotExist
	}
	return v.Draft.Open(name)
}

// ReadFile returns the whole of one of the sides of a path, if it has at most largest bytes.
func (v *Inverse) ReadFile(name string, side *Entry, largest int64) ([]byte, error) {
	file, err := v.Open(name, side)
	if err != nil {
		return nil, err
	}
	return file.readAll(largest)
}

// Peeker returns At for many paths in a row, which takes what cannot be read for absent. Call done afterwards.
func (d *Draft) Peeker() (at func(name string) *Entry, done func()) {
	cursor := d.Root.Cursor()
	return func(name string) *Entry {
		entry, _ := d.at(cursor, name)
		return entry
	}, cursor.Close
}

// Hashed is At, with a real file's content filled in.
func (d *Draft) Hashed(name string) (*Entry, error) {
	cursor := d.Root.Cursor()
	defer cursor.Close()
	entry, err := d.at(cursor, name)
	if err != nil || d.Changed(name) {
		return entry, err
	}
	hashing := NewCapture(nil)
	hashing.Add(cursor, name, entry)
	return entry, hashing.Wait()
}

// NewFile returns an entry with saved content, and the attributes of another file.
func (d *Draft) NewFile(like *Entry, data []byte) (_ *Entry, err error) {
	entry := (&Entry{Hashed: true, Atime: Now(), Mtime: Now()}).WithAttributesOf(like)
	entry.Content, err = SaveBytes(d.Blobs, data)
	return entry, err
}

// Put takes in changes to files, in any order, and compares nothing: each Before is from Hashed.
// It makes the directories that they need, and removes what is in their way.
func (d *Draft) Put(files []Change) error {
	if len(files) == 0 {
		return nil
	}
	changes := map[string]Change{}
	for _, file := range files {
		changes[file.Path] = file
		if err := d.removeBelow(changes, file); err != nil {
			return err
		}
	}
	for _, file := range files {
		if file.Before == nil && file.After == nil {
			delete(changes, file.Path)
		} else if _, err := d.putParent(changes, file.Path, file.Before.Type() != file.After.Type()); err != nil {
			return err
		}
	}
	d.append(slices.SortedFunc(maps.Values(changes), func(a, b Change) int { return Compare(a.Path, b.Path) }))
	d.mixed, d.origins = true, nil
	return nil
}

func (d *Draft) removeBelow(changes map[string]Change, dir Change) error {
	if !dir.Before.IsDir() {
		return nil
	}
	names, err := d.Names(dir.Path)
	for i := 0; i < len(names) && err == nil; i++ {
		child := Change{Path: path.Join(dir.Path, names[i])}
		if child.Before, err = d.Hashed(child.Path); err == nil && child.Before != nil {
			changes[child.Path] = child
			err = d.removeBelow(changes, child)
		}
	}
	return err
}

// putParent lists the directories above a path, and returns the nearest as it will be.
func (d *Draft) putParent(changes map[string]Change, name string, entriesChange bool) (_ *Entry, err error) {
	name = path.Dir(name)
	dir, listed := changes[name]
	if !listed {
		if dir.Before, err = d.Hashed(name); err != nil {
			return nil, err
		}
		if dir.Path, dir.Incidental = name, dir.Before.IsDir(); dir.Incidental {
			dir.After = new(*dir.Before)
		}
	} else if dir.Before.IsDir() && !dir.After.IsDir() {
		return dir.Before, nil // The directory is removed with everything below it.
	}
	above := dir.After
	if name != Root && (!listed || dir.After == nil) {
		if above, err = d.putParent(changes, name, dir.After == nil); err != nil {
			return nil, err
		}
	}
	if dir.After == nil {
		dir.After = &Entry{Mode: unix.S_IFDIR | above.Mode&^unix.S_IFMT, UID: above.UID, GID: above.GID, Atime: Now()}
	}
	if entriesChange || !dir.Before.IsDir() {
		dir.After.Mtime = Now()
	}
	changes[name] = dir
	return dir.After, nil
}
