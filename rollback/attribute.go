package rollback

import (
	"path"
	"slices"

	"clawrun/snapshot"
)

// attribute names, for each conflict, the latest operation that changed the path
// after the target whose rollback it is in the way of, and that still stands.
func attribute(store *snapshot.Store, workspace string, targets []string, found []snapshot.Conflict) (conflicts []Conflict) {
	seen := map[string]bool{}
	for _, conflict := range found {
		if !seen[conflict.Path] {
			conflicts, seen[conflict.Path] = append(conflicts, Conflict{Conflict: conflict}), true
		}
	}
	unexplained := map[string]*Conflict{}
	for i, conflict := range conflicts {
		if conflict.Operation != "" {
			unexplained[snapshot.Operation{Workspace: workspace}.Absolute(conflict.Path)] = &conflicts[i]
		}
	}
	var later []snapshot.Operation
	isLater := map[string]bool{}
	for op := range store.Notable() {
		if isLater[op.ID] = true; op.ID == targets[len(targets)-1] {
			break
		}
		later = append(later, op)
	}
	for _, op := range later {
		concerned := false
		for absolute, conflict := range unexplained {
			if conflict.Operation == op.ID {
				delete(unexplained, absolute)
			} else if concerned = concerned || op.MayTouch(absolute); concerned && !slices.Contains(targets, op.ID) {
				break
			}
		}
		// An operation and its rollback, both after the target, cancel out.
		cancelled := len(op.Reverts) > 0 && !op.Partial && !slices.ContainsFunc(op.Reverts, func(id string) bool { return !isLater[id] })
		if concerned && stands(op) && !cancelled && !slices.Contains(targets, op.ID) {
			explain(store, op, unexplained)
		}
	}
	return conflicts
}

// explain credits op with the conflicts at its paths, and at the directories above them.
func explain(store *snapshot.Store, op snapshot.Operation, unexplained map[string]*Conflict) {
	changes, _ := store.Changes(op.ID) // the conflicts stand, with or without a name
	for effect := range changes.Effects() {
		for _, name := range []string{effect.Path, effect.From} {
			for absolute := op.Absolute(name); name != "" && absolute != "/" && absolute != op.Workspace; absolute = path.Dir(absolute) {
				if conflict := unexplained[absolute]; conflict != nil {
					conflict.By = op.ID
					delete(unexplained, absolute)
				}
			}
		}
	}
}
