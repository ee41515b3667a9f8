package tree

import (
	"path"
	"slices"

	"clawrun/internal/safefs"
)

// Rebased is a change set that starts from the tree as it is.
type Rebased struct {
	Changes   []Change
	Conflicts []Conflict
	Kept      []string // directories that stay only because others put things in them
}

// Rebase compares a change set with the tree as it is now, and returns the
// changes that remain to be made from there. It only reads.
//
// A path must be as the set found it or as the set leaves it; any other is a
// conflict, and the result leaves it and all below it alone. A directory that
// the set removes stays if someone has put other things in it.
//
// With resuming, the set was being applied when it was interrupted, so
// attributes and times may be half set, and they are not held against a path.
func (o Owners) Rebase(root *safefs.Dir, changes []Change, resuming bool) (Rebased, error) {
	cursor := root.Cursor()
	defer cursor.Close()
	r := rebase{root: root, cursor: cursor, changes: changes, resuming: resuming, found: make([]*Entry, len(changes))}
	hashing := NewCapture(nil)
	var err error
	for i, change := range changes {
		if r.found[i], err = o.DescribePath(cursor, change.Path); err != nil {
			break
		}
		if sameSize(r.found[i], change.Before) || sameSize(r.found[i], change.After) {
			hashing.Add(cursor, change.Path, r.found[i])
		}
	}
	if hashErr := hashing.Wait(); err == nil {
		err = hashErr
	}
	for i := 0; i < len(changes) && err == nil; {
		i, _, err = r.subtree(i, true)
	}
	if err != nil {
		return Rebased{}, err
	}
	remaining := Prune(r.keepTwins())
	return Rebased{remaining, r.conflicts, r.kept}, nil
}

func sameSize(a, b *Entry) bool { return a.IsFile() && b.IsFile() && a.Content.Size == b.Content.Size }

type rebase struct {
	root      *safefs.Dir
	cursor    *safefs.Cursor
	changes   []Change
	found     []*Entry // what is at each change's path now
	resuming  bool
	remaining []Change
	conflicts []Conflict
	kept      []string
}

// subtree rebases change i and those below it. It returns the index after them,
// and whether anything will be at the path.
func (r *rebase) subtree(i int, parentStays bool) (next int, occupied bool, err error) {
	change, now := r.changes[i], r.found[i]
	step, reason := r.step(change, now)
	if reason == "" && step.After != nil && !parentStays {
		reason = "its directory is gone"
	}
	if reason == "" && !r.resuming && now.IsFile() && step.Before != step.After && step.NeedsContent() && HasWriter(r.cursor, change.Path) {
		reason = ReasonOpen
	}
	if reason != "" {
		r.conflicts = append(r.conflicts, Conflict{change.Path, reason})
		return Subtree(r.changes, i), now != nil, nil
	}
	at := len(r.remaining)
	if step.Before != step.After || step.KeepsDir() {
		r.remaining = append(r.remaining, step)
	}
	vacated, entriesChange := map[string]bool{}, false
	for next = i + 1; next < len(r.changes) && Below(r.changes[next].Path, change.Path); {
		child, childAt := r.changes[next].Path, len(r.remaining)
		if next, occupied, err = r.subtree(next, step.After.IsDir()); err != nil {
			return 0, false, err
		}
		if now.IsDir() {
			vacated[path.Base(child)] = !occupied
		}
		if childAt < len(r.remaining) {
			entriesChange = entriesChange || r.remaining[childAt].Before.Type() != r.remaining[childAt].After.Type()
		}
	}
	if now.IsDir() && !step.After.IsDir() {
		empty, err := r.holdsOnly(change.Path, vacated)
		switch {
		case err != nil:
			return 0, false, err
		case empty:
		case step.After != nil:
			r.remaining = r.remaining[:at]
			r.conflicts = append(r.conflicts, Conflict{change.Path, "other files were put in it"})
			return next, true, nil
		default:
			step = Change{Path: change.Path, Before: now, After: now, Incidental: true}
			r.remaining[at] = step
			r.kept = append(r.kept, change.Path)
		}
	}
	// A directory that others have worked in has no earlier time to go back to.
	if step.KeepsDir() && step.After.Mtime == now.Mtime && entriesChange && !r.timeIsOurs(change, now) {
		touched := *step.After
		touched.Mtime = Now()
		r.remaining[at].After = &touched
	}
	return next, step.After != nil, nil
}

func (r *rebase) holdsOnly(dirPath string, vacated map[string]bool) (bool, error) {
	dir, err := r.root.OpenDir(dirPath)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	names, err := dir.Names()
	return !slices.ContainsFunc(names, func(name string) bool { return !vacated[name] }), err
}

// step returns what remains of one change, with Before and After the same
// pointer if nothing does, or the reason why it conflicts.
func (r *rebase) step(change Change, now *Entry) (Change, string) {
	before, after := change.Before, change.After
	done := Change{Path: change.Path, Before: now, After: now, Incidental: true}
	pending := Change{Path: change.Path, Before: now, After: after, Twin: change.Twin, Incidental: change.Incidental}
	pending.Overwrite = change.Overwrite && now.IsFile() && now.Shared == nil
	switch {
	case now != nil && now.Torn:
		return done, "is being written"
	case now.IsDir() && after.IsDir():
		return r.dirStep(change, now)
	case change.KeepsDir() && change.Incidental:
		return done, "" // what is below it decides
	case now == nil && after == nil:
		return done, ""
	case now.Equivalent(after) && now.Mtime == after.Mtime:
		// Names of one inode are put in place together, and a file that the set
		// unlinks from its other names is not done while it still has them.
		if change.Twin != "" {
			return done, ""
		}
		if after.Shared != nil || now.Shared != nil && now.Equivalent(before) && before.Shared != nil {
			return pending, ""
		}
		if now.Equivalent(before) && now.Mtime == before.Mtime && now.Atime != after.Atime {
			return pending, "" // the access time is all that the set changes
		}
		return done, ""
	case r.resuming && (change.InPlace() && now.SameData(after) || pending.Overwrite):
		return pending, ""
	case now.Equivalent(before) && now.Equivalent(after) && now.Mtime != before.Mtime:
		return done, "its time was set again"
	case now.Equivalent(before), now.Equivalent(after) && change.Twin == "":
		return pending, ""
	case now == nil:
		return done, ReasonDeleted
	case before == nil:
		return done, "was created"
	case now.SameData(before):
		return done, "its mode, owner or attributes were changed"
	default:
		return done, "was modified"
	}
}

func (r *rebase) timeIsOurs(change Change, now *Entry) bool {
	return change.After.IsDir() && (r.resuming || change.Before.IsDir() && now.Mtime == change.Before.Mtime)
}

// dirStep merges: the directory stays, and takes what the set changed about it.
func (r *rebase) dirStep(change Change, now *Entry) (Change, string) {
	before, after := change.Before, change.After
	target := *now
	switch {
	case now.SameAttributes(after), before.IsDir() && before.SameAttributes(after):
	case r.resuming, before.IsDir() && now.SameAttributes(before):
		target = *now.WithAttributesOf(after)
	default:
		return Change{}, "its mode, owner or attributes were changed"
	}
	if r.timeIsOurs(change, now) {
		target.Atime, target.Mtime = after.Atime, after.Mtime
	}
	incidental := now.SameAttributes(&target) && (change.Incidental || now.Mtime == target.Mtime && now.Atime == target.Atime)
	return Change{Path: change.Path, Before: now, After: &target, Incidental: incidental}, ""
}
