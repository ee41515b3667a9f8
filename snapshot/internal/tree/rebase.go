package tree

import (
	"cmp"
	"slices"

	"clawrun/internal/base/safefs"
)

// Add compares a change set with the draft, and takes in the changes that remain
// to be made from there. It reuses the slice.
//
// A path must be as the set found it or as the set leaves it; any other is a
// conflict, and the draft leaves it and all below it alone. A directory that
// the set removes stays if someone has put other things in it.
func (d *Draft) Add(changes []Change) ([]Conflict, error) {
	cursor := d.Root.Cursor()
	defer cursor.Close()
	r := rebase{Draft: d, cursor: cursor, changes: changes, remaining: changes[:0]}
	if IsPaged(changes) {
		r.remaining = nil // What remains of a page may take more room than its head.
	}
	err := r.look("")
	if err == nil {
		err = r.fixRenames()
	}
	for i := 0; i < len(changes) && err == nil; {
		i, _, err = r.subtree(i, true)
	}
	if err != nil {
		return nil, err
	}
	if len(r.evicted) > 0 {
		slices.SortStableFunc(r.evicted, func(a, b Change) int { return Compare(a.Path, b.Path) })
		r.remaining = append(pageInAround(r.remaining, r.evicted), r.evicted...)
		// A directory that was to be kept is listed twice, and goes after all.
		slices.Reverse(r.remaining)
		slices.SortStableFunc(r.remaining, func(a, b Change) int { return Compare(a.Path, b.Path) })
		r.remaining = slices.CompactFunc(r.remaining, func(a, b Change) bool { return a.Path == b.Path })
	}
	d.append(Prune(r.keepRenames()))
	return r.conflicts, nil
}

func sameSize(a, b *Entry) bool { return a.IsFile() && b.IsFile() && a.Content.Size == b.Content.Size }

type rebase struct {
	*Draft
	cursor    *safefs.Cursor
	changes   []Change
	found     []*Entry // This is what is at each change's path now.
	remaining []Change // This reuses the part of changes that has been dealt with.
	evicted   []Change
	conflicts []Conflict
}

// look finds what is at each path now, and leaves the pages for later. leaf, if
// set, is a path that is not a directory now, and so has nothing below it.
func (r *rebase) look(leaf string) (err error) {
	r.found = make([]*Entry, len(r.changes))
	hashing := NewCapture(nil)
	for i, change := range r.changes {
		if change.Rest != nil || leaf != "" && Below(change.Path, leaf) {
			continue
		}
		if r.found[i], err = r.at(r.cursor, change.Path); err != nil {
			break
		} else if !r.found[i].IsDir() {
			leaf = change.Path
		}
		isRead := func(side *Entry) bool { return sameSize(r.found[i], side) && !side.IsUnread() }
		if (isRead(change.Before) || isRead(change.After)) && !r.Changed(change.Path) {
			hashing.Add(r.cursor, change.Path, r.found[i])
		}
	}
	err = cmp.Or(err, hashing.Wait())
	for i := 0; i < len(r.changes) && err == nil; i++ {
		err = r.bind(i)
	}
	return err
}

