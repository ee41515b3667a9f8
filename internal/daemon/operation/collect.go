package operation

import (
	"errors"
	"slices"

	"clawrun/snapshot"
)

// collect is Stage.Collect, with the conflicts that the layers alone do not show.
func (c *execution) collect(argv []string, exitCode *int) error {
	c.stage.Observed(snapshot.Accesses(c.process.TakeAccesses()), c.plan.Profile.Policy.Rebuildable)
	err := c.stage.Collect(argv, exitCode)
	clash, clashes := errors.AsType[*snapshot.ConflictError](err)
	if err != nil && !clashes || c.stage.Empty() || c.request.DryRun {
		return err
	}
	changes, failure := c.stage.Save()
	if failure != nil {
		return failure
	}
	// A server that goes on with its copy of another's files must never have its later writes land among them.
	if earlier := c.host.diverged.Load(); earlier != nil {
		return *earlier
	}
	diverges := clashes && slices.ContainsFunc(clash.Conflicts, snapshot.Conflict.InUse)
	if used := c.service.newHostCheck(c.plan.Sandbox.Files.Roots).changes(c.request.Workspace, changes); used != nil {
		err, diverges = used, true
	}
	if diverges && !c.prompts.Load() {
		c.host.diverged.Store(&err)
	}
	return err
}
