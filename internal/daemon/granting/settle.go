package granting

import (
	"errors"
	"fmt"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/policy/blocked"
	"clawrun/snapshot"
)

// settle ends the wait of each blocked domain or port that the grants allow. It returns a line for each that stays held.
func (s *Service) settle(grants []api.Grant) (notes []string) {
	for _, op := range s.Store.Held() {
		at := slices.IndexFunc(grants, func(grant api.Grant) bool { return blocked.Settles(grant, op) })
		if at < 0 {
			continue
		}
		op.Verdict.Decision, op.Verdict.Because = string(api.DecidedAllow), fmt.Sprintf("the user granted %s %s", grants[at].Kind, grants[at].Value)
		_, err := s.Store.Answered(op.ID, snapshot.Answer{Approved: true, Route: string(api.ByCommand)}, op.Verdict.Because)
		if err == nil {
			_, err = s.Store.Amend(op.ID, op.Verdict)
		}
		if err != nil && !errors.Is(err, snapshot.ErrNotHeld) {
			notes = append(notes, fmt.Sprintf("the grant is made, but %[1]s may still wait for it (%[2]v); `clawrun approve %[1]s` settles that", op.ID, err))
		}
	}
	return notes
}
