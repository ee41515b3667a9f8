package live

import (
	"maps"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/reconcile"
	"clawrun/snapshot/internal/tree"
)

// Append comes before a call that lets a file be added to, and no more.
func (t *Tree) Append(name string) error {
	now, err := t.describe(name)
	if err != nil {
		return err
	} else if !now.IsFile() || now.Content.Size < tree.Large || now.Shared != nil || now.Foreign || len(t.linked) > 0 {
		return t.Write(name)
	}
	if err := t.note(name, true); err != nil {
		return err
	}
	if note := t.unsaved[name]; note != nil && !note.Appended {
		note.Appended = true
		return t.Log(note)
	}
	return nil
}

// SaveAppended saves the old content of the files that so far could only be added to.
func (t *Tree) SaveAppended() error {
	for _, name := range slices.Collect(maps.Keys(t.unsaved)) {
		if t.unsaved[name].Appended {
			if err := t.save(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// saveLinked saves the large files that have got a new name, before a call that might reach one through it.
func (t *Tree) saveLinked() error {
	for name, source := range t.linked {
		if err := t.save(source); err != nil {
			return err
		}
		delete(t.linked, name)
	}
	return nil
}

// captureOld describes the file that has a note's old content, and saves that content.
func (t *Tree) captureOld(note *Note) (*tree.Entry, error) {
	cursor := t.Root.Cursor()
	defer cursor.Close()
	now, err := t.Owners.DescribePath(cursor, note.At)
	if err != nil {
		return nil, err
	}
	if note.hasGrown(now) {
		now.Content.Size = note.Before.Content.Size
	}
	capture := tree.NewCapture(t.Blobs).Lenient()
	capture.Add(cursor, note.At, now)
	return now, capture.Wait()
}

func (n *Note) hasGrown(now *tree.Entry) bool {
	return n.Appended && now.IsFile() && now.Seen.Inode == n.Inode && now.Content.Size > n.Before.Content.Size
}

// leaveUnread fills in the files whose old content is still in them, if it would take long to read.
// It returns the old entries of those that have grown.
func (t *Tree) leaveUnread(cursor *safefs.Cursor, names []string, after map[string]*tree.Entry) (grown map[string]*tree.Entry, err error) {
	var moved tree.Moved
	for name, note := range t.unsaved {
		if note.Path != name {
			moved.Add(note.Before)
		}
	}
	grown, many := map[string]*tree.Entry{}, moved.Many()
	for _, name := range names {
		note, now := t.unsaved[name], after[name]
		if note == nil || !now.IsFile() || now.Seen.Inode != note.Inode {
			continue
		}
		isLarge := note.Before.Content.Size >= tree.Large
		eligible := (isLarge || many && note.Path != name && now.Content.Size > 0) && !now.Foreign && !reconcile.IsEntangled(cursor, name, now, t.Noted)
		switch {
		case note.hasGrown(now):
			grown[name], err = t.saveGrowth(cursor, note, now, eligible && note.Path == name && now.Shared == nil)
		case eligible:
			_, err = now.LeaveUnread(nil, cursor, name, now.Content.Size, note.Inode)
		}
		if err != nil {
			return nil, err
		}
	}
	return grown, nil
}

// saveGrowth saves the ends of a file before and after an append, and returns the old entry. Failing that, it saves the old content whole.
func (t *Tree) saveGrowth(cursor *safefs.Cursor, note *Note, now *tree.Entry, endsSuffice bool) (*tree.Entry, error) {
	before, after, unread := *note.Before, *now, tree.UnreadBefore(note.Before.Content.Size)
	for _, entry := range []*tree.Entry{&before, &after} {
		if endsSuffice {
			var err error
			if endsSuffice, err = entry.LeaveUnread(t.Blobs, cursor, note.At, unread, note.Inode); err != nil {
				return nil, err
			}
		}
	}
	if !endsSuffice || !(tree.Change{Before: &before, After: &after}).Resizes() {
		return nil, t.save(note.At)
	}
	*now = after
	return &before, nil
}

// pairLinks returns the changes with one, which needs no content, for each new name of a large file that is otherwise as it was.
func (t *Tree) pairLinks(s *Segment) []tree.Change {
	sources := map[string]bool{}
	for i, change := range s.Changes {
		source := t.linked[change.Path]
		note, now := t.unsaved[source], s.after[source]
		if source != "" && change.Before == nil && note != nil && note.Path == source && now.IsUnread() && change.After.Seen.Inode == note.Inode &&
			note.Before.SameAttributes(now) && note.Before.Mtime == now.Mtime {
			s.Changes[i].LinkTo, change.After.Content, sources[source] = source, now.Content, true
		}
	}
	return slices.DeleteFunc(s.Changes, func(change tree.Change) bool { return sources[change.Path] })
}
