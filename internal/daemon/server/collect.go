package server

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"clawrun/internal/base/panics"
	"clawrun/internal/daemon/retention"
)

const (
	collectEvery = time.Hour
	// A pack with less garbage than this is not worth rewriting unasked.
	backgroundSlack = 0.25
)

// collector runs gc in the background when the daemon is idle, or when gc is long overdue.
type collector struct {
	running  atomic.Bool
	done     sync.WaitGroup
	next     time.Time // next is when to check again whether gc is due.
	justRan  bool
	dueSince time.Time
	size     atomic.Int64 // size is the size of the history after the last collection.
}

// collectIfDue reports whether a collection is under way. leaving means that the daemon is about to exit, so one that is due starts now.
func (d *daemon) collectIfDue(ctx context.Context, leaving bool) bool {
	const lookEvery, quiet, patience = 5 * time.Second, 10 * time.Second, 10 * time.Minute
	c := &d.collector
	switch {
	case c.running.Load():
		return true
	case leaving && c.justRan, !leaving && time.Now().Before(c.next):
		return false
	}
	c.next, c.justRan = time.Now().Add(lookEvery), false
	settings, err := d.commands.Settings.Load()
	if err != nil {
		return false // The next command reports the bad settings.
	}
	keep := retention.Of(settings)
	last, err := os.Stat(d.Home.Collected())
	size := d.commands.Store.Size()
	grown := size > keep.Size && size-c.size.Load() > keep.Size/10
	if err == nil && time.Since(last.ModTime()).Abs() < min(collectEvery, keep.Age/2) && !grown {
		return false
	}
	if c.dueSince.IsZero() {
		c.dueSince = time.Now()
	}
	if !leaving && !d.activity.idleFor(quiet) && time.Since(c.dueSince) < patience {
		return false
	}
	c.running.Store(true)
	c.justRan, c.dueSince, keep.Slack = true, time.Time{}, backgroundSlack
	c.done.Go(func() {
		defer c.running.Store(false)
		err := panics.Catch(func() error {
			_, pruneErr := d.history.Layers.Prune(ctx, keep)
			_, err := d.commands.Store.Collect(ctx, keep, nil)
			return errors.Join(pruneErr, err)
		})
		if err != nil && ctx.Err() == nil {
			slog.Warn("history was not collected; `clawrun gc` says what to do", "error", err)
		}
		c.size.Store(d.commands.Store.Size())
		_ = os.WriteFile(d.Home.Collected(), nil, 0o600) // If this fails, the next start collects again.
	})
	return true
}
