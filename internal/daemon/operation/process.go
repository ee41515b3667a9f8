package operation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
	"clawrun/sandbox/command"
	"clawrun/sandbox/reach"
)

var errTimedOut = errors.New("timed out")

type outcome struct {
	command.Exit
	goesOn    bool  // it left something running
	cutShort  error // why it was killed, if it was
	overDisk  bool
	obstacles *api.Obstacles // if it failed
}

// start runs the command. After an error, it has been seen off.
func (c *execution) start() error {
	c.ended = make(chan struct{})
	s := c.service
	// Listed first, since its tools may come to the desk at once.
	c.settling.Lock()
	defer c.settling.Unlock()
	s.mu.Lock()
	s.running = append(s.running, c)
	s.mu.Unlock()
	if err := c.process.Start(c.plan.Command, c.caller.Passed); err != nil {
		close(c.ended)
		c.discard(err)
		c.leave()
		return fmt.Errorf("the command did not run: %w", err)
	}
	if c.process.Terminal >= 0 {
		c.caller.Terminal(c.process.Terminal)
		ipc.CloseAll([]int{c.process.Terminal})
	}
	panics.Go(c.follow)
	return nil
}

func (c *execution) wait(ctx context.Context) (ran outcome, err error) {
	if timeout := c.request.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %v", errTimedOut, timeout))
		defer cancel()
	}
	var over atomic.Bool
	signal := func(signal syscall.Signal) {
		if signal == syscall.SIGINT || signal == syscall.SIGTERM || signal == syscall.SIGHUP || signal == syscall.SIGKILL {
			c.attempt(func() { c.noticeServer(0) })
		}
		if !over.Load() {
			c.process.Signal(signal)
		}
	}
	go func() {
		for received := range c.caller.Signals {
			signal(received)
		}
	}()
	spare := context.AfterFunc(ctx, func() { signal(syscall.SIGKILL) })
	ran.Exit, err = c.process.Wait()
	over.Store(true)
	if !spare() && ran.Code == 128+int(syscall.SIGKILL) {
		ran.cutShort = context.Cause(ctx)
	}
	ran.overDisk, ran.goesOn = c.process.OverDisk(), err == nil && !ran.Quiescent
	if err == nil && ran.Code != 0 {
		c.attempt(func() { ran.obstacles = c.obstacles(c.process.Denials()) })
	}
	return ran, err
}

func (c *execution) obstacles(denials []reach.Denial) *api.Obstacles {
	if refused := c.refusedHost.Load(); refused != nil {
		denials = append(denials, *refused)
	}
	view := c.plan.Sandbox.Files
	hidden, redacted := c.lease.Withheld()
	return &api.Obstacles{
		Denials: denials, Mode: reach.Mode(c.plan.Profile.Network.Mode), Processes: c.plan.Profile.Limits.Processes,
		Roots: view.Roots, Sealed: c.service.Sealed, Hidden: hidden, Redacted: redacted, Shown: view.Readable, Caches: view.Caches, Home: view.Home,
		Debugging:   slices.Collect(maps.Values(c.service.Browsers.Ports())),
		CouldBeLive: c.recording == nil && c.couldBeLive(),
		Signs:       c.service.Grants.Of(c.request.Workspace).Has(api.GrantSigning),
	}
}

func (o outcome) notes() []string {
	var notes []string
	if o.Problem != "" {
		notes = append(notes, o.Problem)
	}
	if o.cutShort != nil {
		notes = append(notes, fmt.Sprintf("the command was killed: %v", o.cutShort))
	}
	if len(o.Ended) > 0 && o.Code < 128 {
		notes = append(notes, fmt.Sprintf("also ended what the command had started (%s)", strings.Join(o.Ended, ", ")))
	}
	return notes
}
