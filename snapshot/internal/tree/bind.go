package tree

import (
	"slices"
)

// ReasonNeverRead is the conflict of a large file that was only appended to, and whose old bytes have gone since.
const ReasonNeverRead = "was rewritten or deleted, and since it had only been appended to, its earlier content is not in history"

// bind makes change i and what is at its path comparable, if either has unread content. An unread side
// is taken to be that file if their sizes, times, samples and saved ends agree. It then gets the file's own content.
func (r *rebase) bind(i int) error {
	change, now := &r.changes[i], r.found[i]
	switch {
	case change.LinkTo != "":
		return r.bindLink(i)
	case !now.IsFile():
		return nil
	case !change.Before.IsUnread() && !change.After.IsUnread():
		if !now.IsUnread() || !sameSize(now, change.Before) && !sameSize(now, change.After) {
			return nil
		}
		r.mixed = true
		return now.readWhole(r.Blobs, r.cursor)
	}
	for _, side := range []*Entry{change.Before, change.After} {
		// A crash may have come between the write and the setting of the time.
		if !side.IsUnread() || now.Mtime != side.Mtime && (!r.Resuming || !change.Overwrite) {
			continue
		}
		if is, err := r.recognise(change.Path, now, side.Content); err != nil {
			return err
		} else if is {
			return r.adopt(i, side.Content)
		}
	}
	if r.Resuming && change.Resizes() && change.Overwrite {
		same, err := r.bindStart(i)
		change.Overwrite = same // A file that has been rewritten since is a conflict, and no write that was cut short.
		return err
	}
	if now.IsUnread() {
		// A later set has left this file, which may have the sides' inode and samples although it was edited in between.
		change.Before, change.After = change.Before.inNoFile(), change.After.inNoFile()
	}
	return nil
}

// inNoFile returns an entry whose unread content, if it has any, equals that of no real file.
func (e *Entry) inNoFile() *Entry {
	if !e.IsUnread() {
		return e
	}
	apart := *e
	apart.Content = e.Content.in(0, "")
	return &apart
}

func (r *rebase) open(name string) *lazyFile {
	if !r.Changed(name) {
		return realFile(r.cursor, name)
	}
	return &lazyFile{open: func() (*File, error) { return r.Open(name) }}
}

// recognise reports whether the entry at a path has an unread content. If it is a real file, it is then described so.
func (r *rebase) recognise(name string, now *Entry, wanted Content) (bool, error) {
	if !now.IsFile() || now.Content.Size != wanted.Size {
		return false, nil
	}
	file := r.open(name)
	defer file.close()
	found, err := describeEnd(nil, file, wanted.Unread.Size, wanted.Size)
	if isElusive(err) {
		return false, nil
	} else if err != nil || !found.startsLike(wanted) || !slices.Equal(found.SavedChunks(), wanted.SavedChunks()) {
		return false, err
	}
	if !r.Changed(name) {
		now.Content, now.Hashed = wanted.in(now.Seen.Inode, name), true
	}
	if now.IsUnread() && r.Explains != nil && !r.Explains(now.Seen.Ctime) {
		r.Unchecked = append(r.Unchecked, now.Content.Unread.Origin)
	}
	return true, nil
}

// adopt puts the sides of change i, and of its other half, in terms of the file at its path, which has the content known.
func (r *rebase) adopt(i int, known Content) error {
	change, now := &r.changes[i], r.found[i]
	sides := []**Entry{&change.Before, &change.After}
	if j, paired := search(r.changes, change.RenamePair); change.RenamePair != "" && paired {
		sides = append(sides, &r.changes[j].Before, &r.changes[j].After)
	}
	for _, side := range sides {
		if !(*side).IsUnread() {
			continue
		}
		var err error
		adopted := **side
		if adopted.Content.Size == known.Size {
			adopted.Content = now.Content
		} else if adopted.Content, err = r.withEnd(change.Path, now.Content, adopted.Content); err != nil {
			return err
		}
		adopted.Seen.Ctime = now.Seen.Ctime // The next set asks what explains it too.
		*side = &adopted
	}
	return nil
}

// withEnd returns the content that a path would have with the saved end of another in place of its own.
func (r *rebase) withEnd(name string, start, end Content) (Content, error) {
	if start.SavedFrom() >= end.Unread.Size {
		return end.in(start.inode(), start.Unread.Origin), nil
	}
	file := r.open(name)
	defer file.close()
	return splice(r.Blobs, start, file, end)
}

// bindStart is for a file that has changed since change i resized it. It reports whether the unread start
// still looks the same, and if so puts the change in terms of that file.
func (r *rebase) bindStart(i int) (bool, error) {
	change, now := &r.changes[i], r.found[i]
	after := change.After.Content
	if !now.IsFile() || now.Content.Size < after.Unread.Size {
		return false, nil
	}
	file := r.open(change.Path)
	defer file.close()
	start, err := describeEnd(nil, file, after.Unread.Size, after.Unread.Size)
	if isElusive(err) {
		return false, nil
	} else if err != nil || !start.startsLike(after) {
		return false, err
	}
	if r.Changed(change.Path) {
		start = now.Content
	} else {
		start = start.in(now.Seen.Inode, change.Path)
	}
	change.After = new(*change.After)
	change.After.Content, err = r.withEnd(change.Path, start, after)
	return true, err
}

// bindLink is bind for a name that comes or goes, of a file that keeps another.
func (r *rebase) bindLink(i int) error {
	change, now := &r.changes[i], r.found[i]
	side := &change.After
	if *side == nil {
		side = &change.Before
	}
	if !(*side).IsUnread() || now == nil && change.After == nil {
		return nil
	}
	wanted, known := **side, len(r.conflicts)
	other, err := r.at(r.cursor, change.LinkTo)
	if err != nil {
		return err
	}
	// If the name is there, the change is put in terms of that, and otherwise of the other name.
	for _, place := range []struct {
		name  string
		entry *Entry
	}{{change.LinkTo, other}, {change.Path, now}} {
		is := place.entry.IsFile() && place.entry.Mtime == wanted.Mtime
		if is {
			if is, err = r.recognise(place.name, place.entry, wanted.Content); err != nil {
				return err
			}
		}
		switch {
		case is:
			*side = new(wanted)
			(*side).Content = place.entry.Content
		case place.name == change.Path, change.After == nil && r.forces(change.Path):
		case other == nil:
			r.conflicts = append(r.conflicts, Conflict{change.LinkTo, ReasonDeleted})
		default:
			r.conflicts = append(r.conflicts, Conflict{change.LinkTo, ReasonModified})
		}
	}
	if r.Resuming && len(r.conflicts) > known {
		// Recovery goes on past a conflict, and this name may now be the only one that has the bytes.
		change.Before, change.After = now, now
	}
	return nil
}

// forceResize returns what change i leaves of a file that others have changed since, or nil if the unread start has gone.
func (r *rebase) forceResize(i int) (*Entry, error) {
	change, now := &r.changes[i], r.found[i]
	if now.IsUnread() && now.SameData(change.Before) || now.SameData(change.After) {
		return change.After, nil // Only the attributes differ.
	}
	if same, err := r.bindStart(i); err != nil || !same {
		return nil, err
	}
	r.Unchecked = append(r.Unchecked, change.Path)
	return change.After, nil
}
