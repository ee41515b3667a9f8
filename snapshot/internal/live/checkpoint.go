package live

import (
	"maps"
	"slices"

	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/tree"
)

// Segment is what has changed since the last checkpoint.
type Segment struct {
	Changes []tree.Change
	// after has what is at each noted path now, if anything is.
	after map[string]*tree.Entry
}

// Read compares the noted paths with the tree, and saves the content that the changes need.
func (t *Tree) Read() (*Segment, error) {
	s := &Segment{after: make(map[string]*tree.Entry, len(t.notes))}
	names := slices.SortedFunc(maps.Keys(t.notes), tree.Compare)
	cursor := t.Root.Cursor()
	defer cursor.Close()
	leaf := "" // This is the last path that is not a directory now, and so has nothing below it.
	for _, name := range names {
		if leaf != "" && tree.Below(name, leaf) {
			continue
		}
		now, err := t.Owners.DescribePath(cursor, name)
		if err != nil {
			return nil, err
		}
		if s.after[name] = now; !now.IsDir() {
			leaf = name
		}
	}
	grown, err := t.leaveUnread(cursor, names, s.after)
	if err != nil {
		return nil, err
	}
	hashing := tree.NewCapture(nil).Lenient()
	for _, name := range names {
		now := s.after[name]
		switch before := t.notes[name].Before; {
		case !now.IsFile(), now.IsUnread():
		// A write through a mapping may leave the times alone. It is found once the file is closed.
		case before.IsFile() && before.Hashed && before.Seen == now.Seen && tree.HasWriter(cursor, name):
			s.after[name] = before
		case t.unsaved[name] != nil, before.IsFile() && before.Content.Size == now.Content.Size:
			hashing.Add(cursor, name, now)
		}
	}
	if err := hashing.Wait(); err != nil {
		return nil, err
	}
	for _, name := range names {
		note := *t.notes[name]
		if before := grown[name]; before != nil {
			s.Changes = append(s.Changes, tree.Change{Path: name, Before: before, After: s.after[name], Overwrite: true})
			continue
		} else if note.At != "" {
			if note.takeContent(s.after[note.At]); note.Before == s.after[t.notes[name].At] {
				note.Before = s.after[name]
			}
		}
		if change, differs := note.change(s.after[name]); differs {
			s.Changes = append(s.Changes, change)
		}
	}
	s.Changes = tree.Prune(t.pairLinks(s))
	if err := tree.PairMoves(s.Changes, func([]tree.Change) error { return nil }); err != nil {
		return nil, err
	}
	return s, t.saveContent(s)
}

func (n *Note) change(after *tree.Entry) (tree.Change, bool) {
	before := n.Before
	change := tree.Change{Path: n.Path, Before: before, After: after}
	switch {
	case before == nil || after == nil:
		return change, before != after && (n.Aimed || before == nil)
	case change.KeepsDir() && !n.Aimed:
		change.After, change.Incidental = after.WithAttributesOf(before), true
		return change, true
	case change.KeepsDir():
		change.Incidental = before.SameAttributes(after) && before.Mtime == after.Mtime && before.Atime == after.Atime
		return change, true
	}
	sameInode := n.Inode == after.Seen.Inode
	change.Overwrite = before.Foreign && sameInode && after.IsFile() && before.Shared == nil && after.Shared == nil && !before.SameData(after)
	relinked := (before.Shared == nil) != (after.Shared == nil) && (before.Shared == nil || !sameInode) || before.Shared != nil && !sameInode
	// Reading moves an access time forwards, so only a move backwards is a change.
	return change, !before.Equivalent(after) || before.Mtime != after.Mtime || relinked || before.Atime.After(after.Atime)
}

// saveContent stores the new content, and the old that a moved or adjusted file still has.
func (t *Tree) saveContent(s *Segment) error {
	cursor := t.Root.Cursor()
	defer cursor.Close()
	// The names are chosen first, since the capture's workers change the entries that the choice depends on.
	var names []string
	for _, change := range s.Changes {
		if change.NeedsWhole() {
			names = append(names, change.Path, t.notes[change.Path].At)
		}
	}
	capture, added := tree.NewCapture(t.Blobs).Lenient(), map[string]bool{"": true}
	for _, name := range names {
		if !added[name] {
			added[name] = true
			capture.Add(cursor, name, s.after[name])
		}
	}
	if err := capture.Wait(); err != nil {
		return err
	}
	sqliteunit.MarkUnsettled(cursor, s.Changes)
	for _, change := range s.Changes {
		if at := t.notes[change.Path].At; at != "" && change.NeedsWhole() && change.Before.IsFile() {
			change.Before.Content = s.after[at].Content
		}
	}
	return nil
}

// Begin starts the next segment. It keeps the paths that can change with no
// further call: files that are open for writing, and those that a call under way is aimed at.
func (t *Tree) Begin(previous *Segment, underWay []string) error {
	notes, unsaved := t.notes, t.unsaved
	t.Reset()
	cursor := t.Root.Cursor()
	defer cursor.Close()
	for _, name := range slices.SortedFunc(maps.Keys(notes), tree.Compare) {
		now, isAppended := previous.after[name], unsaved[name] != nil && unsaved[name].Appended
		// A writer may have written and left since the file was read.
		if !notes[name].Aimed || !slices.Contains(underWay, name) && (!now.IsFile() || notes[name].At != "" && !isAppended || !tree.HasWriter(cursor, name) && !now.MovedOn(cursor, name)) {
			continue
		}
		if err := t.inherit(name, now, unsaved[name]); err != nil {
			return err
		}
		if t.watch(name); slices.Contains(underWay, name) {
			t.awaited[name] = true
		}
	}
	return nil
}

// Rebase starts a path's note anew from what another operation has left there.
func (t *Tree) Rebase(name string, entry *tree.Entry) error {
	if !t.notes[name].Aimed {
		if err := t.forget(name); err != nil || !entry.IsDir() {
			return err
		}
		return t.note(name, false)
	}
	if t.watched[name] != nil {
		defer t.watch(name)
	}
	return t.inherit(name, entry, t.unsaved[name])
}

// Adopt starts a note where another command's starts, so that a write which
// falls between the two commands' looks at the file belongs to one of them.
func (t *Tree) Adopt(name string, other *Tree, otherName string) error {
	theirs := other.notes[otherName]
	if t.Noted(name) || theirs == nil || !theirs.Aimed || theirs.At != "" || theirs.Before.IsDir() {
		return nil
	}
	return t.inherit(name, theirs.Before, nil)
}

// inherit notes an entry whose content is saved, or else what the tree has. unsaved is the file's note
// if no call could have destroyed its content, and then an unread one need not be saved now either.
func (t *Tree) inherit(name string, entry *tree.Entry, unsaved *Note) error {
	if earlier := t.notes[name]; earlier != nil {
		delete(t.unsaved, earlier.At)
		delete(t.notes, name)
	}
	if err := t.note(name, true); err != nil {
		return err
	}
	if entry == nil || !entry.IsFile() || entry.Hashed && entry.Content.SavedIn(t.Blobs) {
		return t.add(&Note{Path: name, Before: entry, Aimed: true})
	}
	if entry.IsUnread() && unsaved != nil && unsaved.Inode == entry.Seen.Inode {
		before := *entry
		before.Content, before.Hashed = tree.Content{Size: entry.Content.Size}, false
		return t.add(&Note{Path: name, Before: &before, Aimed: true, Appended: unsaved.Appended})
	}
	return t.save(name)
}
