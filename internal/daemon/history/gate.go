package history

import "clawrun/internal/daemon/proofs"

// Gate returns what checks the proof of an approval.
func (s *Service) Gate() proofs.Gate {
	return proofs.Gate{Store: s.Store, Grants: s.Grants, Planner: s.Commands.Planner}
}
