package server

import (
	"context"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/snapshot"
)

// Syncer sends the machine's records to a team's bucket. Only Run may wait for that bucket.
type Syncer interface {
	Run(context.Context)
	// Hear gets each trusted caller's environment.
	Hear(env []string)
	// Flush reports whether an idle daemon may exit, and otherwise starts a last sync.
	Flush() bool
	// Pending returns the state of the configured chain and how far it has read, or nil if there is none.
	Pending() (_ *api.SyncStatus, cursor []byte)
}

// SyncSource is what a Syncer gets of the daemon.
type SyncSource struct {
	Ask func(api.Request) (api.Reply, error)
	// Changed returns a channel that closes at the next change in history.
	Changed func() <-chan struct{}
	// Held returns the IDs of the operations that wait for a decision.
	Held func() []string
}

// startSyncs starts the daemon's own syncs. stop waits only for a request that one of them has under way, and never for the bucket.
func (d *daemon) startSyncs(ctx context.Context) (stop func()) {
	var asking sync.Mutex
	store := d.commands.Store
	ctx, cancel := context.WithCancel(ctx)
	d.syncer = d.NewSyncer(d.Options, SyncSource{
		Changed: store.Changed,
		Ask: func(request api.Request) (api.Reply, error) {
			asking.Lock()
			defer asking.Unlock()
			switch {
			case ctx.Err() != nil:
				return api.Reply{}, errStopped
			case request.Since != nil:
				return d.history.Since(ctx, request.Since)
			case request.Allow != nil:
				return d.allow(request)
			}
			return d.commands.Answer(request)
		},
		Held: func() (ids []string) {
			asking.Lock()
			defer asking.Unlock()
			if ctx.Err() == nil {
				for _, op := range store.Held() {
					ids = append(ids, op.ID)
				}
			}
			return ids
		},
	})
	store.KeepSince(func() []snapshot.Cursor {
		if status, cursor := d.syncer.Pending(); status != nil {
			return []snapshot.Cursor{cursor}
		}
		return nil
	})
	panics.Go(func() { d.syncer.Run(ctx) })
	return func() {
		asking.Lock()
		defer asking.Unlock()
		cancel()
	}
}

// hear passes on the environment of a caller outside the sandbox.
func (d *daemon) hear(request api.Request) {
	if request.Run != nil {
		d.syncer.Hear(request.Run.Trusted().Env)
	} else if len(request.SyncEnv) > 0 {
		d.syncer.Hear(request.SyncEnv)
	}
}

// syncStatus describes the configured chain. What it has yet to append waits too.
func (d *daemon) syncStatus() []api.SyncStatus {
	status, cursor := d.syncer.Pending()
	if status == nil {
		return nil
	}
	ops, _, _ := d.commands.Store.Since(cursor) // The next sync reports an error.
	for range ops {
		status.Waiting++
	}
	return []api.SyncStatus{*status}
}
