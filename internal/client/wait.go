package client

import (
	"errors"
	"time"

	"clawrun/internal/api"
)

// Wait returns once an operation is settled, or the time is up, with that operation and then each that took its place.
// It asks again if the daemon ends. The request as, if set, limits what it may see. It stops early if alive returns an error.
func (c Client) Wait(wait api.Wait, as *api.Run, alive func() error) (api.Reply, error) {
	const pause, mostFailures = 250 * time.Millisecond, 3
	began, limit := time.Now(), wait.Timeout
	for failures := 0; ; time.Sleep(pause) {
		if limit != nil {
			wait.Timeout = new(max(0, *limit-time.Since(began)))
		}
		var stopped error
		reply, err := c.Ask(api.Request{Wait: &wait, As: as}, func(progress api.Reply) error {
			if len(progress.Operations) > 0 {
				wait.Prefix, failures = progress.Operations[0].ID, 0
			}
			if alive != nil {
				stopped = alive()
			}
			return stopped
		})
		if err == nil {
			if last := reply.Operations[len(reply.Operations)-1]; last.WaitResult() != api.WaitHeld || limit != nil && time.Since(began) >= *limit {
				return reply, nil
			}
			continue
		}
		// A command ends with its daemon, so only a client outside can go on.
		_, refused := errors.AsType[*api.Failure](err)
		if failures++; refused || stopped != nil || c.Inside || failures > mostFailures {
			return reply, err
		}
	}
}
