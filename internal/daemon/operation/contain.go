package operation

import (
	"errors"
	"fmt"

	"clawrun/internal/base/panics"
	"clawrun/snapshot"
)

// attempt does a step that the command's operation does not rest on, and tells if it panics.
func (c *execution) attempt(step func()) {
	err := panics.Catch(func() error {
		step()
		return nil
	})
	if err != nil {
		c.tell(err.Error())
	}
}

// afterPanic ends the operation at hand, if err is a panic that has left it open.
// Its changes may not have been judged, so they are held. That also unlocks its roots.
func (c *execution) afterPanic(err *error) {
	if _, panicked := errors.AsType[*panics.Error](*err); !panicked {
		return
	}
	if c.stage == nil {
		*err = fmt.Errorf("%w; the command's changes are in the workspace, and may not have been judged, so tell the user, who can find them in `clawrun log`", *err)
		return
	}
	pending, failure := c.stage.Salvage()
	if _, clashes := errors.AsType[*snapshot.ConflictError](failure); failure != nil && !clashes {
		*err = giveUp(c.stage, errors.Join(*err, failure))
	} else if pending {
		*err = hold(c.stage, *err, "its changes were not judged, since ", fmt.Sprintf(
			"stop and ask the user, who can see `clawrun diff %[1]s`, then run `clawrun approve %[1]s` or `clawrun reject %[1]s`", c.stage.ID()))
	}
}
