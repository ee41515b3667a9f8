package snapshot

import (
	"errors"
	"path"
	"slices"

	"clawrun/snapshot/internal/tree"
	"clawrun/snapshot/internal/turns"
)

// checkpointOthers makes a checkpoint of the other live commands that have noted one of the absolute paths.
func (r *Recording) checkpointOthers(paths []string) {
	for _, other := range r.member.Near {
		if other != r && slices.ContainsFunc(paths, other.concerns) {
			other.checkpointForOthers()
		}
	}
}

// checkpointForOthers only warns of a failure, since the recording keeps its notes and tries again.
func (r *Recording) checkpointForOthers() {
	_, err := r.checkpoint(nil, nil, false)
	warn("record a live command's changes", r.job.first.ID, err)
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

// pauseRecordings keeps the live commands near the parts from changing anything until the turn ends.
func (s *Store) pauseRecordings(parts []part) *turns.Turn[*Recording] {
	var roots []string
	for _, p := range parts {
		roots = append(roots, p.root)
	}
	return s.turns.Take(roots, nil)
}

// checkpointConcerned makes a checkpoint of the live commands that have noted one of the parts' paths.
func checkpointConcerned(near []*Recording, parts []part) {
	for _, r := range near {
		if slices.ContainsFunc(parts, func(p part) bool {
			return tree.Any(p.changes, func(change tree.Change) bool { return !change.KeepsDir() && r.concerns(path.Join(p.root, change.Path)) })
		}) {
			r.checkpointForOthers()
		}
	}
}

func (r *Recording) concerned(parts []part) (changes []tree.Change) {
	for _, p := range parts {
		for change := range tree.All(p.changes) {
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
func rebaseRecordings(near []*Recording, parts []part, except *Recording) {
	for _, r := range near {
		if r == except {
			continue
		}
		_, _ = r.follow() // The recording's next checkpoint tries again.
		for _, change := range r.concerned(parts) {
			t, name := r.find(change.Path)
			_ = t.Rebase(name, change.After) // At worst, the recording's next segment repeats the change.
		}
	}
}
