package syncer

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/policy/ceiling"
)

const (
	usualInterval = time.Minute
	// The settings and the holds are looked at no more often than this.
	lookEvery = time.Second
	// After each failure the pause doubles, up to longestPause.
	firstPause, longestPause = 2 * time.Second, 15 * time.Minute
	// A sync that is cut off keeps what it has sent.
	patience, patienceAtExit = 5 * time.Minute, 30 * time.Second
)

// Background is the daemon's own syncs. Its methods never wait for the bucket.
type Background struct {
	machine Machine
	changed func() <-chan struct{}
	held    func() []string
	poke    chan struct{}

	mu  sync.Mutex
	env []string
	// heard counts the callers. The daemon waits to exit after the first wanted of them, and may after the first flushed.
	heard, wanted, flushed int
}

// NewBackground returns the syncs of a machine, whose Getenv it sets. changed returns a channel that closes at the next change in history, and held the IDs that wait for a decision.
func NewBackground(machine Machine, changed func() <-chan struct{}, held func() []string) *Background {
	return &Background{machine: machine, changed: changed, held: held, poke: make(chan struct{}, 1)}
}

// Hear takes a trusted caller's variables. A group of which the caller has none stays as it was, since agents often start with few.
func (b *Background) Hear(env []string) {
	env = api.SyncVariables(env)
	b.mu.Lock()
	defer b.mu.Unlock()
	kept := slices.DeleteFunc(slices.Clone(b.env), func(older string) bool {
		group := api.SyncGroup(older)
		return slices.ContainsFunc(env, func(newer string) bool { return api.SyncGroup(newer) == group })
	})
	b.env, b.heard = slices.Concat(env, kept), b.heard+1
	b.wake()
}

func (b *Background) wake() {
	select {
	case b.poke <- struct{}{}:
	default:
	}
}

// Flush has what is new sent now, and reports whether that has been tried since the last caller.
func (b *Background) Flush() bool {
	if set, err := b.machine.settings(api.Sync{}); err != nil || set.URL == "" {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wanted = b.heard
	b.wake()
	return b.flushed == b.heard
}

// Pending returns the state of the configured chain and how far it has read, or nil if there is none.
func (b *Background) Pending() (_ *api.SyncStatus, cursor []byte) {
	set, err := b.machine.settings(api.Sync{})
	if err != nil {
		return &api.SyncStatus{URL: set.URL, Error: err.Error()}, nil
	} else if set.URL == "" {
		return nil, nil
	}
	own := stateOf(b.machine.Home, set.URL, set.Anonymize)
	status := own.status()
	status.URL, status.Anonymized, status.State = set.URL, set.Anonymize, string(own)
	return &status, own.cursor()
}

// schedule decides when to sync.
type schedule struct {
	// unsent means that history may have something that the bucket lacks.
	unsent bool
	// held has the operations that waited at the last attempt.
	held     []string
	last     time.Time
	failures int
}

// due returns when the next sync is to start, if there is a reason for one.
func (s *schedule) due(every time.Duration, held []string) (at time.Time, needed bool) {
	switch {
	case !slices.Equal(held, s.held):
		return s.last, true
	case s.failures > 0:
		return s.last.Add(min(firstPause<<min(s.failures-1, 16), longestPause)), true
	default:
		return s.last.Add(every), s.unsent || len(held) > 0
	}
}

// Run syncs until ctx ends, and starts once a caller has been heard.
func (b *Background) Run(ctx context.Context) {
	plan := schedule{unsent: true}
	var changed <-chan struct{}
	for alarm := (<-chan time.Time)(nil); ; {
		select {
		case <-ctx.Done():
			return
		case <-b.poke:
		case <-alarm:
		case <-changed:
			plan.unsent, changed = true, nil
		}
		alarm = nil
		if set, err := b.machine.settings(api.Sync{}); err == nil && set.URL != "" {
			select {
			case <-changed:
				plan.unsent = true
			default:
			}
			changed = b.changed()
			alarm = b.syncIfDue(ctx, set, &plan)
		}
		select {
		case <-ctx.Done():
		case <-time.After(lookEvery):
		}
	}
}

// syncIfDue returns a channel that says when to look again, or nil if only a change calls for that.
func (b *Background) syncIfDue(ctx context.Context, set ceiling.Sync, plan *schedule) <-chan time.Time {
	b.mu.Lock()
	env, wanted, flushing := b.env, b.wanted, b.wanted > b.flushed
	b.mu.Unlock()
	held, every := b.held(), set.Interval(usualInterval)
	// Without a caller's variables, it could reach another store than the user means.
	if at, needed := plan.due(every, held); len(env) > 0 && needed && (flushing || !time.Now().Before(at)) {
		limit := patience
		if flushing {
			limit = patienceAtExit
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		plan.held, plan.unsent = held, false
		if plan.failures++; b.sync(ctx, set, env, plan.failures == 1) {
			plan.failures = 0
		}
		plan.last = time.Now()
	}
	b.mu.Lock()
	b.flushed = wanted
	b.mu.Unlock()
	if at, needed := plan.due(every, held); needed && len(env) > 0 {
		return time.After(time.Until(at))
	}
	return nil
}

// sync reports whether it succeeded. Of a series of failures, only the first is logged.
func (b *Background) sync(ctx context.Context, set ceiling.Sync, env []string, logFailure bool) bool {
	machine := b.machine
	machine.Getenv = func(name string) string {
		for _, variable := range env {
			if value, found := strings.CutPrefix(variable, name+"="); found {
				return value
			}
		}
		return ""
	}
	err := panics.Catch(func() error {
		result, err := machine.sync(ctx, set)
		for _, note := range result.Notes {
			slog.Info("sync", "note", note)
		}
		return err
	})
	if err != nil && logFailure {
		slog.Warn("could not sync", "error", err)
	}
	return err == nil
}
