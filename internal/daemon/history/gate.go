package history

import (
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/daemon/proofs"
	"clawrun/snapshot"
)

// Gate returns what checks the proof of an approval.
func (s *Service) Gate() proofs.Gate {
	return proofs.Gate{Store: s.Store, Grants: s.Grants, Planner: s.Commands.Planner}
}

// checkHolds keeps a rollback from doing the work of an approval. A live command's held change was taken back by a rollback, and undoing that would apply it.
func (r *reversal) checkHolds() error {
	for _, op := range r.ops {
		if op.Kind != snapshot.KindRollback || len(op.Reverts) > 0 || !slices.Contains(r.plan.Reverts, op.ID) {
			continue
		}
		for held := range r.Store.Operations() {
			unapproved := held.SplitFrom != "" && held.State != snapshot.StateCommitted && strings.Contains(op.Intent, held.ID)
			if unapproved && !slices.Contains(r.plan.Reverts, held.SplitFrom) && (r.inside != nil || held.ProofRule != snapshot.ProofRule{}) {
				return api.Fail(api.Denied, "rolling back %[1]s would apply %[2]s, which the user has not approved, and nothing was touched; "+
					"while it is held, they can run `clawrun approve %[2]s`", op.ID, held.ID)
			}
		}
	}
	return nil
}
