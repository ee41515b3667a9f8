package operation

import (
	"fmt"

	"clawrun/internal/api"
	"clawrun/snapshot"
)

// check is the mode of a sealed command. However that ends, what it wrote is thrown away.
type check struct{ *staged }

func (c check) settle(at checkpoint) (snapshot.Operation, error) {
	// Collecting is what gives the record its exit status.
	if err := c.stage.Collect(nil, at.exitCode); failsOutright(err) {
		return snapshot.Operation{}, giveUp(c.stage, err)
	}
	return c.stage.Discard(api.CheckReason)
}

func (check) copyOut() {}

func (c check) salvage(cause error) error {
	c.job.takeTurn(true)
	defer c.job.settling.Unlock()
	return c.afterPanic(cause)
}

func (c check) afterPanic(cause error) error {
	c.stage.DiscardUnread(cause.Error())
	return fmt.Errorf("%w; the check changed nothing, so run it again", cause)
}
