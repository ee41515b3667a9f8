package tree

import "path"

// ReasonNeverSaved is the conflict of a file that was moved and is gone.
const ReasonNeverSaved = "was deleted, and since it had only been moved, its content is not in history"

// hash fills in the content of the real file at change i.
func (r *rebase) hash(i int) error {
	if r.Changed(r.changes[i].Path) {
		return nil
	}
	hashing := NewCapture(nil)
	hashing.Add(r.cursor, r.changes[i].Path, r.found[i])
	return hashing.Wait()
}

// resolve returns what remains of change i, which conflicts, if the draft allows a way past that.
func (r *rebase) resolve(i int) (step Change, resolved bool, err error) {
	change, now := r.changes[i], r.found[i]
	if r.Resolve == nil && !r.forces(change.Path) {
		return step, false, nil
	}
	// A later edit that is neither merged nor overwritten need not be read.
	if unread := change.Before.IsUnread() || change.After.IsUnread(); !unread || !change.Resizes() && (r.Follow || r.forces(change.Path)) {
		if err := r.hash(i); err != nil || now != nil && now.Torn {
			return step, false, err
		}
	}
	step = Change{Path: change.Path, Before: now}
	if r.Resolve != nil && change.RenamePair == "" {
		if step.After, resolved, err = r.Resolve(change, now); resolved || err != nil {
			step.Incidental = step.After == now || change.Incidental
			return step, resolved, err
		}
	}
	switch {
	case !r.forces(change.Path), change.RenamePair != "", now != nil && now.Foreign && (!now.IsDir() || !change.After.IsDir()):
		return step, false, nil
	case change.Resizes():
		if step.After, err = r.forceResize(i); step.After == nil {
			return step, false, err
		}
	case now.IsDir() && change.After.IsDir(), now.IsFile() && change.InPlace() && !change.KeepsDir() && !now.SameData(change.After):
		step.After = now.WithAttributesOf(change.After) // Only the attributes are restored, since the change did not touch the rest.
	case change.InPlace() && !change.KeepsDir() && !now.IsFile():
		step.After = now
		return step, true, nil
	default:
		step.After = change.After
	}
	r.Forced = append(r.Forced, change.Path)
	return step, true, nil
}

// evict removes what others have put in a directory that has to go.
func (r *rebase) evict(dir string, names []string) (err error) {
	for i := 0; i < len(names) && err == nil; i++ {
		err = r.remove(path.Join(dir, names[i]))
	}
	return err
}

// evictSurplus removes the surplus among the entries of a directory that the set does not list, and marks them vacated.
func (r *rebase) evictSurplus(dir *parent) (evicted bool, err error) {
	names, err := r.staying(dir)
	for i := 0; i < len(names) && err == nil; i++ {
		if _, listed := dir.vacated[names[i]]; listed {
			continue
		}
		if child := path.Join(dir.path, names[i]); r.Surplus(child) {
			r.Forced, dir.vacated[names[i]], evicted = append(r.Forced, child), true, true
			err = r.remove(child)
		}
	}
	return evicted, err
}

func (r *rebase) remove(name string) error {
	entry, err := r.at(r.cursor, name)
	if entry != nil && entry.Foreign {
		r.conflicts = append(r.conflicts, Conflict{name, ReasonForeign})
	} else if entry != nil {
		if r.evicted = append(r.evicted, Change{Path: name, Before: entry}); entry.IsDir() {
			var names []string
			if names, err = r.Names(name); err == nil {
				err = r.evict(name, names)
			}
		}
	}
	return err
}

// fixRenames handles the moves whose file has changed since, or whose other name is taken.
func (r *rebase) fixRenames() error {
	for i := 0; i < len(r.changes) && (r.Follow || r.Force || r.Expendable != nil); i++ {
		going := &r.changes[i]
		if going.RenamePair == "" || going.After != nil {
			continue
		}
		j, paired := search(r.changes, going.RenamePair)
		if !paired {
			continue
		}
		coming, now, there := &r.changes[j], r.found[i], r.found[j]
		if !r.Follow && !r.Force && (there == nil && now.Equivalent(going.Before) || !r.forces(going.Path)) {
			continue
		}
		if err := r.hash(i); err != nil {
			return err
		}
		switch isLeaf := now != nil && !now.IsDir() && !now.Torn; {
		case there == nil && now.Equivalent(going.Before), now == nil && there.Equivalent(coming.After):
		case r.Follow && there == nil && isLeaf:
			going.Before, coming.After = now, new(*now)
		case !r.forces(going.Path):
		case now.SameData(going.Before) || coming.After.Content.IntactIn(r.Blobs):
			going.RenamePair, coming.RenamePair = "", ""
		case isLeaf:
			// The later edit goes along, so the file does not count as overwritten.
			going.RenamePair, coming.RenamePair, going.Before, coming.After = "", "", now, new(*now)
			r.Unsaved = append(r.Unsaved, coming.Path)
		default:
			r.conflicts = append(r.conflicts, Conflict{going.Path, ReasonNeverSaved})
		}
	}
	return nil
}
