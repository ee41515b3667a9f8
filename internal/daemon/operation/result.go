package operation

import (
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/daemon/report"
	"clawrun/snapshot"
)

// noteHold remembers an operation that waits because of the command, for its result.
func (n *notices) noteHold(id string) {
	const most = 100
	n.mu.Lock()
	defer n.mu.Unlock()
	if id != "" && len(n.holds) < most && !slices.Contains(n.holds, id) {
		n.holds = append(n.holds, id)
	}
}

func (n *notices) notedHolds() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.holds)
}

// result describes a command for a client that asked. exitCode is nil if it never started, and holds are those that did not fail it.
func (s *Service) result(request *api.Run, exitCode *int, holds []string, err error) *api.Result {
	if !request.WantsResult {
		return nil
	}
	result := &api.Result{ExitCode: exitCode}
	if op, err := s.Store.Find(request.ID); err == nil {
		result.Operation = new(report.Operation(op))
	}
	if err != nil && api.AsFailure(err).Hold != "" {
		cause := api.AsFailure(err).Hold
		holds = slices.Insert(slices.DeleteFunc(holds, func(id string) bool { return id == cause }), 0, cause)
	}
	for _, id := range holds {
		// A part that was about to be held is missing if the whole command was held instead.
		if op, err := s.Store.Find(id); err == nil && (op.State == snapshot.StateHeld || op.Answer != nil) {
			result.Holds = append(result.Holds, api.Hold{ID: id, Reason: op.Reason, Rerun: op.Permit != "" && op.Sudo == nil})
		}
	}
	return result
}
