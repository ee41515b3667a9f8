package grants

import (
	"slices"
	"strings"

	"clawrun/internal/api"
)

// nowhere is a workspace that no command has.
const nowhere = "-"

func (s *Store) refusal(grant api.Grant) string {
	if s.Refusal == nil {
		return ""
	}
	return s.Refusal(grant)
}

// Check returns the refusal of the first grant that the ceiling forbids, or nil.
func (s *Store) Check(wanted ...api.Grant) error { return Check(s.refusal, wanted) }

// Check returns an error for the first grant that has a refusal, or nil.
func Check(refusal func(api.Grant) string, wanted []api.Grant) error {
	for _, grant := range wanted {
		if why := refusal(grant); why != "" {
			return api.Fail(api.Denied, "cannot allow %s: %s", strings.TrimSpace(string(grant.Kind)+" "+grant.Value), why)
		}
	}
	return nil
}

// Listed is like All, but also has the grants that the ceiling forbids, which it marks.
func (s *Store) Listed() []api.Grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := slices.DeleteFunc(s.current(), func(grant api.Grant) bool { return hasEnded(grant) || grant.Closed })
	for i, grant := range listed {
		listed[i].Forbidden = s.refusal(grant)
	}
	return listed
}

// All returns every workspace's grants that count, oldest first.
func (s *Store) All() []api.Grant {
	all := s.Listed()
	for i, grant := range all {
		// A forbidden grant opens nothing, but its server stays marked as one in production.
		if grant.Forbidden != "" && grant.Prod {
			all[i].Workspace, all[i].Forbidden = nowhere, ""
		}
	}
	return slices.DeleteFunc(all, func(grant api.Grant) bool { return grant.Forbidden != "" })
}
