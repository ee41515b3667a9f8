package operation

import (
	"errors"
	"fmt"

	"clawrun/internal/wire"
	"clawrun/rollback"
	"clawrun/snapshot"
)

// Rollback takes one operation back, wholly or not at all.
func (s *Service) Rollback(request *wire.Rollback) (wire.Reply, error) {
	target, err := s.find(request.Ref)
	if err != nil {
		return wire.Reply{}, err
	}
	result := &wire.RolledBack{Result: wire.RollbackNothingToDo, Reverts: []string{target.ID}, Changes: []wire.Change{}}
	reply := wire.Reply{RolledBack: result}
	if len(target.AllRoots()) == 0 || target.State == snapshot.StateDiscarded {
		return reply, nil
	}
	workspace, err := s.Store.Lock(target.Workspace, target.Roots...)
	if err != nil {
		return wire.Reply{}, cannotChange("roll back", target, err)
	}
	defer workspace.Unlock()

	plan, err := rollback.New(s.Store, workspace, target.ID)
	if err != nil {
		return wire.Reply{}, cannotRollBack(plan.Target, err)
	}
	result.Summary, result.Changes = wire.Summary(plan.Changes.Summary()), changeViews(plan.Changes)
	reply.Notes = append(keptNotes(plan), s.jobNotes(target)...)
	switch {
	case plan.Target.RevertedBy != "":
		result.Result, result.ID = wire.RollbackAlreadyDone, plan.Target.RevertedBy
	case plan.Changes.Empty():
	case request.DryRun:
		result.Result = wire.RollbackDryRun
	default:
		applied, err := workspace.Apply(snapshot.Operation{
			ID: request.ID, Kind: snapshot.KindRollback, Dir: request.Dir, Argv: []string{"rollback", target.ID}, Reverts: result.Reverts,
		}, plan.Changes)
		if err != nil {
			return wire.Reply{}, cannotRollBack(target, err)
		}
		result.Result, result.ID = wire.RollbackDone, applied.Operation.ID
		reply.Notes = append(reply.Notes, unlinkedNotes(applied)...)
	}
	return reply, nil
}

func cannotRollBack(target snapshot.Operation, cause error) error {
	var conflicts []wire.Conflict
	if raced, is := errors.AsType[*snapshot.ConflictError](cause); is {
		conflicts = conflictViews(raced.Conflicts)
	} else if later, is := errors.AsType[*rollback.ConflictError](cause); is {
		for _, conflict := range later.Conflicts {
			conflicts = append(conflicts, wire.Conflict{Path: conflict.Path, Reason: conflict.Reason, By: conflict.By})
		}
	}
	switch {
	case len(conflicts) > 0:
		failure := wire.Fail(wire.Conflicts, "cannot roll back %[1]s, and nothing was touched: the paths below have changed since; "+
			"undo those changes first, or take what you need from `clawrun diff %[1]s`", target.ID)
		failure.Conflicts = conflicts
		return failure
	case !errors.Is(cause, rollback.ErrNotApplied):
		return cannotChange("roll back", target, cause)
	case target.State == snapshot.StateHeld:
		return wire.Fail(wire.Misused, "%[1]s is held, so none of it is in the workspace; `clawrun reject %[1]s` discards it", target.ID)
	default:
		return wire.Fail(wire.Misused, "%s is still running; roll it back once it has ended", target.ID)
	}
}

// jobNotes names what else a long-running command wrote, which stays.
func (s *Service) jobNotes(target snapshot.Operation) []string {
	var later []string
	for op := range s.Store.Operations() {
		if op.ID == target.ID {
			break
		}
		if op.Job == target.ID && op.State == snapshot.StateCommitted && op.RevertedBy == "" && op.Summary != (snapshot.Summary{}) {
			later = append(later, op.ID)
		}
	}
	if len(later) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("what that command wrote later is in operations of its own, which stay; the newest is %s", firstOf(later))}
}

func keptNotes(plan rollback.Plan) []string {
	if len(plan.Kept) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("kept the directory %s for the files that were put there later", firstOf(plan.Kept))}
}

func unlinkedNotes(applied snapshot.Applied) []string {
	if len(applied.Unlinked) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s is back as a separate copy: the file that it was a hard link to has changed or gone", firstOf(applied.Unlinked))}
}

func firstOf(paths []string) string {
	if len(paths) == 1 {
		return fmt.Sprintf("%q", paths[0])
	}
	return fmt.Sprintf("%q (and %d more)", paths[0], len(paths)-1)
}
