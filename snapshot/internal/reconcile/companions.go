package reconcile

import (
	"log/slog"
	"path"
	"path/filepath"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/tree"
)

// SaveCompanions saves the unchanged files that the changed ones depend on, and lists them in the
// changes, whose content must be saved. Without one, a later rollback may be refused, but is never unsound.
func SaveCompanions(blobs *blob.Store, owners tree.Owners, root string, changes []tree.Change) {
	if err := saveCompanions(blobs, owners, root, changes); err != nil && !safefs.IsMissing(err) {
		slog.Warn("save the files that belong with changed ones", "root", root, "error", err)
	}
}

func saveCompanions(blobs *blob.Store, owners tree.Owners, rootPath string, changes []tree.Change) error {
	root, err := safefs.Open(rootPath)
	if err != nil {
		return err
	}
	defer root.Close()
	cursor := root.Cursor()
	defer cursor.Close()
	// Neither search depends on the direction of the changes, or on whether they have been applied.
	v := &tree.Inverse{Draft: &tree.Draft{Root: root, Owners: owners.In(root), Blobs: blobs}, Changes: changes}
	byHost := map[string]tree.Companions{}
	capture := tree.NewCapture(blobs)
	add := func(host, name string) {
		entry, err := v.Draft.At(name)
		relative, _ := filepath.Rel(path.Dir(host), name) // This cannot fail, since both paths are clean and relative to the root.
		if err == nil && (entry == nil || entry.IsFile()) {
			capture.Add(cursor, name, entry)
			byHost[host] = append(byHost[host], tree.Companion{Path: relative, Entry: entry})
		}
	}
	gitrepo.Companions(v, add)
	sqliteunit.Companions(v, add)
	if err := capture.Wait(); err != nil || len(byHost) == 0 {
		return err
	}
	list := func(changes []tree.Change) error {
		for i, change := range changes {
			if companions := byHost[change.Path]; companions != nil {
				changes[i].Companions = new(slices.DeleteFunc(companions, func(c tree.Companion) bool { return c.Entry != nil && (c.Entry.Torn || !c.Entry.Hashed) }))
			}
		}
		return nil
	}
	return tree.Update(changes, list)
}

// Companions returns the companions of the changes in a root, by their absolute paths.
func Companions(root string, changes []tree.Change) map[string]*tree.Entry {
	companions := map[string]*tree.Entry{}
	for change := range tree.Unusual(changes) {
		for _, companion := range change.Companions.All() {
			companions[path.Join(root, path.Dir(change.Path), companion.Path)] = companion.Entry
		}
	}
	return companions
}

// Groups returns the sets of absolute paths that are only sound together, and that the changes touch.
func Groups(root string, changes []tree.Change) [][]string {
	groups := gitrepo.Groups(changes)
	for main := range sqliteunit.Candidates(changes) {
		groups = append(groups, sqliteunit.Files(main))
	}
	for _, group := range groups {
		for i, name := range group {
			group[i] = path.Join(root, name)
		}
	}
	return groups
}

// AddSoundly is Add for changes that may have been overtaken: it takes each database as a whole, and each
// repository's refs one by one. companions is from Companions, and ended is when the changes were made, if they were.
func (d *Draft) AddSoundly(changes []tree.Change, companions map[string]*tree.Entry, ended tree.Time) ([]tree.Conflict, error) {
	v := &tree.Inverse{Draft: d.Draft, Changes: changes, Companions: map[string]*tree.Entry{}, Ended: ended}
	for absolute, entry := range companions {
		if safefs.Within(absolute, d.Path) {
			v.Companions[path.Clean("./"+absolute[len(d.Path):])] = entry
		}
	}
	inDatabases, err := sqliteunit.Reconcile(v)
	if err != nil {
		return nil, err
	}
	setRefs, inRefs, err := gitrepo.Reconcile(v)
	if err != nil {
		return nil, err
	}
	d.sharedIndexes = gitrepo.SharedIndexes(v)
	others, err := d.Add(v.Changes)
	if err == nil {
		err = setRefs()
	}
	return slices.Concat(inDatabases, inRefs, others), err
}

// AddHeld takes in the only change set that the draft will get, unless that would break a database or a repository.
func (d *Draft) AddHeld(changes []tree.Change) ([]tree.Conflict, error) {
	if d.Resuming {
		return d.Add(changes) // The change was sound when it was decided, and is half applied already.
	}
	conflicts, err := d.AddSoundly(changes, Companions(d.Path, changes), tree.Time{})
	if err != nil || len(conflicts) > 0 {
		return conflicts, err
	}
	if _, conflicts, err = gitrepo.Guard(d.Draft, true); err != nil {
		return nil, err
	}
	return conflicts, d.Finish()
}

// IsUnsound reports whether a conflict's reason is that a database or a repository would break.
func IsUnsound(reason string) bool {
	return reason == sqliteunit.ReasonUnsaved || reason == sqliteunit.ReasonUnsettled || gitrepo.IsLasting(reason)
}
