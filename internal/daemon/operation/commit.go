package operation

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"syscall"
	"time"

	"clawrun/internal/api"
	"clawrun/snapshot"
)

// commit applies a stage. What cannot be applied is held, so that no write is lost.
func commit(stage *snapshot.Stage, quiescent bool) (snapshot.Operation, error) {
	op, err := stage.Commit(quiescent)
	switch {
	case err == nil:
		return op, nil
	case errors.Is(err, snapshot.ErrPartlyApplied):
		return op, partlyApplied(err)
	default:
		return op, hold(stage, err, "", "")
	}
}

// hold gives the usual remedy unless it is told a better one.
func hold(stage *snapshot.Stage, cause error, preamble, remedy string) error {
	id, reason := stage.ID(), preamble+cause.Error()
	if _, err := stage.Hold(reason); err != nil {
		return giveUp(stage, err)
	}
	clash, clashes := errors.AsType[*snapshot.ConflictError](cause)
	switch {
	case remedy != "":
	case errors.As(cause, new(hostUseError)):
		remedy = fmt.Sprintf("it cannot be approved before that, and `clawrun reject %s` drops it", id)
	case clashes && slices.ContainsFunc(clash.Conflicts, snapshot.Conflict.Lasting):
		remedy = fmt.Sprintf("`clawrun reject %s`, and run the command again; if that is held too, leave that path out of the command, or have the user change it outside clawrun", id)
	default:
		remedy = fmt.Sprintf("see `clawrun diff %[1]s`, then `clawrun approve %[1]s` to apply it anyway, or `clawrun reject %[1]s` and run the command again", id)
	}
	failure := api.Fail(api.Held, "held %s, and applied none of it: %s; %s", id, reason, remedy)
	if clashes {
		failure.Conflicts = conflictViews(clash.Conflicts)
	}
	return failure
}

func giveUp(stage *snapshot.Stage, cause error) error {
	if stage.Postpone() {
		return fmt.Errorf("the command's latest changes could not be recorded (%w), and are tried again while it runs; %s", cause, remedyFor(cause))
	}
	if _, err := stage.Discard(cause.Error()); err != nil {
		slog.Warn("could not discard an operation", "op", stage.ID(), "error", err)
	}
	return fmt.Errorf("the command ran, but its changes could not be recorded (%w), so the workspace is as it was; %s", cause, remedyFor(cause))
}

func partlyApplied(cause error) error {
	return fmt.Errorf("%w; remove the cause, and the next command or rollback in this workspace will finish the change first", cause)
}

func remedyFor(cause error) string {
	switch {
	case errors.Is(cause, syscall.ENOSPC), errors.Is(cause, syscall.EDQUOT), errors.Is(cause, snapshot.ErrReserve):
		return "the user can free some space on that disk outside clawrun (history's, with `clawrun gc --older-than 1d`), and then try again"
	case errors.Is(cause, snapshot.ErrDamaged):
		return "put the store's blobs directory back as it was, from a backup if need be; `clawrun fsck` names the paths that are affected, which a rollback can leave out with --except"
	case errors.Is(cause, syscall.EROFS), errors.Is(cause, syscall.EACCES), errors.Is(cause, syscall.EPERM):
		return "make that path writable, and try again"
	default:
		return "remove the cause, and try again"
	}
}

// approve lets a held operation through, and notes the user's answer.
func (a asker) approve(request *api.Approve) (reply api.Reply, err error) {
	op, err := a.findHeld(request.Ref)
	switch {
	case err != nil:
	case request.Always > 0 && (!holds(op.Verdict) || op.Kind != snapshot.KindCommand):
		err = api.Fail(api.Misused, "%s is not a command that policy holds, and such a hold always asks; leave --always out", op.ID)
	case op.Permit != "":
		reply, err = a.permit(op)
	default:
		reply, err = a.applyHeld(op)
	}
	if err != nil {
		return reply, err
	}
	a.noteAnswer(op, api.DecidedApprove, &reply)
	if request.Always > 0 {
		grant := oncePermit(op.Dir, commandOf(op))
		grant.Kind, grant.Workspace, grant.About, grant.Expires, grant.Release = api.GrantAlways, op.Workspace, commandOf(op), time.Now().Add(request.Always), a.Grants.Release
		if failure := a.Grants.Add([]api.Grant{grant}); failure != nil {
			reply.Notes = append(reply.Notes, failure.Error())
		} else {
			reply.Grants = append(reply.Grants, grant)
		}
	}
	return reply, nil
}

func (a asker) noteAnswer(op snapshot.Operation, answer api.Decision, reply *api.Reply) {
	if !holds(op.Verdict) {
		return
	}
	op.Verdict.Decision = string(answer)
	if answered, err := a.Store.Amend(op.ID, op.Verdict); err != nil {
		reply.Notes = append(reply.Notes, fmt.Sprintf("its verdict still says held, since the answer could not be recorded (%v)", err))
	} else {
		reply.Operations[0] = viewOf(answered)
	}
}

// applyHeld applies an operation, provided that its paths are as it found them.
func (a asker) applyHeld(op snapshot.Operation) (api.Reply, error) {
	workspace, err := a.Store.Lock(op.Workspace, op.Roots...)
	if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	defer workspace.Unlock()
	workspace.Report(a.progress)
	// What recovery or a panic held was never judged, so its commits would pass for the user's.
	if err := a.noteRefs(op); err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	var applied snapshot.Applied
	changes, err := a.Store.Changes(op.ID)
	if err == nil {
		err = a.newHostCheck(op.AllRoots()).changes(op.Workspace, changes)
	}
	if err == nil {
		applied, err = workspace.Approve(op.ID)
	}
	if clash, is := errors.AsType[*snapshot.ConflictError](err); is {
		failure := api.Fail(api.Held, "%[1]s stays held: %[2]v; take what you need from `clawrun diff %[1]s`, or run the command again, then `clawrun reject %[1]s`", op.ID, clash)
		failure.Conflicts = conflictViews(clash.Conflicts)
		return api.Reply{}, failure
	} else if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	return api.Reply{Operations: []api.Operation{viewOf(applied.Operation)}, Notes: unlinkedNotes(applied)}, nil
}

// reject discards a held operation.
func (a asker) reject(ref api.Ref) (api.Reply, error) {
	op, err := a.findHeld(ref)
	if err != nil {
		return api.Reply{}, err
	}
	rejected, err := a.Store.Reject(op.ID)
	if err != nil {
		return api.Reply{}, cannotChange("reject", op.ID, err)
	}
	reply := api.Reply{Operations: []api.Operation{viewOf(rejected)}}
	a.noteAnswer(op, api.DecidedReject, &reply)
	return reply, nil
}

func (a asker) findHeld(ref api.Ref) (snapshot.Operation, error) {
	op, err := a.find(ref)
	if err == nil && op.State != snapshot.StateHeld {
		err = api.Fail(api.Misused, "%s is %s, not held; `clawrun log` shows which operations wait for a decision", op.ID, op.State)
	}
	return op, err
}

// cannotChange explains why verb did nothing to its object's workspace.
func cannotChange(verb, object string, cause error) error {
	switch {
	case errors.Is(cause, snapshot.ErrPartlyApplied):
		return partlyApplied(cause)
	case errors.Is(cause, snapshot.ErrNoWorkspace):
		return api.Fail(api.Conflicts, "cannot %s %s: %v; put a directory back at that path, and try again", verb, object, cause)
	default:
		return fmt.Errorf("cannot %s %s (%w), and nothing was touched; %s", verb, object, cause, remedyFor(cause))
	}
}
