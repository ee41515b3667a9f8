package rollback

import (
	"cmp"
	"slices"

	"clawrun/snapshot"
)

// The functions here choose operations, and return them newest first.

// InOrder returns the operations as they landed, each once.
func InOrder(store *snapshot.Store, ops []snapshot.Operation) (ordered []snapshot.Operation) {
	if len(ops) < 2 {
		return ops
	}
	wanted := map[string]bool{}
	for _, op := range ops {
		wanted[op.ID] = true
	}
	for op := range store.Operations() {
		if wanted[op.ID] {
			if ordered = append(ordered, op); len(ordered) == len(wanted) {
				break
			}
		}
	}
	return ordered
}

// after returns the committed operations that pass and came after the one with this ID, or with "" all that pass.
func after(store *snapshot.Store, id string, wanted func(snapshot.Operation) bool) (ops []snapshot.Operation) {
	for op := range store.Operations() {
		if op.ID == id {
			break
		}
		if op.State == snapshot.StateCommitted && op.Kind != snapshot.KindStep && wanted(op) {
			ops = append(ops, op)
		}
	}
	return ops
}

// After returns the committed operations that came after an operation in its workspace.
func After(store *snapshot.Store, last snapshot.Operation) []snapshot.Operation {
	return after(store, last.ID, func(op snapshot.Operation) bool { return op.Workspace == last.Workspace })
}

// OfRun returns the committed operations of an agent's run.
func OfRun(store *snapshot.Store, run string) []snapshot.Operation {
	return after(store, "", func(op snapshot.Operation) bool { return op.Run == run })
}

// OfJob returns every operation of the command that part belongs to, from its start to its last write.
func OfJob(store *snapshot.Store, part snapshot.Operation) []snapshot.Operation {
	if part.Job == "" && !part.Continued {
		return []snapshot.Operation{part}
	}
	first := cmp.Or(part.Job, part.ID)
	return after(store, "", func(op snapshot.Operation) bool { return op.Job == first || op.ID == first })
}

func changedSomething(op snapshot.Operation) bool {
	return op.State == snapshot.StateCommitted && op.Summary != snapshot.Summary{}
}

func stands(op snapshot.Operation) bool { return changedSomething(op) && op.RevertedBy == "" }

func isOwnCommand(op snapshot.Operation) bool {
	return op.Kind != snapshot.KindRollback && op.Job == ""
}

// LastCommand returns the newest command in a workspace whose changes stand. A job's later writes do not count as commands.
func LastCommand(store *snapshot.Store, workspace string) []snapshot.Operation {
	for op := range store.Notable() {
		if op.Workspace == workspace && stands(op) && isOwnCommand(op) {
			return []snapshot.Operation{op}
		}
	}
	return nil
}

// LastRun returns a workspace's part of the newest run that has a change standing there.
func LastRun(store *snapshot.Store, workspace string) []snapshot.Operation {
	for op := range store.Notable() {
		if op.Workspace == workspace && stands(op) && op.Kind != snapshot.KindRollback && op.Run != "" {
			return slices.DeleteFunc(OfRun(store, op.Run), func(other snapshot.Operation) bool { return other.Workspace != workspace })
		}
	}
	return nil
}

// LastUndo returns the newest standing rollback of commands in a workspace, unless a command has changed something there since.
func LastUndo(store *snapshot.Store, workspace string) []snapshot.Operation {
	return LastUndoAmong(store, workspace, func(snapshot.Operation) bool { return true })
}

// LastUndoAmong is LastUndo, and sees only the commands and rollbacks that count.
func LastUndoAmong(store *snapshot.Store, workspace string, counts func(snapshot.Operation) bool) []snapshot.Operation {
	for op := range store.Notable() {
		switch {
		case op.Workspace == workspace && changedSomething(op) && isOwnCommand(op) && counts(op):
			return nil
		case (op.Workspace == workspace || slices.Contains(op.Roots, workspace)) && stands(op) && isUndo(store, op) && counts(op):
			return []snapshot.Operation{op}
		}
	}
	return nil
}

// isUndo reports whether an operation took a command's changes away, rather than only bringing some back.
func isUndo(store *snapshot.Store, op snapshot.Operation) bool {
	return slices.ContainsFunc(op.Reverts, func(id string) bool {
		target, err := store.Find(id)
		return err != nil || !isUndo(store, target)
	})
}

// toUndo leaves out of the chosen operations those that there is no need to take back.
func toUndo(chosen []snapshot.Operation) (stack []snapshot.Operation) {
	isChosen := map[string]bool{}
	for _, op := range chosen {
		isChosen[op.ID] = true
	}
	for _, op := range slices.Backward(chosen) {
		if op.State != snapshot.StateCommitted || !op.Wrote || op.RevertedBy != "" && !isChosen[op.RevertedBy] {
			continue
		}
		// A rollback of just what came before it cancels out with that, whatever has been done to those paths since.
		rest := len(stack) - len(op.Reverts)
		if rest >= 0 && rest < len(stack) && !op.Partial &&
			!slices.ContainsFunc(stack[rest:], func(earlier snapshot.Operation) bool { return !slices.Contains(op.Reverts, earlier.ID) }) {
			stack = stack[:rest]
		} else {
			stack = append(stack, op)
		}
	}
	slices.Reverse(stack)
	return stack
}
