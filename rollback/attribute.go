package rollback

import (
	"slices"

	"clawrun/snapshot"
)

// attribute names, for each conflict, the latest operation after target that
// changed the path and still stands.
func attribute(store *snapshot.Store, target snapshot.Operation, found []snapshot.Conflict) []Conflict {
	conflicts := make([]Conflict, len(found))
	unexplained := map[string]*Conflict{}
	for i, conflict := range found {
		conflicts[i].Conflict = conflict
		unexplained[target.Absolute(conflict.Path)] = &conflicts[i]
	}
	roots := target.AllRoots()
	var later []snapshot.Operation
	isLater := map[string]bool{}
	for op := range store.Operations() {
		if op.ID == target.ID {
			break
		}
		later, isLater[op.ID] = append(later, op), true
	}
	for _, op := range later {
		// An operation and its rollback, both after the target, cancel out.
		cancelled := op.RevertedBy != "" || len(op.Reverts) > 0 && isLater[op.Reverts[0]]
		if len(unexplained) == 0 || !slices.ContainsFunc(roots, op.MayTouch) || cancelled || op.State != snapshot.StateCommitted {
			continue
		}
		changes, err := store.Changes(op.ID)
		if err != nil {
			continue // the conflict stands, with or without a name
		}
		for _, effect := range changes.Effects() {
			for _, path := range []string{effect.Path, effect.From} {
				if absolute := op.Absolute(path); path != "" && unexplained[absolute] != nil {
					unexplained[absolute].By = op.ID
					delete(unexplained, absolute)
				}
			}
		}
	}
	return conflicts
}
