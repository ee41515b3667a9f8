package operation

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"syscall"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/effects"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// callJudge gives a live command's calls the rules that a staged one's changes get. It is nil unless they are enforced.
type callJudge struct {
	*trial
	mu      sync.Mutex
	known   *effects.Case
	made    map[string]bool // by this command
	refused snapshot.Verdict
}

func (c *execution) newCallJudge() *callJudge {
	if _, overridden := c.trial.override(); overridden || !c.plan.Profile.Policy.Enforces() {
		return nil
	}
	return &callJudge{trial: c.trial, known: c.trial.newCase(), made: map[string]bool{}}
}

// making is told of a path that the command is about to write.
func (j *callJudge) making(absolute string) {
	const most = 200_000
	if j == nil || safefs.FileType(absolute) != 0 {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.made) < most {
		j.made[absolute] = true
	}
}

// moving lets what the command has made keep that standing under a new name.
func (j *callJudge) moving(source, absolute string) {
	if j != nil && safefs.FileType(absolute) == 0 {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.made[absolute] = j.made[source]
	}
}

// judge refuses a call that would lose what is at the path, unless the command made that.
func (j *callJudge) judge(absolute string, harms func(*effects.Case) []effects.Harm) error {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.made[absolute] || !safefs.WithinAny(absolute, j.plan.Sandbox.Files.Roots) {
		return nil
	}
	j.known.Git = j.service.Store.Git(snapshot.ChangeSet{}, true)
	defer j.known.Git.Close()
	f := j.weigh(harms(j.known))
	if !j.needsAnswer(f) || !j.plan.Profile.Policy.InProduction() && j.standingLeave(f, j.service.Grants.First) != "" {
		return nil
	}
	j.run.Suspect(f.paths)
	repeated := j.refused.Decision != ""
	j.refused = snapshot.Verdict{Decision: string(api.DecidedRefuse), Risk: string(f.level), Reason: secret.Mask(f.reason), AskedBy: string(f.asker)}
	if !repeated {
		j.tellOnce(fmt.Sprintf("refused a call, since %v, and refuses its like; a live command's changes cannot wait for approval, so stop and ask the user; "+
			"in a command of its own, with no & or --live, that change is judged whole, and can be held for them", f))
	}
	return syscall.EPERM
}

// takeRefusal returns the verdict on the last call that was refused since it was last asked.
func (j *callJudge) takeRefusal() (v snapshot.Verdict) {
	if j != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		v, j.refused = j.refused, v
	}
	return v
}

// judgeApplied judges changes that are in the workspace already. What must wait is taken back and held, as a *api.Failure tells.
// If the operation is all that its command did, all of it is.
func (c *execution) judgeApplied(op snapshot.Operation, changes snapshot.ChangeSet, whole bool) error {
	t, store := c.trial, c.service.Store
	if command := commandOf(op); op.Job == "" && op.ID != c.request.ID {
		t = c.newTrial(command, shellparse.Read(op.Argv)) // a line of an interactive shell
	}
	c.underReview.Store(op.ID, true)
	defer c.underReview.Delete(op.ID)
	t.run.Changed()
	guard, failure := c.takeBackGuarded(op, changes, whole)
	if failure != nil {
		return failure
	}
	whole = whole && len(guard.findings) == 0
	c.recallHolds(t, guard)
	f := t.afterwards(changes, true)
	verdict := t.decide(f)
	if !holds(verdict) {
		if !effects.Serious(f.level) {
			return nil // not worth a sync
		}
		_, err := store.Amend(op.ID, graver(op.Verdict, verdict))
		return err
	}
	aside, paths, outcome := snapshot.Operation{ID: api.NewID(), State: snapshot.StateHeld, Reason: secret.Mask(f.String())}, f.paths, "took that part back"
	if whole {
		paths, outcome = append([]string{"."}, op.Roots...), "took all of it back"
	}
	err := c.takeBack(op, paths, aside)
	if err == nil {
		_, err = store.Amend(aside.ID, verdict)
	}
	if err != nil {
		return fmt.Errorf("operation %[1]s should have waited for the user, since %[2]v, and could not be taken back (%[3]w); tell the user, who can see `clawrun diff %[1]s`", op.ID, f, err)
	}
	return t.heldFailure(aside.ID, outcome, f, verdict)
}

// review judges one operation of a live command.
func (c *execution) review(op snapshot.Operation, whole bool) error {
	changes, err := c.service.Store.Changes(op.ID)
	if err != nil {
		c.trial.unnoted.Store(true)
		return notTakenBack(op, err)
	}
	return c.judgeApplied(op, changes, whole)
}

// reviewAbandoned takes back the guarded changes of an edit whose agent is no longer there to be told.
func (c *execution) reviewAbandoned(op snapshot.Operation) {
	changes, err := c.service.Store.Changes(op.ID)
	if err == nil && op.Wrote {
		_, err = c.takeBackGuarded(op, changes, true)
	}
	if err != nil && op.Wrote {
		c.service.leaveNote(op.Workspace, err.Error())
	}
}

// takeBackGuarded holds those of some applied changes that would take effect outside. If that is all of them, a *api.Failure tells.
func (c *execution) takeBackGuarded(op snapshot.Operation, changes snapshot.ChangeSet, whole bool) (guarded, error) {
	g, err := c.findGuarded(changes, true)
	if err != nil {
		c.trial.unnoted.Store(true)
		slog.Warn("could not note whose commits an operation brought", "op", op.ID, "error", err)
	}
	switch {
	case g.whole(), len(g.findings) > 0 && whole && op.Kind == snapshot.KindEdit:
		all := c.wholeFor(g, api.NewID(), commandOf(op), "")
		if err := c.takeBack(op, append([]string{"."}, op.Roots...), all.Operation); err != nil {
			return g, notTakenBack(op, err)
		}
		return g, all.failure("took all of it back")
	case len(g.findings) > 0:
		part := c.partFor(g)
		if err := c.takeBack(op, g.paths(), part.Operation); err != nil {
			part.note = notTakenBack(op, err).Error()
		}
		c.tell(part.note)
	}
	return g, nil
}

func notTakenBack(op snapshot.Operation, cause error) error {
	return fmt.Errorf("operation %[1]s may have changed what takes effect outside the sandbox, and that could not be taken back (%[2]w); see `clawrun diff %[1]s`", op.ID, cause)
}

// endRefWriting follows a live command's last operation. recorded is false if that could not be made.
func (c *execution) endRefWriting(recorded bool) {
	if err := c.service.Store.ForgetRefWriter(c.request.ID, recorded && !c.trial.unnoted.Load()); err != nil {
		slog.Warn("could not note that a command has stopped moving refs", "op", c.request.ID, "error", err)
	}
}

// pathSet is safe for concurrent use, and keeps only the first few.
type pathSet struct {
	mu    sync.Mutex
	paths []string
}

func (s *pathSet) add(absolute string) {
	const most = 100
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.paths) < most && !slices.Contains(s.paths, absolute) {
		s.paths = append(s.paths, absolute)
	}
}

func (s *pathSet) take() (paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	paths, s.paths = s.paths, nil
	return paths
}
