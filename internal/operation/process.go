package operation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"clawrun/internal/ipc"
	"clawrun/internal/wire"
	"clawrun/sandbox"
	"clawrun/sandbox/command"
	"clawrun/sandbox/reach"
)

var errTimedOut = errors.New("timed out")

type outcome struct {
	command.Exit
	cutShort  error // why it was killed, if it was
	overDisk  bool
	obstacles *wire.Obstacles // if it failed
}

func (c *execution) run(ctx context.Context) (outcome, error) {
	var overlays []sandbox.Overlay
	for _, layer := range c.stage.Layers() {
		overlays = append(overlays, sandbox.Overlay(layer))
	}
	process, err := c.slot.Start(c.request.ID, c.plan.Command, c.caller.Passed, overlays)
	ipc.CloseAll(c.caller.Passed)
	if err != nil {
		return outcome{}, err
	}
	if process.Terminal >= 0 {
		c.caller.Terminal(process.Terminal)
		ipc.CloseAll([]int{process.Terminal})
	}
	if timeout := c.request.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %v", errTimedOut, timeout))
		defer cancel()
	}
	go func() {
		for signal := range c.caller.Signals {
			process.Signal(signal)
		}
	}()
	spare := context.AfterFunc(ctx, func() { process.Signal(syscall.SIGKILL) })
	var ran outcome
	ran.Exit, err = process.Wait()
	if !spare() && ran.Code == 128+int(syscall.SIGKILL) {
		ran.cutShort = context.Cause(ctx)
	}
	if ran.overDisk = process.OverDisk(); err == nil && ran.Code != 0 {
		ran.obstacles = c.obstacles(process.Denials())
	}
	return ran, err
}

func (c *execution) obstacles(denials []reach.Denial) *wire.Obstacles {
	if refused := c.refusedHost.Load(); refused != nil {
		denials = append(denials, *refused)
	}
	view := c.plan.Sandbox.Files
	hidden, redacted := c.slot.Withheld()
	return &wire.Obstacles{
		Denials: denials, Mode: reach.Mode(c.plan.Profile.Network.Mode), Processes: c.plan.Profile.Limits.Processes,
		Roots: view.Roots, Sealed: c.service.Sealed, Hidden: hidden, Redacted: redacted, Shown: view.Readable, Caches: view.Caches,
		Signs: c.service.Grants.Of(c.request.Workspace).Has(wire.GrantSigning),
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
	if len(o.Ended) > 0 {
		notes = append(notes, fmt.Sprintf("ended what the command left running (%s), since nothing may outlive its operation; "+
			"use `wait`, or start and use a server in one command", strings.Join(o.Ended, ", ")))
	}
	if !o.Quiescent {
		notes = append(notes, "some process still has this command's view of the workspace, and what it writes there from now on is not kept; `clawrun stop` ends it")
	}
	return notes
}
