package operation

import (
	"errors"
	"path"
	"slices"

	"clawrun/internal/config/statedir"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/effects"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// settleStaged collects, judges and commits what the command has written so far.
func (c *execution) settleStaged(argv []string, exitCode *int, last, quiescent bool) (op snapshot.Operation, err error) {
	if err = c.stage.KeepOpen(!last); err == nil {
		err = c.collect(argv, exitCode)
	}
	if last {
		c.steps.Done("collect")
	}
	collected := err
	clash, clashes := errors.AsType[*snapshot.ConflictError](collected)
	switch {
	case err != nil && !clashes:
		return op, giveUp(c.stage, err)
	case c.request.DryRun:
		return c.stage.Discard("it was a dry run")
	}
	// A clash is judged too, so that approving the rest does not let a hook in unseen.
	found, guard, err := c.judge(argv)
	if err == nil && len(guard.findings) > 0 && !guard.whole() {
		err = c.setAside(guard)
	}
	if err != nil {
		return op, giveUp(c.stage, err)
	}
	verdict := c.trial.decide(found)
	if verdict.Decision != "" {
		c.stage.Judged(graver(c.verdict, verdict))
	}
	if last {
		c.steps.Done("save the changes, and judge them")
	}
	if guard.whole() {
		also := ""
		if holds(verdict) {
			also = ", and " + secret.Mask(found.String())
		}
		return op, c.holdWhole(guard, also)
	}
	if id := c.stage.ID(); holds(verdict) {
		if _, err := c.stage.Hold(secret.Mask(found.String())); err != nil {
			return op, giveUp(c.stage, err)
		}
		return op, c.trial.heldFailure(id, "applied none of it", found, verdict)
	}
	if !clashes {
		if op, err = commit(c.stage, quiescent); err == nil {
			c.recallHolds(c.trial, guard)
		}
		return op, err
	}
	remedy := ""
	if slices.ContainsFunc(clash.Conflicts, snapshot.Conflict.InUse) && c.couldBeLive() {
		c.service.LiveCommands.Learn(c.key())
		remedy = "run the same command again: it will be live, and share that file and its locks; " +
			"the user can drop this one with `clawrun reject " + c.stage.ID() + "`"
	}
	return op, hold(c.stage, collected, "while the command ran, ", remedy)
}

func (c *execution) couldBeLive() bool {
	return len(c.plan.Sandbox.Files.Roots) > 0 && c.whyNotLive() == nil
}

// ownFiles returns the settings and the programs, which agents run outside the sandbox.
func (s *Service) ownFiles() []string {
	own := []string{s.Settings, path.Join(path.Dir(s.Settings), statedir.AgentsDir)}
	for _, name := range []string{"clawrun", "clawrund", "clawrun-runc", "rollback"} {
		own = append(own, path.Join(s.Programs, name))
	}
	return own
}

func (c *execution) scope() effects.Scope {
	return effects.Scope{
		Workspace: c.request.Workspace, Home: c.plan.Sandbox.Files.Home, Roots: c.plan.Sandbox.Files.Roots,
		Settings: append(c.service.ownFiles(), append([]string{c.request.Profiles}, c.plan.Profile.Files...)...), SearchPath: c.plan.Sandbox.SearchPath,
	}
}

// judge finds the changes that would run outside the sandbox later, and what the others would lose.
func (c *execution) judge(argv []string) (finding, guarded, error) {
	if argv != nil { // a line of an interactive shell
		c.trial = c.newTrial(commandOf(snapshot.Operation{Argv: argv}), shellparse.Read(argv))
	}
	if c.stage.Empty() {
		return finding{}, guarded{}, nil
	}
	changes, err := c.stage.Save()
	if err != nil {
		return finding{}, guarded{}, err
	}
	c.trial.run.Changed()
	held, err := c.findGuarded(changes, false)
	return c.trial.afterwards(changes, false), held, err
}

// setAside makes the guarded changes an operation of their own.
func (c *execution) setAside(g guarded) error {
	part := c.partFor(g)
	_, err := c.stage.SplitOff(g.paths(), part.ID, part.State, part.Reason)
	if err == nil {
		c.tell(part.note)
	}
	return err
}

// holdWhole keeps all of a command from the workspace, for the sake of its guarded changes. also is any other reason to.
func (c *execution) holdWhole(g guarded, also string) error {
	whole := c.wholeFor(g, c.stage.ID(), c.trial.command, also)
	end := c.stage.Hold
	if whole.State == snapshot.StateDiscarded {
		end = c.stage.Discard // its content has been saved
	}
	if _, err := end(whole.Reason); err != nil {
		return giveUp(c.stage, err)
	}
	return whole.failure("applied none of it")
}
