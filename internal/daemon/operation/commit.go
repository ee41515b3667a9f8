package operation

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// commit applies the judged changes, or holds them if they are protected, risky or in conflict.
func (s *staged) commit(changes judged) (op snapshot.Operation, err error) {
	switch {
	case changes.outside:
		return op, s.holdOutside(changes)
	case changes.guard.whole():
		also := ""
		if approval.Holds(changes.verdict) {
			also = ", and " + secret.Mask(changes.finding.String())
		}
		return op, s.holdWhole(changes.guard, also)
	case approval.Holds(changes.verdict) && raced(changes.conflict):
		// What would be lost may be only the other writer's work, which a second try keeps. That try is judged anew.
		return op, s.holdConflict(changes.conflict, ", and if applied now, "+secret.Mask(changes.finding.String()))
	case approval.Holds(changes.verdict):
		return op, s.holdRisky(changes)
	case changes.conflict != nil:
		return op, s.holdConflict(changes.conflict, "")
	}
	if op, err = apply(s.stage, changes.quiescent); err == nil {
		s.judge.recallHolds(s.judge.current, changes.guard)
	}
	return op, err
}

// holdOnce ends the stage as held, or as discarded if the same change is held already. It returns the operation that waits.
func (s *staged) holdOnce(reason, risk string) (waiting snapshot.Operation, repeated bool, err error) {
	changes, err := s.stage.Save()
	if err != nil {
		return waiting, false, err
	}
	earlier := s.judge.heldAlready(attempt{changes.Effects(), changes.Databases(), s.judge.current.Command, reason, risk})
	if earlier == "" {
		waiting, err = s.stage.Hold(reason)
	} else if _, err = s.stage.Discard(sameChangeAs(earlier)); err == nil { // The stage's content has been saved.
		waiting, err = s.service.Store.Find(earlier)
	}
	return waiting, earlier != "", err
}

func (s *staged) holdRisky(changes judged) error {
	waiting, repeated, err := s.holdOnce(secret.Mask(changes.finding.String()), changes.verdict.Risk)
	if err != nil {
		return giveUp(s.stage, err)
	}
	failure := s.judge.current.HeldFailure(waiting.ID, "applied none of it", changes.finding, changes.verdict)
	if repeated {
		return withoutNotice(failure)
	}
	return failure
}

// raced reports whether a conflict is only that someone else changed paths while the command ran.
func raced(conflict error) bool {
	clash, clashes := errors.AsType[*snapshot.ConflictError](conflict)
	return clashes && !errors.As(conflict, new(hostUseError)) &&
		!slices.ContainsFunc(clash.Conflicts, func(c snapshot.Conflict) bool { return c.InUse() || c.Lasting() })
}

// holdConflict holds changes that conflict. also is any further reason to hold them.
func (s *staged) holdConflict(conflict error, also string) error {
	clash, _ := errors.AsType[*snapshot.ConflictError](conflict)
	reason := approval.ConflictReason + conflict.Error()
	if i := slices.IndexFunc(clash.Conflicts, snapshot.Conflict.Unkept); i >= 0 {
		// The command's own edit is the cause, and nobody else's.
		reason = (&snapshot.ConflictError{Conflicts: clash.Conflicts[i : i+1]}).Error()
	}
	waiting, _, err := s.holdOnce(reason+also, "")
	if err != nil {
		return giveUp(s.stage, err)
	}
	remedy := ""
	switch inUse := slices.ContainsFunc(clash.Conflicts, snapshot.Conflict.InUse); {
	case slices.ContainsFunc(clash.Conflicts, snapshot.Conflict.Unkept):
		remedy = fmt.Sprintf("it cannot be approved, and `clawrun reject %s` drops it", waiting.ID)
	case inUse && s.couldBeLive():
		s.service.LiveCommands.Learn(s.key())
		remedy = "run the same command again: it will be live, and share that file and its locks; " +
			"the user can drop this one with `clawrun reject " + waiting.ID + "`"
	case !inUse && s.merges(waiting):
		remedy = fmt.Sprintf("see `clawrun diff %[1]s`, then `clawrun approve %[1]s --merge` to keep both edits, which merge cleanly, "+
			"or `clawrun reject %[1]s` and run the command again", waiting.ID)
	}
	return heldFailure(waiting, conflict, remedy)
}

