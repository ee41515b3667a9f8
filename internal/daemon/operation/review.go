package operation

import (
	"fmt"
	"log/slog"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/daemon/report"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/loss"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// ReviewApplied judges changes that are in the workspace already. It takes back and holds those that need approval, and
// returns a *api.Failure for them. whole means that the operation is all that its command did, and then all of it is taken back.
func (j *Judge) ReviewApplied(op snapshot.Operation, changes snapshot.ChangeSet, whole bool) error {
	line, store := j.current, j.service.Store
	if command := report.CommandOf(op); j.Request.Agent != nil {
		line = j.newCase(command, shellparse.Text{}) // The operation's name is a label, which ran nothing.
	} else if op.Job == "" && op.ID != j.Request.ID {
		line = j.newCase(command, shellparse.Read(op.Argv)) // The operation is one line of an interactive shell.
	}
	j.underReview.Store(op.ID, true)
	defer j.underReview.Delete(op.ID)
	line.run.Changed()
	guard, failure := j.takeBackProtected(op, changes, whole)
	if failure != nil {
		return failure
	}
	whole = whole && len(guard.findings) == 0
	j.recallHolds(line, guard)
	f := j.weigh(line, changes, true)
	verdict := j.decide(line, f)
	if !approval.Holds(verdict) {
		if !loss.Serious(f.Level) {
			return nil // A small risk is not worth a write to the journal.
		}
		_, err := store.Amend(op.ID, approval.Graver(op.Verdict, verdict))
		return err
	}
	held, outcome := snapshot.Operation{ID: api.NewID(), State: snapshot.StateHeld, Reason: secret.Mask(f.String())}, "took that part back"
	var paths []string
	effects := changes.Effects()
	if whole {
		paths, outcome = append([]string{"."}, op.Roots...), "took all of it back"
	} else {
		paths = slices.Collect(f.AllPaths())
		effects = effectsAt(changes, paths)
	}
	var tables []dbimage.Change
	if takesDatabases(paths) {
		tables = changes.Databases()
	}
	earlier := j.heldAlready(attempt{effects, tables, report.CommandOf(op), held.Reason, verdict.Risk})
	if earlier != "" {
		held.State, held.Reason = snapshot.StateDiscarded, sameChangeAs(earlier)
	}
	err := j.takeBack(op, paths, held)
	if err == nil && earlier != "" {
		return withoutNotice(line.HeldFailure(earlier, outcome, f, verdict))
	} else if err == nil {
		_, err = store.Amend(held.ID, verdict)
	}
	if err != nil {
		return fmt.Errorf("operation %[1]s should have waited for the user, since %[2]v, and could not be taken back (%[3]w); tell the user, who can see `clawrun diff %[1]s`", op.ID, f, err)
	}
	return line.HeldFailure(held.ID, outcome, f, verdict)
}

// review judges one operation of a live command.
func (j *Judge) review(op snapshot.Operation, whole bool) error {
	changes, err := j.service.Store.Changes(op.ID)
	if err != nil {
		j.unnoted.Store(true)
		return notTakenBack(op, err)
	}
	return j.ReviewApplied(op, changes, whole)
}

// ReviewAbandoned takes back the protected changes of an edit whose agent is no longer there to be told.
func (j *Judge) ReviewAbandoned(op snapshot.Operation) {
	changes, err := j.service.Store.Changes(op.ID)
	if err == nil && op.Wrote {
		_, err = j.takeBackProtected(op, changes, true)
	}
	if err != nil && op.Wrote {
		j.service.mailbox.leave(op.Workspace, err.Error())
	}
}

// takeBackProtected undoes and holds the applied changes that would take effect outside. If all would, it returns a *api.Failure.
func (j *Judge) takeBackProtected(op snapshot.Operation, changes snapshot.ChangeSet, whole bool) (protectedChanges, error) {
	g, err := j.findProtected(changes, true)
	if err != nil {
		j.unnoted.Store(true)
		slog.Warn("could not note whose commits an operation brought", "op", op.ID, "error", err)
	}
	j.overdue.follow(op, changes)
	switch {
	case g.whole(), len(g.findings) > 0 && whole && op.Kind == snapshot.KindEdit:
		all := j.wholeFor(g, api.NewID(), report.CommandOf(op), "")
		if err := j.takeBack(op, append([]string{"."}, op.Roots...), all.Operation); err != nil {
			return g, j.postpone(op, g, err)
		}
		return g, all.failure("took all of it back")
	case len(g.findings) > 0:
		part := j.partFor(g)
		if err := j.takeBack(op, g.paths(), part.Operation); err != nil {
			part.note = j.postpone(op, g, err).Error()
		}
		j.notices.tell(part.note)
	}
	return g, nil
}

// takeBack undoes an operation's changes at some paths, and records them as the operation that held describes.
func (j *Judge) takeBack(op snapshot.Operation, paths []string, held snapshot.Operation) error {
	locked, err := j.service.Store.Lock(op.Workspace, op.Roots...)
	if err != nil {
		return err
	}
	defer locked.Unlock()
	if takesDatabases(paths) {
		locked.UseDatabases(j.servers)
	}
	undo := snapshot.Operation{ID: api.NewID(), Kind: snapshot.KindRollback, User: op.User, Dir: op.Dir, Argv: []string{"rollback", op.ID}, Intent: "take back only what " + held.ID + " holds"}
	return locked.TakeBack(op.ID, paths, undo, held)
}

// takesDatabases reports whether the paths to take back are all of an operation, or name a table. The tables go back together, since they refer to each other.
func takesDatabases(paths []string) bool {
	return slices.ContainsFunc(paths, func(name string) bool { return name == "." || loss.InDatabase(name) })
}

func notTakenBack(op snapshot.Operation, cause error) error {
	return fmt.Errorf("operation %[1]s may have changed what takes effect outside the sandbox, and that could not be taken back (%[2]w); see `clawrun diff %[1]s`", op.ID, cause)
}

// endRefWriting tells the store that a live command can move no more refs. recorded is false if its last operation failed to be made.
func (j *Judge) endRefWriting(recorded bool) {
	if err := j.service.Store.ForgetRefWriter(j.Request.ID, recorded && !j.unnoted.Load()); err != nil {
		slog.Warn("could not note that a command has stopped moving refs", "op", j.Request.ID, "error", err)
	}
}
