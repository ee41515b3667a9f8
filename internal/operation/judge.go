package operation

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"clawrun/internal/home"
	"clawrun/internal/mode"
	"clawrun/internal/policy"
	"clawrun/internal/secret"
	"clawrun/internal/wire"
	"clawrun/snapshot"
)

// settleStaged collects, judges and commits what the command has written so far.
func (c *execution) settleStaged(argv []string, exitCode *int, last, quiescent bool) (op snapshot.Operation, err error) {
	if err = c.stage.KeepOpen(!last); err == nil {
		err = c.stage.Collect(argv, exitCode)
	}
	clash, clashes := errors.AsType[*snapshot.ConflictError](err)
	switch {
	case err != nil && !clashes:
		return op, giveUp(c.stage, err)
	case c.request.DryRun:
		return c.stage.Discard("it was a dry run")
	}
	// A clash is judged too, so that approving the rest does not let a hook in unseen.
	found, err := c.judge(argv)
	if err != nil {
		return op, giveUp(c.stage, err)
	}
	verdict := c.trial.decide(found)
	if verdict.Decision != "" {
		c.stage.Judged(graver(c.verdict, verdict))
	}
	if id := c.stage.ID(); holds(verdict) {
		if _, err := c.stage.Hold(secret.Mask(found.String())); err != nil {
			return op, giveUp(c.stage, err)
		}
		return op, c.trial.heldFailure(id, "applied none of it", found, verdict)
	}
	if !clashes {
		return commit(c.stage, quiescent)
	}
	remedy := ""
	if slices.ContainsFunc(clash.Conflicts, snapshot.Conflict.InUse) && c.couldBeLive() {
		c.service.LiveCommands.Learn(c.key())
		remedy = "run the same command again: it will be live, and share that file and its locks; " +
			"the user can drop this one with `clawrun reject " + c.stage.ID() + "`"
	}
	return op, hold(c.stage, clash, "while the command ran, ", remedy)
}

func (c *execution) couldBeLive() bool {
	return len(c.plan.Sandbox.Files.Roots) > 0 && c.whyNotLive() == nil
}

// ownFiles returns the settings and the programs, which agents run outside the sandbox.
func (s *Service) ownFiles() []string {
	own := []string{s.Settings, path.Join(path.Dir(s.Settings), home.AgentsDir)}
	for _, name := range []string{"clawrun", "clawrund", "clawrun-runc", "rollback"} {
		own = append(own, path.Join(s.Programs, name))
	}
	return own
}

func (c *execution) scope() policy.Scope {
	return policy.Scope{
		Workspace: c.request.Workspace, Home: c.plan.Sandbox.Files.Home, Roots: c.plan.Sandbox.Files.Roots,
		Settings: append(c.service.ownFiles(), append([]string{c.request.Profiles}, c.plan.Profile.Files...)...), SearchPath: c.plan.Sandbox.SearchPath,
	}
}

// judge sets aside the changes that would run outside the sandbox later, and finds what the others would lose.
func (c *execution) judge(argv []string) (finding, error) {
	if c.stage.Empty() {
		return finding{}, nil
	}
	changes, err := c.stage.Save()
	if err != nil {
		return finding{}, err
	}
	if argv != nil { // a line of an interactive shell
		c.trial = c.newTrial(commandOf(snapshot.Operation{Argv: argv}), mode.Read(argv))
	}
	c.trial.run.Changed()
	found := c.trial.afterwards(changes, false)
	if aside := c.setAside(changes); aside != nil {
		if _, err = c.stage.SetAside(aside.paths, aside.ID, aside.State, aside.Reason); err == nil {
			c.tell(aside.note)
		}
	}
	return found, err
}

// heldPart is the operation that some of a command's changes are to become.
type heldPart struct {
	snapshot.Operation
	paths []string
	note  string
}

func (c *execution) setAside(changes snapshot.ChangeSet) *heldPart {
	findings := policy.Review(c.scope(), changes.Effects())
	if len(findings) == 0 {
		return nil
	}
	what := fmt.Sprintf("%q (%s)", findings[0].Paths[0], findings[0].What)
	if len(findings) > 1 {
		what += fmt.Sprintf(" and %d more", len(findings)-1)
	}
	aside := &heldPart{Operation: snapshot.Operation{ID: wire.NewID(), State: snapshot.StateHeld, Reason: "the change to " + what + " would take effect outside the sandbox"}}
	for _, finding := range findings {
		aside.paths = append(aside.paths, finding.Paths...)
	}
	note := "held the change to %[1]s as %[2]s, since it would take effect outside the sandbox; " +
		"the user can see `clawrun diff %[2]s`, then run `clawrun approve %[2]s` or `clawrun reject %[2]s`"
	if c.plan.Profile.Policy.Unattended {
		aside.State, note = snapshot.StateDiscarded, "left out the change to %[1]s, since it would take effect outside the sandbox and this profile has nobody to ask; "+
			"`clawrun diff %[2]s` shows it, to make outside clawrun"
	}
	aside.note = fmt.Sprintf(note, what, aside.ID)
	return aside
}
