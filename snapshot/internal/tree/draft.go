package tree

import (
	"path"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

// Draft is a tree as it would be after some change sets. It only reads the real one.
type Draft struct {
	Root   *safefs.Dir
	Owners Owners
	Blobs  *blob.Store
	// Resuming means that the set was being applied when it was interrupted, so
	// attributes and times may be half set, and they are not held against a path.
	Resuming bool
	// Resolve, if set, may return what to put at a path that conflicts. With now itself, the path stays as it is.
	Resolve func(change Change, now *Entry) (after *Entry, resolved bool, err error)
	// Follow moves a file as it is now, if it has changed since it was moved.
	Follow bool
	// Force overwrites what still conflicts.
	Force bool
	// Expendable, if set, names the paths at which Force is implied.
	Expendable func(name string) bool
	// Surplus, if set, names what others may not leave in a directory that a set makes or removes.
	Surplus func(name string) bool
	// Explains, if set, reports whether a recorded operation may have given a file this change time.
	Explains func(ctime Time) bool

	// Changes starts from the real tree.
	Changes []Change
	Kept    []string // These directories stay only because others put things in them.
	Forced  []string // Force overwrites these paths.
	Unsaved []string // These files are moved as they are now, since their old content was not saved.
	// Unchecked has the files whose unread bytes someone may have edited since. Such an edit stays.
	Unchecked []string
	// Backdated has the files that already have their old content, and would only get their old time too.
	Backdated []string

	mixed   bool // Changes joins several sets or was amended, so Finish has work to do.
	origins map[blob.ID]string
}

func (d *Draft) forces(name string) bool { return d.Force || d.Expendable != nil && d.Expendable(name) }

// Real returns the tree without the changes.
func (d *Draft) Real() *Draft { return &Draft{Root: d.Root, Owners: d.Owners, Blobs: d.Blobs} }

func search(changes []Change, name string) (int, bool) {
	return slices.BinarySearchFunc(changes, name, func(change Change, name string) int { return Compare(change.Path, name) })
}

// Changed reports whether a path is not the real one.
func (d *Draft) Changed(name string) bool {
	_, found := Find(d.Changes, name)
	return found
}

// At returns what is at a path, or nil. A real file's content is not filled in.
func (d *Draft) At(name string) (*Entry, error) {
	cursor := d.Root.Cursor()
	defer cursor.Close()
	return d.at(cursor, name)
}

func (d *Draft) at(cursor *safefs.Cursor, name string) (*Entry, error) {
	if change, found := Find(d.Changes, name); found {
		return change.After, nil
	}
	return d.Owners.DescribePath(cursor, name)
}

// Names lists a directory in byte order. What is no directory has no names.
func (d *Draft) Names(name string) (names []string, err error) {
	dir, err := d.Root.OpenDir(name)
	if err == nil {
		names, err = dir.Names()
		dir.Close()
	}
	if err = unlessMissing(err); err != nil {
		return nil, err
	}
	within, at, found := Locate(d.Changes, name)
	if !found {
		return names, nil
	}
	names = slices.DeleteFunc(names, func(child string) bool { return d.Changed(path.Join(name, child)) })
	for child := range Tops(within[at+1 : Subtree(within, at)]) {
		if child[0].After != nil {
			names = append(names, path.Base(child[0].Path))
		}
	}
	slices.Sort(names)
	return names, nil
}

// append puts a set that starts from the draft after its changes.
func (d *Draft) append(next []Change) {
	if len(next) == 0 {
		return
	} else if len(d.Changes) == 0 {
		d.Changes = next
		return
	}
	// Paging in one set's changes can put them among the pages of the other.
	for length := 0; length != len(d.Changes)+len(next); {
		length = len(d.Changes) + len(next)
		d.Changes = pageInAround(d.Changes, next)
		next = pageInAround(next, d.Changes)
	}
	earlier, joined := d.Changes, make([]Change, 0, len(d.Changes)+len(next))
	for _, change := range next {
		at, found := search(earlier, change.Path)
		joined, earlier = append(joined, earlier[:at]...), earlier[at:]
		if found {
			change, earlier = earlier[0].then(change), earlier[1:]
		}
		joined = append(joined, change)
	}
	joined = append(joined, earlier...)
	d.Changes, d.mixed, d.origins = joined, true, nil
}

func (c Change) then(next Change) Change {
	both := Change{Path: c.Path, Before: c.Before, After: next.After, Overwrite: c.Overwrite && next.Overwrite, Incidental: c.Incidental && next.Incidental}
	if both.KeepsDir() {
		both.Incidental = c.Before.SameAttributes(next.After) &&
			((c.Incidental || !c.KeepsDir()) && (next.Incidental || !next.KeepsDir()) || c.Before.Mtime == next.After.Mtime)
	}
	return both
}

// Spare leaves in place what the draft would remove at or below a path whose directory stays.
func (d *Draft) Spare(name string) {
	d.Changes = PageInAny(d.Changes, func(c Change) bool { return c.Path == name || Below(c.Path, name) })
	for i, change := range d.Changes {
		if change.After == nil && change.Before != nil && (change.Path == name || Below(change.Path, name)) {
			d.Changes[i].After, d.Changes[i].Incidental = change.Before, true
		}
	}
	d.mixed = true
}

// SpareBackdated leaves the Backdated files as they are, in a finished draft.
func (d *Draft) SpareBackdated() error {
	for _, name := range d.Backdated {
		if i, found := search(d.Changes, name); found && d.Changes[i].setsOnlyTimes() {
			d.Changes[i].After, d.mixed = d.Changes[i].Before, true
		}
	}
	return d.Finish()
}

// Finish drops what several sets have changed and changed back, and finds the moves among the rest.
func (d *Draft) Finish() error {
	if !d.mixed {
		return nil
	}
	for i := range d.Changes {
		d.Changes[i].RenamePair = ""
	}
	d.Changes, d.mixed = PageInMoves(Prune(slices.DeleteFunc(d.Changes, Change.idle))), false
	d.Kept = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(d.Kept))), func(dir string) bool {
		entry, _ := d.At(dir)
		return !entry.IsDir()
	})
	return PairMoves(d.Changes, func([]Change) error { return nil })
}

func (c Change) idle() bool {
	before, after := c.Before, c.After
	if before == nil || after == nil {
		return before == after
	}
	sameLinks := before.Shared == after.Shared || before.Shared != nil && after.Shared != nil && before.Shared.Number == after.Shared.Number
	return !c.KeepsDir() && before.Equivalent(after) && before.Mtime == after.Mtime && sameLinks
}
