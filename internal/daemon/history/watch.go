package history

import (
	"context"
	"time"

	"clawrun/internal/api"
)

// heartbeat is how often a client that waits is sent an empty reply, which fails once it has gone.
const heartbeat = 5 * time.Second

// watch tells the client of each change in history, for as long as it listens. The first reply comes at once.
func (a asker) watch(ctx context.Context) (api.Reply, error) {
	for {
		changed := a.Store.Changed()
		if err := a.send(api.Reply{Changed: true}); err != nil || !a.await(ctx, changed) {
			return api.Reply{}, nil //nolint:nilerr // A client ends its watch by leaving.
		}
	}
}

// await reports whether the channel was closed before the client left or ctx ended.
func (a asker) await(ctx context.Context, changed <-chan struct{}) bool {
	for {
		select {
		case <-changed:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(heartbeat):
			if a.send(api.Reply{}) != nil {
				return false
			}
		}
	}
}
