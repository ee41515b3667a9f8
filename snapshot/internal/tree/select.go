package tree

import (
	"path"
	"slices"
)

// standing returns the change of a directory that is only passed through, and gets a new time if its entries change.
func standing(name string, dir *Entry) Change {
	timeless := *dir
	timeless.Mtime = Time{Nsec: -1}
	return Change{Path: name, Before: &timeless, After: dir, Incidental: true}
}

// Select returns the changes at the wanted paths, with the other half of each move
// and the directories that they need, but never one at a barred path. It reuses the slice.
func Select(changes []Change, wanted, barred func(path string) bool) []Change {
	changes = PageIn(changes, func(paged []Change) bool {
		head := paged[0].Path
		return slices.ContainsFunc(paged, func(c Change) bool { return wanted(c.Path) != wanted(head) || barred(c.Path) != barred(head) })
	})
	chosen := make([]bool, len(changes))
	for i, change := range changes {
		chosen[i] = wanted(change.Path) || change.RenamePair != "" && wanted(change.RenamePair)
	}
	for to, from := range WholeMoves(changes) {
		if !wanted(changes[to].Path) && !wanted(changes[from].Path) {
			continue
		}
		for i := range Subtree(changes, to) - to {
			chosen[to+i], chosen[from+i] = true, true
		}
	}
	kept := len(changes)
	for i := len(changes) - 1; i >= 0; i-- {
		change := changes[i]
		switch holdsChosen := kept < len(changes) && Below(changes[kept].Path, change.Path); {
		case chosen[i] && !barred(change.Path) && (change.RenamePair == "" || !barred(change.RenamePair)):
		case !holdsChosen:
			continue
		case change.Before.IsDir() && change.After != nil:
			change = standing(change.Path, change.Before)
		}
		kept--
		changes[kept] = change
	}
	return changes[kept:]
}

// Nest turns the changes in the directory dir of the draft into changes in its root.
func (d *Draft) Nest(changes []Change, dir string) ([]Change, error) {
	for i, change := range changes {
		if changes[i].Path = path.Join(dir, change.Path); change.RenamePair != "" {
			changes[i].RenamePair = path.Join(dir, change.RenamePair)
		}
		if change.LinkTo != "" {
			changes[i].LinkTo = path.Join(dir, change.LinkTo)
		}
	}
	for dir != Root {
		dir = path.Dir(dir)
		entry, err := d.At(dir)
		if err != nil {
			return nil, err
		}
		if !entry.IsDir() {
			entry = changes[0].After
		}
		changes = append([]Change{standing(dir, entry)}, changes...)
	}
	return changes, nil
}
