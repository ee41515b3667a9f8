package operation

import (
	"fmt"

	"clawrun/internal/policy"
	"clawrun/internal/wire"
	"clawrun/snapshot"
)

// judge sets aside the changes that would run outside the sandbox later, and adds
// a line about them to the reply. After an error, the stage has ended.
func (c *execution) judge(reply *wire.Reply) error {
	if c.stage.Empty() {
		return nil
	}
	changes, err := c.stage.Save()
	if err != nil {
		return giveUp(c.stage, err)
	}
	findings := policy.Review(policy.Scope{
		Workspace: c.request.Workspace, Home: c.plan.Sandbox.Files.Home, Roots: c.plan.Sandbox.Files.Roots,
		Settings: append([]string{c.request.Profiles}, c.plan.Profile.Files...), SearchPath: c.plan.Sandbox.SearchPath,
	}, changes.Effects())
	if len(findings) == 0 {
		return nil
	}
	var paths []string
	for _, finding := range findings {
		paths = append(paths, finding.Paths...)
	}
	what := fmt.Sprintf("%q (%s)", findings[0].Paths[0], findings[0].What)
	if len(findings) > 1 {
		what += fmt.Sprintf(" and %d more", len(findings)-1)
	}
	id, state := wire.NewID(), snapshot.StateHeld
	note := "held the change to %[1]s as %[2]s, since it would take effect outside the sandbox; " +
		"the user can see `clawrun diff %[2]s`, then run `clawrun approve %[2]s` or `clawrun reject %[2]s`"
	if c.plan.Profile.Policy.Unattended {
		state, note = snapshot.StateDiscarded, "left out the change to %[1]s, since it would take effect outside the sandbox and this profile has nobody to ask; "+
			"`clawrun diff %[2]s` shows it, to make outside clawrun"
	}
	if _, err := c.stage.SetAside(paths, id, state, "the change to "+what+" would take effect outside the sandbox"); err != nil {
		return giveUp(c.stage, err)
	}
	reply.Notes = append(reply.Notes, fmt.Sprintf(note, what, id))
	return nil
}

// holdClash judges too, so that approving the rest does not let a hook in unseen.
func (c *execution) holdClash(clash error, reply *wire.Reply) error {
	if err := c.judge(reply); err != nil {
		return err
	}
	return hold(c.stage, c.request.ID, clash, "while the command ran, ")
}
