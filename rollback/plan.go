// Package rollback works out how to take an operation back, and what stands in
// the way. It writes nothing: the snapshot package applies the plan.
package rollback

import (
	"errors"
	"fmt"

	"clawrun/snapshot"
)

// ErrNotApplied means that an operation's changes never reached its workspace.
var ErrNotApplied = errors.New("its changes are not in the workspace")

// Plan is how to take one operation back.
type Plan struct {
	// Target is the operation. If its RevertedBy is set, there is nothing to do.
	Target snapshot.Operation
	// Changes starts from the workspace as it is now.
	Changes snapshot.ChangeSet
	// Kept lists directories that the operation made, and that stay because of
	// what was put in them later.
	Kept []string
}

// Conflict is a path that has changed since the operation.
type Conflict struct {
	snapshot.Conflict
	// By is the latest operation that changed the path, or "" if none did.
	By string
}

// ConflictError means that the rollback would overwrite later changes.
type ConflictError struct{ Conflicts []Conflict }

func (e *ConflictError) Error() string {
	return fmt.Sprintf("later changes conflict in %d paths, %q among them", len(e.Conflicts), e.Conflicts[0].Path)
}

// New plans the rollback of the operation with this full ID, in its locked workspace.
func New(store *snapshot.Store, workspace *snapshot.Workspace, id string) (Plan, error) {
	target, err := store.Find(id)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Target: target}
	if target.State != snapshot.StateCommitted {
		return plan, ErrNotApplied
	}
	if target.RevertedBy != "" {
		return plan, nil
	}
	made, err := store.Changes(id)
	if err != nil {
		return plan, err
	}
	plan.Changes, plan.Kept, err = workspace.Rebase(made.Inverse())
	if conflict, is := errors.AsType[*snapshot.ConflictError](err); is {
		err = &ConflictError{attribute(store, target, conflict.Conflicts)}
	}
	return plan, err
}
