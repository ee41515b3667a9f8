package snapshot

import (
	"log/slog"
	"path"
	"path/filepath"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/tree"
)

// saveCompanions saves the unchanged files that changed ones are only sound with, and lists them in the
// changes, whose content must be saved. Without one, a later rollback may be refused, but is never unsound.
func (s *Store) saveCompanions(parts []part) {
	for _, p := range parts {
		if err := s.saveCompanionsOf(p); err != nil && !safefs.IsMissing(err) {
			slog.Warn("save the files that belong with changed ones", "root", p.root, "error", err)
		}
	}
}

func (s *Store) saveCompanionsOf(p part) error {
	root, err := safefs.Open(p.root)
	if err != nil {
		return err
	}
	defer root.Close()
	cursor := root.Cursor()
	defer cursor.Close()
	// Neither search minds which way round the changes are, nor whether the root has them yet.
	v := &tree.Inverse{Draft: &tree.Draft{Root: root, Owners: s.owners.In(root), Blobs: s.blobs}, Changes: p.changes}
	byHost := map[string]tree.Companions{}
	capture := tree.NewCapture(s.sparing)
	add := func(host, name string) {
		entry, err := v.Draft.At(name)
		relative, _ := filepath.Rel(path.Dir(host), name) // both are clean, and relative to the root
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
	for i, change := range p.changes {
		if companions := byHost[change.Path]; companions != nil {
			p.changes[i].Companions = new(slices.DeleteFunc(companions, func(c tree.Companion) bool { return c.Entry != nil && (c.Entry.Torn || !c.Entry.Hashed) }))
		}
	}
	return nil
}

// companionsOf returns those of a part by their absolute paths.
func companionsOf(p part) map[string]*tree.Entry {
	companions := map[string]*tree.Entry{}
	for _, change := range p.changes {
		for _, companion := range change.Companions.All() {
			companions[path.Join(p.root, path.Dir(change.Path), companion.Path)] = companion.Entry
		}
	}
	return companions
}

// groupsOf returns the sets of absolute paths that are only sound together, and that a part changes.
func groupsOf(p part) [][]string {
	groups := gitrepo.Groups(p.changes)
	for _, main := range sqliteunit.Candidates(p.changes) {
		groups = append(groups, sqliteunit.Files(main))
	}
	for _, group := range groups {
		for i, name := range group {
			group[i] = path.Join(p.root, name)
		}
	}
	return groups
}

// addSoundly is Add for changes that may have been overtaken: it takes each database as a whole, and each
// repository's refs one by one. companions is from companionsOf, and ended is when the changes were made, if they were.
func (d *rootDraft) addSoundly(changes []tree.Change, companions map[string]*tree.Entry, ended tree.Time) ([]tree.Conflict, error) {
	v := &tree.Inverse{Draft: d.Draft, Changes: changes, Companions: map[string]*tree.Entry{}, Ended: ended}
	for absolute, entry := range companions {
		if safefs.Within(absolute, d.root) {
			v.Companions[path.Clean("./"+absolute[len(d.root):])] = entry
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

// addHeld takes in the only part that the draft will get, unless that would break a database or a repository.
func (d *rootDraft) addHeld(p part) ([]tree.Conflict, error) {
	if d.Resuming {
		return d.Add(p.changes) // it was sound when it was decided, and half of it is there
	}
	conflicts, err := d.addSoundly(p.changes, companionsOf(p), tree.Time{})
	if err != nil || len(conflicts) > 0 {
		return conflicts, err
	}
	if _, conflicts, err = gitrepo.Guard(d.Draft, true); err != nil {
		return nil, err
	}
	return conflicts, d.Finish()
}

// isUnsound reports whether a conflict's reason is that a database or a repository would break.
func isUnsound(reason string) bool {
	return reason == sqliteunit.ReasonUnsaved || reason == sqliteunit.ReasonUnsettled || gitrepo.IsLasting(reason)
}
