package grants

import (
	"slices"

	"clawrun/internal/api"
)

// Opened returns the directories that approvals have made writable for a workspace. Unlike a path that the user allowed, they show nothing hidden.
func (s *Store) Opened(workspace string) (dirs []string) {
	for _, grant := range s.All() {
		if grant.Workspace == workspace && grant.OpenedBy != "" {
			dirs = append(dirs, grant.Value)
		}
	}
	return dirs
}

// Standing is what has become of a grant that an approval made.
type Standing uint8

// A grant is Active while it counts, Closed while a rollback could bring it back, and else Gone.
const (
	Active Standing = iota
	Closed
	Gone
)

// Review asks for the standing of each grant that an approval made, and returns those that it thereby opened or closed.
func (s *Store) Review(standing func(api.Grant) Standing) (changed []api.Grant, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var kept []api.Grant
	all := s.current()
	for _, grant := range all {
		if grant.OpenedBy != "" {
			now := standing(grant)
			if closed := now != Active; closed != grant.Closed {
				grant.Closed = closed
				changed = append(changed, grant)
			}
			if now == Gone {
				continue
			}
		}
		kept = append(kept, grant)
	}
	if slices.Equal(kept, all) {
		return nil, nil
	}
	return changed, s.save(kept)
}
