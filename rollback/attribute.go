package rollback

import (
	"maps"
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
	unexplained := map[string][]*Conflict{}
	for i, conflict := range conflicts {
		if absolute := (snapshot.Operation{Workspace: workspace}).Absolute(conflict.Changed()); conflict.Operation != "" {
			unexplained[absolute] = append(unexplained[absolute], &conflicts[i])
		}
	}
	var later []snapshot.Operation
	isLater := map[string]bool{}
	for op := range store.Operations() {
		if len(unexplained) == 0 || op.ID == targets[len(targets)-1] {
			break
		}
		later, isLater[op.ID] = append(later, op), true
	}
	roots := slices.Collect(maps.Keys(unexplained))
	if len(roots) > 16 {
		roots = []string{"/"}
	}
	for _, op := range later {
		if slices.Contains(targets, op.ID) {
			maps.DeleteFunc(unexplained, func(_ string, at []*Conflict) bool { return at[0].Operation == op.ID })
			continue
		}
		// An operation and its rollback, both after the target, cancel out.
		cancelled := len(op.Reverts) > 0 && !op.Partial && !slices.ContainsFunc(op.Reverts, func(id string) bool { return !isLater[id] })
		if len(unexplained) > 0 && stands(op) && !cancelled && slices.ContainsFunc(roots, op.MayTouch) {
			explain(store, op, unexplained)
		}
	}
	return conflicts
}

// explain credits op with the conflicts at its paths, and at the directories above them.
func explain(store *snapshot.Store, op snapshot.Operation, unexplained map[string][]*Conflict) {
	changes, _ := store.Changes(op.ID) // If the changes cannot be read, the conflicts just name no operation.
	for _, summary := range op.Databases {
		for _, effect := range summary.Effects {
			at := op.Absolute(effect.Name)
			unexplained[at] = slices.DeleteFunc(unexplained[at], func(conflict *Conflict) bool {
				if conflict.Database == summary.URL {
					conflict.By = op.ID
				}
				return conflict.By != ""
			})
			if len(unexplained[at]) == 0 {
				delete(unexplained, at)
			}
		}
	}
	for effect := range changes.Effects() {
		for _, name := range []string{effect.Path, effect.From} {
			for absolute := op.Absolute(name); name != "" && absolute != "/" && absolute != op.Workspace; absolute = path.Dir(absolute) {
				for _, conflict := range unexplained[absolute] {
					conflict.By = op.ID
				}
				delete(unexplained, absolute)
			}
		}
	}
}
