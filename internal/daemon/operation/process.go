package operation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
	"clawrun/profiles"
	"clawrun/sandbox/command"
)

var errTimedOut = errors.New("timed out")

// outcome is how a command's first process ended.
type outcome struct {
	command.Exit
	goesOn    bool  // goesOn means that it left something running.
	killedFor error // killedFor says why it was killed, if it was.
	lost      error // lost says why its task died, if it did.
	overDisk  bool
	obstacles *api.Obstacles // obstacles may explain its failure.
}

// start runs the command. After an error, its record has been ended and its lease released.
func (c *execution) start(ctx context.Context) error {
	c.job.settling.Lock()
	defer c.job.settling.Unlock()
	// The command is registered before it starts, since its tools may use the broker socket at once.
	c.service.enter(c)
	// A client that left before the start was journaled has found no operation to wait for, so its command must write nothing.
	err := context.Cause(ctx)
	if err == nil {
		err = c.process.Start(c.Plan.Command, c.caller.Passed)
	}
	if err != nil {
		close(c.job.ended)
		c.mode.discard(err)
		c.service.leave(c)
		return fmt.Errorf("the command did not run: %w", err)
	}
	if c.process.Terminal >= 0 {
		c.caller.Terminal(c.process.Terminal)
		ipc.CloseAll([]int{c.process.Terminal})
	}
	panics.Go(c.job.follow)
	return nil
}

func (c *execution) wait(ctx context.Context) (ran outcome) {
	if timeout := c.Request.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %v", errTimedOut, timeout))
		defer cancel()
	}
	var over atomic.Bool
	signal := func(signal syscall.Signal) {
		if signal == syscall.SIGINT || signal == syscall.SIGTERM || signal == syscall.SIGHUP || signal == syscall.SIGKILL {
			c.notices.attempt(func() { c.job.noticeServer(0) })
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
	ran.Exit, ran.lost = c.process.Wait()
	over.Store(true)
	if !spare() && ran.Code == 128+int(syscall.SIGKILL) {
		ran.killedFor = context.Cause(ctx)
	}
	ran.overDisk, ran.goesOn = c.process.OverDisk(), ran.lost == nil && !ran.Quiescent
	if ran.lost == nil && (ran.Code != 0 || c.agent != nil) {
		c.notices.attempt(func() { ran.obstacles = c.obstacles() })
	}
	if ran.lost == nil {
		c.notices.attempt(func() { c.holdBlocked(ran) })
	}
	return ran
}

func (c *execution) obstacles() *api.Obstacles {
	denials := c.process.Denials()
	if refused := c.refusedHost.Load(); refused != nil {
		denials = append(denials, *refused)
	}
	obstacles := c.Obstacles()
	obstacles.Denials, obstacles.CouldBeLive = denials, c.Staged && c.couldBeLive()
	obstacles.Live, obstacles.NoWorkspace = !c.Staged && c.Request.Agent == nil, c.Request.Workspace == ""
	obstacles.HomeReadOnly = c.Plan.Profile.Filesystem.Outside != profiles.Hold
	obstacles.Docker, obstacles.DockerLogins = c.Plan.Engines != nil, c.Plan.DockerLogins
	return obstacles
}

func (o outcome) notes() []string {
	var notes []string
	if o.Problem != "" {
		notes = append(notes, o.Problem)
	}
	if o.killedFor != nil {
		notes = append(notes, fmt.Sprintf("the command was killed: %v", o.killedFor))
	}
	if len(o.Ended) > 0 && o.Code < 128 {
		notes = append(notes, fmt.Sprintf("also ended what the command had started (%s)", strings.Join(o.Ended, ", ")))
	}
	return notes
}