// subtree rebases change i and those below it. It returns the index after them,
// and whether anything will be at the path.
func (r *rebase) subtree(i int, parentStays bool) (next int, occupied bool, err error) {
	change, now := r.changes[i], r.found[i]
	step, reason := r.step(change, now)
	if reason != "" {
		if resolution, resolved, err := r.resolve(i); err != nil {
			return 0, false, err
		} else if resolved {
			step, reason = resolution, ""
		} else if change.Resizes() && (now == nil || r.forces(change.Path)) {
			reason = ReasonNeverRead
		}
	}
	remade := change.KeepsDir() && change.Incidental && !now.IsDir() && reason == "" && (r.Force || parentStays && r.forces(change.Path))
	if remade {
		step = Change{Path: change.Path, Before: now, After: change.After}
	}
	if reason == "" && step.After != nil && !parentStays {
		reason = ReasonNoDirectory
	}
	if reason == "" && !r.Resuming && now.IsFile() && step.Before != step.After && step.NeedsContent() && HasWriter(r.cursor, change.Path) {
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
	dir := parent{path: change.Path, isDir: now.IsDir(), stays: step.After.IsDir()}
	if dir.isDir && (!change.KeepsDir() || !dir.stays) {
		dir.vacated = map[string]bool{}
	}
	if next, err = r.entries(i+1, &dir); err != nil {
		return 0, false, err
	}
	if remade && len(r.remaining) == at+1 { // Nothing below the directory remains, so it need not be made again.
		r.remaining = r.remaining[:at]
		return next, now != nil, nil
	} else if remade && now != nil {
		r.Forced = append(r.Forced, change.Path)
	}
	if now.IsDir() && !change.KeepsDir() && r.Surplus != nil {
		evicted, err := r.evictSurplus(&dir)
		if dir.entriesChange = dir.entriesChange || evicted; err != nil {
			return 0, false, err
		}
	}
	if now.IsDir() && !step.After.IsDir() {
		names, err := r.staying(&dir)
		switch {
		case err != nil:
			return 0, false, err
		case len(names) == 0:
		case (step.After != nil || !change.Before.IsDir()) && r.forces(change.Path):
			r.Forced = append(r.Forced, change.Path)
			return next, step.After != nil, r.evict(change.Path, names)
		case step.After != nil:
			r.remaining = r.remaining[:at]
			r.conflicts = append(r.conflicts, Conflict{change.Path, "other files were put in it"})
			return next, true, nil
		default:
			step = Change{Path: change.Path, Before: now, After: now, Incidental: true}
			r.remaining[at] = step
			r.Kept = append(r.Kept, change.Path)
		}
	}
	// A directory that others have worked in has no earlier time to go back to.
	if step.KeepsDir() && step.After.Mtime == now.Mtime && dir.entriesChange && !r.timeIsOurs(change, now) {
		touched := *step.After
		touched.Mtime = Now()
		r.remaining[at].After = &touched
	}
	return next, step.After != nil, nil
}

// step returns what remains of one change, with Before and After the same
// pointer if nothing does, or the reason why it conflicts.
func (r *rebase) step(change Change, now *Entry) (Change, string) {
	before, after := change.Before, change.After
	done := Change{Path: change.Path, Before: now, After: now, Incidental: true}
	pending := Change{Path: change.Path, Before: now, After: after, RenamePair: change.RenamePair, LinkTo: change.LinkTo, Incidental: change.Incidental}
	pending.Overwrite = change.Overwrite && now.IsFile() && now.Shared == nil
	switch {
	case now != nil && now.Torn:
		return done, "is being written"
	case now.IsDir() && after.IsDir():
		return r.dirStep(change, now)
	case change.KeepsDir() && change.Incidental:
		return done, "" // The changes below the directory decide whether there is a conflict.
	case now == nil && after == nil:
		return done, ""
	case now.Equivalent(after) && now.Mtime == after.Mtime:
		// Names of one inode are put in place together, and a file that the set
		// unlinks from its other names is not done while it still has them.
		if change.RenamePair != "" || change.LinkTo != "" {
			return done, ""
		}
		if after.Shared != nil || now.Shared != nil && now.Equivalent(before) && before.Shared != nil {
			return pending, ""
		}
		if now.Equivalent(before) && now.Mtime == before.Mtime && now.Atime != after.Atime {
			return pending, "" // The set changes only the access time.
		}
		return done, ""
	case r.Resuming && (change.InPlace() && now.SameData(after) || pending.Overwrite):
		return pending, ""
	case now.Equivalent(before) && now.Equivalent(after) && now.Mtime != before.Mtime:
		return done, "" // Someone has set the time again, and the later one stays.
	case now.Equivalent(before):
		return pending, ""
	case now.Equivalent(after) && change.RenamePair == "":
		r.Backdated = append(r.Backdated, change.Path)
		return pending, ""
	case change.setsOnlyTimes():
		return done, ""
	case now == nil:
		return done, ReasonDeleted
	case before == nil:
		return done, "was created"
	case now.SameData(before):
		return done, ReasonAdjusted
	default:
		return done, ReasonModified
	}
}

// setsOnlyTimes reports whether a path keeps its content, its attributes and its links.
func (c Change) setsOnlyTimes() bool {
	before, after := c.Before, c.After
	return before != nil && before.Equivalent(after) &&
		(before.Shared == after.Shared || before.Shared != nil && after.Shared != nil && before.Shared.Links == after.Shared.Links)
}

func (r *rebase) timeIsOurs(change Change, now *Entry) bool {
	return change.After.IsDir() && (r.Resuming || change.Before.IsDir() && now.Mtime == change.Before.Mtime)
}

// dirStep merges: the directory stays, and takes what the set changed about it.
func (r *rebase) dirStep(change Change, now *Entry) (Change, string) {
	before, after := change.Before, change.After
	target := *now
	switch {
	case now.SameAttributes(after), before.IsDir() && before.SameAttributes(after):
	case r.Resuming, before.IsDir() && now.SameAttributes(before):
		target = *now.WithAttributesOf(after)
	default:
		return Change{}, ReasonAdjusted
	}
	if r.timeIsOurs(change, now) {
		target.Atime, target.Mtime = after.Atime, after.Mtime
	}
	incidental := now.SameAttributes(&target) && (change.Incidental || now.Mtime == target.Mtime && now.Atime == target.Atime)
	return Change{Path: change.Path, Before: now, After: &target, Incidental: incidental}, ""
}
