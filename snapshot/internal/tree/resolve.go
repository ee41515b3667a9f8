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
	if r.Resolve == nil && !r.Force {
		return step, false, nil
	}
	if err := r.hash(i); err != nil || now != nil && now.Torn {
		return step, false, err
	}
	step = Change{Path: change.Path, Before: now}
	if r.Resolve != nil && change.RenamePair == "" {
		if step.After, resolved, err = r.Resolve(change, now); resolved || err != nil {
			step.Incidental = step.After == now || change.Incidental
			return step, resolved, err
		}
	}
	switch {
	case !r.Force, change.RenamePair != "", now != nil && now.Foreign && (!now.IsDir() || !change.After.IsDir()):
		return step, false, nil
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
func (r *rebase) evict(dir string, vacated map[string]bool) error {
	names, err := r.Names(dir)
	for i := 0; i < len(names) && err == nil; i++ {
		if vacated[names[i]] {
			continue
		}
		child := Change{Path: path.Join(dir, names[i])}
		if child.Before, err = r.at(r.cursor, child.Path); child.Before != nil && child.Before.Foreign {
			r.conflicts = append(r.conflicts, Conflict{child.Path, ReasonForeign})
		} else if child.Before != nil {
			if r.evicted = append(r.evicted, child); child.Before.IsDir() {
				err = r.evict(child.Path, nil)
			}
		}
	}
	return err
}

// fixRenames handles the moves whose file has changed since, or whose other name is taken.
func (r *rebase) fixRenames() error {
	for i := 0; i < len(r.changes) && (r.Follow || r.Force); i++ {
		going := &r.changes[i]
		if going.RenamePair == "" || going.After != nil {
			continue
		}
		j, paired := search(r.changes, going.RenamePair)
		if !paired {
			continue
		}
		coming, now, there := &r.changes[j], r.found[i], r.found[j]
		if err := r.hash(i); err != nil {
			return err
		}
		switch isLeaf := now != nil && !now.IsDir() && !now.Torn; {
		case there == nil && now.Equivalent(going.Before), now == nil && there.Equivalent(coming.After):
		case r.Follow && there == nil && isLeaf:
			going.Before, coming.After = now, new(*now)
		case !r.Force:
		case now.SameData(going.Before) || coming.After.Content.IntactIn(r.Blobs):
			going.RenamePair, coming.RenamePair = "", ""
		case isLeaf:
			going.RenamePair, coming.RenamePair, coming.After = "", "", new(*now)
			r.Unsaved = append(r.Unsaved, coming.Path)
		default:
			r.conflicts = append(r.conflicts, Conflict{going.Path, ReasonNeverSaved})
		}
	}
	return nil
}
