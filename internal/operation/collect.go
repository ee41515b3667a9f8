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
	changes, err := c.stage.Save()
	if err != nil {
		return err
	}
	conflicts := c.hostConflicts(changes)
	cause := 0
	if clashes {
		if len(conflicts) == 0 {
			cause = slices.IndexFunc(clash.Conflicts, snapshot.Conflict.InUse)
		}
		conflicts = append(conflicts, clash.Conflicts...)
	}
	// A server that goes on with its copy of another's files must never have its later writes land among them.
	if earlier := c.host.diverged.Load(); earlier != nil {
		conflicts = append(conflicts, *earlier)
	} else if len(conflicts) > 0 && cause >= 0 && !c.prompts.Load() {
		c.host.diverged.Store(&conflicts[cause])
	}
	if len(conflicts) == 0 {
		return nil
	}
	return &snapshot.ConflictError{Conflicts: conflicts}
}