// merges reports whether approving a held operation with --merge would keep someone else's edit.
func (s *staged) merges(op snapshot.Operation) bool {
	workspace, err := s.service.Store.Lock(op.Workspace, op.Roots...)
	if err != nil {
		return false
	}
	defer workspace.Unlock()
	workspace.UseDatabases(s.judge.servers)
	merged, err := workspace.PlanApproval(op.ID, snapshot.ApproveOptions{Merge: true, Rebuildable: s.Plan.Profile.Policy.Rebuildable})
	return err == nil && len(merged) > 0
}

// holdWhole holds all of a command's changes because some are protected. also is any further reason to hold them.
func (s *staged) holdWhole(g protectedChanges, also string) error {
	return s.endWhole(s.judge.wholeFor(g, s.stage.ID(), s.judge.current.Command, also))
}

func (s *staged) endWhole(whole heldWhole) error {
	end := s.stage.Hold
	if whole.State == snapshot.StateDiscarded {
		end = s.stage.Discard // The stage's content has been saved.
	}
	if _, err := end(whole.Reason); err != nil {
		return giveUp(s.stage, err)
	}
	return whole.failure("applied none of it")
}

// apply commits a stage. What cannot be applied is held, so that no write is lost.
func apply(stage *snapshot.Stage, quiescent bool) (snapshot.Operation, error) {
	op, err := stage.Commit(quiescent)
	switch {
	case err == nil:
		return op, nil
	case errors.Is(err, snapshot.ErrPartlyApplied):
		return op, report.PartlyApplied(err)
	default:
		return op, hold(stage, err, "", "")
	}
}

// hold keeps a stage for the user to decide on. An empty remedy stands for the usual one.
func hold(stage *snapshot.Stage, cause error, preamble, remedy string) error {
	op, err := stage.Hold(preamble + cause.Error())
	if err != nil {
		return giveUp(stage, err)
	}
	return heldFailure(op, cause, remedy)
}

func heldFailure(op snapshot.Operation, cause error, remedy string) error {
	id, reason := op.ID, op.Reason
	clash, clashes := errors.AsType[*snapshot.ConflictError](cause)
	switch {
	case remedy != "":
	case errors.As(cause, new(hostUseError)):
		remedy = fmt.Sprintf("it cannot be approved before that, and `clawrun reject %s` drops it", id)
	case clashes && slices.ContainsFunc(clash.Conflicts, snapshot.Conflict.Lasting):
		remedy = fmt.Sprintf("`clawrun reject %s`, and run the command again; if that is held too, leave that path out of the command, or have the user change it outside clawrun", id)
	default:
		cost := report.Approving(op)
		if cost == "" && raced(cause) {
			cost = " (which overwrites that change)"
		}
		remedy = fmt.Sprintf("see `clawrun diff %[1]s`, then `clawrun approve %[1]s` to apply it anyway%[2]s, or `clawrun reject %[1]s` and run the command again", id, cost)
	}
	failure := api.Fail(api.Held, "held %s, and applied none of it: %s; %s", id, reason, remedy).Waiting(id)
	if clashes {
		failure.Conflicts = report.Conflicts(clash.Conflicts)
	}
	return failure
}

// giveUp ends a stage whose changes could not be recorded, unless its command still runs and can try again.
func giveUp(stage *snapshot.Stage, cause error) error {
	if stage.Postpone() {
		return fmt.Errorf("the command's latest changes could not be recorded (%w), and are tried again while it runs; %s", cause, report.RemedyFor(cause))
	}
	if _, err := stage.Discard(cause.Error()); err != nil {
		slog.Warn("could not discard an operation", "op", stage.ID(), "error", err)
	}
	return fmt.Errorf("the command ran, but its changes could not be recorded (%w), so the workspace is as it was; %s", cause, report.RemedyFor(cause))
}
