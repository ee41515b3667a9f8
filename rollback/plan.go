package rollback

import (
	"errors"
	"fmt"

	"clawrun/snapshot"
)

// Plan is how to take some operations back.
type Plan struct {
	snapshot.Undoing
	// Reverts has the IDs of the chosen operations that still need taking back, newest first.
	Reverts []string
}

// Conflict is a path that has changed since an operation.
type Conflict struct {
	snapshot.Conflict
	// By is the latest operation that changed the path, or "" if none did.
	By string
}

// ConflictError means that the rollback would overwrite later changes, or break a repository.
type ConflictError struct{ Conflicts []Conflict }

func (e *ConflictError) Error() string {
	return fmt.Sprintf("later changes conflict in %d paths, %q among them", len(e.Conflicts), e.Conflicts[0].Path)
}

// New plans the rollback of the chosen operations, newest first, whose roots are locked.
func New(store *snapshot.Store, workspace *snapshot.Workspace, chosen []snapshot.Operation, options snapshot.UndoOptions) (plan Plan, err error) {
	for _, op := range toUndo(chosen) {
		plan.Reverts = append(plan.Reverts, op.ID)
	}
	plan.Undoing, err = workspace.Undo(plan.Reverts, options)
	if conflict, is := errors.AsType[*snapshot.ConflictError](err); is {
		err = &ConflictError{attribute(store, workspace.Path(), plan.Reverts, conflict.Conflicts)}
	}
	return plan, err
}
