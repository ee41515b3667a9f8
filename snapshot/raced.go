package snapshot

import (
	"cmp"
	"path"
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

const reasonNoBase = "was changed while the command ran, and the version that the command started from is not in history"

// rewindRaced prepares a held set for a merge. Where someone else changed a path while the command ran, the set
// starts from their version, and would overwrite it. So this puts back the version that both started from.
func (s *Store) rewindRaced(r record, set ChangeSet, isRebuildable func(root, name string) bool) error {
	raced := map[string]*tree.Change{}
	for i := range set.parts {
		p := &set.parts[i]
		needsBase := func(change tree.Change) bool {
			return r.raced(change) && !change.Incidental && !change.Before.Equivalent(change.After) && !isRebuildable(p.root, change.Path)
		}
		p.changes = tree.PageInAny(p.changes, needsBase)
		for i, change := range p.changes {
			if needsBase(change) {
				raced[path.Join(p.root, change.Path)] = &p.changes[i]
			}
		}
	}
	if len(raced) == 0 {
		return nil
	}
	command, _ := s.record(r.Job)
	started := time.Unix(0, cmp.Or(command.Started, r.Started))
	bases, err := s.firstReplaced(raced, started)
	if err != nil {
		return err
	}
	var conflicts []Conflict
	for _, p := range set.parts {
		for _, change := range p.changes {
			absolute := path.Join(p.root, change.Path)
			if raced[absolute] == nil {
				continue
			}
			// A base that is newer than the command was written outside clawrun, over the true one.
			if base := bases[absolute]; base.IsFile() && change.After.IsFile() && change.RenamePair == "" && !writtenAfter(base, started) && base.Content.SavedIn(s.blobs) {
				raced[absolute].Before = base
			} else {
				conflicts = append(conflicts, Conflict{Path: shown(set.workspace, p.root, change.Path), Reason: reasonNoBase})
			}
		}
	}
	return conflictError(conflicts)
}

// raced reports whether someone else changed a path while the command ran. In a hold of an earlier release, only the time shows that.
func (r *record) raced(change tree.Change) bool {
	return change.Raced || change.Before.IsFile() && writtenAfter(change.Before, time.Unix(0, r.Started)) && !writtenAfter(change.Before, time.Unix(0, r.Ended))
}

func writtenAfter(entry *tree.Entry, t time.Time) bool {
	return time.Unix(entry.Mtime.Sec, entry.Mtime.Nsec).After(t)
}

// firstReplaced returns what the first operation to change each of the absolute paths since a time found there.
func (s *Store) firstReplaced(paths map[string]*tree.Change, since time.Time) (map[string]*tree.Entry, error) {
	found := map[string]*tree.Entry{}
	for op := range s.Notable() {
		if op.State != StateCommitted {
			continue
		} else if op.Ended.Before(since) {
			break
		}
		concerned := false
		for absolute := range paths {
			if concerned = safefs.WithinAny(absolute, op.AllRoots()); concerned {
				break
			}
		}
		if !concerned {
			continue
		}
		set, err := s.Changes(op.ID)
		if err != nil {
			return nil, err
		}
		for _, p := range set.parts {
			for change := range tree.All(p.changes) {
				if absolute := path.Join(p.root, change.Path); paths[absolute] != nil {
					found[absolute] = change.Before
				}
			}
		}
	}
	return found, nil
}
