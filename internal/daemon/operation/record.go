package operation

import (
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/blocked"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// forRecord adds the user's name to an operation, and masks credentials so that they stay out of the journal.
func (s *Service) forRecord(op snapshot.Operation) snapshot.Operation {
	op.User, op.Argv, op.Line, op.Intent, op.Request = s.Planner.User(), maskArguments(op.Argv), secret.Mask(op.Line), secret.Mask(op.Intent), secret.Mask(op.Request)
	return op
}

func maskArguments(argv []string) []string {
	masked := slices.Clone(argv)
	for i, word := range argv {
		masked[i] = secret.Mask(word)
		// A value may be recognisable as a credential only by the option before it.
		if i > 0 && (strings.HasPrefix(argv[i-1], "-") || strings.HasPrefix(word, "-p") || strings.HasSuffix(argv[i-1], "_key")) && masked[i] == word && !strings.ContainsAny(word, " \n") {
			option := strings.Join(slices.Compact([]string{argv[0], masked[min(1, i-1)], masked[i-1]}), " ") + " "
			if value, kept := strings.CutPrefix(secret.Mask(option+word), option); kept {
				masked[i] = value
			}
		}
	}
	return masked
}

// HoldUnrun journals a call that must not start until it is approved, which grants the permit. A repeated call reuses the hold.
func (s *Service) HoldUnrun(op snapshot.Operation, permit api.Grant, reason string) (id string, err error) {
	op = s.forRecord(op)
	op.Permit = blocked.Permit(permit)
	s.holdingUnrun.Lock()
	defer s.holdingUnrun.Unlock()
	if id := s.waitingFor(op); id != "" {
		return id, nil
	}
	if _, err := s.Store.Note(op, snapshot.StateHeld, reason); err != nil {
		return "", fmt.Errorf("it did not run, since %w", report.Unrecorded(err))
	}
	return op.ID, nil
}

// waitingFor returns the ID of the hold whose approval gives the same permit, or "".
func (s *Service) waitingFor(op snapshot.Operation) string {
	for _, waiting := range s.Store.Held() {
		if waiting.Permit == op.Permit && waiting.Workspace == op.Workspace {
			return waiting.ID
		}
	}
	return ""
}
