package snapshot

import (
	"errors"
	"path"
	"slices"

	"clawrun/snapshot/internal/tree"
)

// cutOthers cuts the other live commands that have noted one of the absolute paths.
func (r *Recording) cutOthers(paths []string) {
	for _, other := range r.store.recordings {
		if other != r && slices.ContainsFunc(paths, other.concerns) {
			_, _ = other.cut(nil, nil, false) // it keeps its notes, and tries again
		}
	}
}

// follow returns the absolute paths to which others have moved the command's open files.
func (r *Recording) follow() (moved []string, err error) {
	for _, t := range r.trees {
		names, failure := t.Follow()
		for _, name := range names {
			moved = append(moved, path.Join(t.path, name))
		}
		err = errors.Join(err, failure)
	}
	return moved, err
}

func (r *Recording) concerns(absolute string) bool {
	t, name := r.find(absolute)
	return t.Tree != nil && t.Precedes(name)
}

// pauseRecordings cuts the live commands that have noted one of the paths, and
// keeps all of them from changing anything until resume is told what has landed.
func (s *Store) pauseRecordings(parts []part) (resume func(landed []part)) {
	s.live.Lock()
	near := false
	for _, r := range s.recordings {
		near = near || slices.ContainsFunc(parts, func(p part) bool {
			return slices.ContainsFunc(r.trees, func(t recordedTree) bool { return overlap(t.path, p.root) })
		})
		if slices.ContainsFunc(parts, func(p part) bool {
			return slices.ContainsFunc(p.changes, func(change tree.Change) bool { return !change.KeepsDir() && r.concerns(path.Join(p.root, change.Path)) })
		}) {
			_, _ = r.cut(nil, nil, false) // it keeps its notes, and tries again
		}
	}
	if !near {
		s.live.Unlock()
		return func([]part) {}
	}
	return func(landed []part) {
		defer s.live.Unlock()
		s.rebaseRecordings(landed, nil)
	}
}

func (r *Recording) concerned(parts []part) (changes []tree.Change) {
	for _, p := range parts {
		for _, change := range p.changes {
			if change.Path = path.Join(p.root, change.Path); !change.KeepsDir() {
				if t, name := r.find(change.Path); t.Tree != nil && t.Noted(name) {
					changes = append(changes, change)
				}
			}
		}
	}
	return changes
}

// rebaseRecordings keeps the other live commands from taking these changes for their own.
func (s *Store) rebaseRecordings(parts []part, except *Recording) {
	for _, r := range s.recordings {
		if r == except {
			continue
		}
		_, _ = r.follow() // its next cut tries again
		for _, change := range r.concerned(parts) {
			t, name := r.find(change.Path)
			_ = t.Rebase(name, change.After) // at worst, its next segment repeats the change
		}
	}
}
