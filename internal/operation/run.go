// Package operation carries out what clients ask for, with the sandbox and the store.
package operation

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/docker/go-units"

	"clawrun/internal/access"
	"clawrun/internal/grants"
	"clawrun/internal/handoff"
	"clawrun/internal/ipc"
	"clawrun/internal/wire"
	"clawrun/sandbox"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// Service is the daemon's work, without its socket.
type Service struct {
	Store   *snapshot.Store
	Sandbox *sandbox.Runtime
	Grants  *grants.Book
	Planner *access.Planner
	Sealed  []string // the state directories

	handoffs handoff.Memory
	mu       sync.Mutex
	running  []*execution
}

// Caller is the client of a running command.
type Caller struct {
	PID      int
	Passed   []int // descriptors, which Run closes
	Signals  <-chan syscall.Signal
	Terminal func(master int)
	Errand   func(errand *wire.Errand, fds []int)
}

// execution is one command, from its admission on.
type execution struct {
	service     *Service
	request     *wire.Run
	caller      Caller
	plan        *access.Plan
	slot        *sandbox.Slot
	files       *handoff.Transfer
	stage       *snapshot.Stage
	refusedHost atomic.Pointer[reach.Denial]
}

// Run is an operation's whole life: admit, run, collect, judge, commit. When ctx
// ends, the command is killed, and what it wrote is committed as in a plain shell.
func (s *Service) Run(ctx context.Context, request *wire.Run, caller Caller) (wire.Reply, error) {
	c, err := s.admit(request, caller)
	if err != nil {
		ipc.CloseAll(caller.Passed)
		return wire.Reply{}, err
	}
	defer c.leave()

	ran, err := c.run(ctx)
	if errors.Is(err, sandbox.ErrTaskLost) {
		return wire.Reply{}, salvage(c.stage, request.ID, err)
	} else if err != nil {
		_, _ = c.stage.Discard(err.Error())
		return wire.Reply{}, fmt.Errorf("the command did not run: %w", err)
	}
	reply := wire.Reply{Notes: ran.notes()}
	if ran.overDisk {
		return reply, c.discardOverDisk()
	}

	reply.Notes = append(reply.Notes, c.files.Finish(c.stage.AddTransient, request.DryRun)...)
	err = c.stage.Collect(&ran.Code)

	var op snapshot.Operation
	switch _, clash := errors.AsType[*snapshot.ConflictError](err); {
	case err != nil && !clash:
		return reply, giveUp(c.stage, err)
	case request.DryRun:
		op, err = c.stage.Discard("it was a dry run")
	case clash:
		return reply, c.holdClash(err, &reply)
	default:
		if err = c.judge(&reply); err == nil {
			op, err = commit(c.stage, request.ID, ran.Quiescent)
		}
	}
	if err != nil {
		return reply, err
	}
	reply.Ran = &wire.Ran{Operation: viewOf(op), Code: ran.Code, TimedOut: errors.Is(ran.cutShort, errTimedOut), Obstacles: ran.obstacles}
	if request.DryRun {
		reply.Ran.Operation, err = s.detailedView(op)
	}
	return reply, err
}

// admit gets the task first, so that a command that cannot be confined leaves no trace.
func (s *Service) admit(request *wire.Run, caller Caller) (_ *execution, err error) {
	c := &execution{service: s, request: request, caller: caller}
	if c.plan, err = s.Planner.Plan(request); err != nil {
		return nil, err
	}
	c.plan.Sandbox.Caller = caller.PID
	if c.slot, err = s.Sandbox.Acquire(c.plan.Sandbox); err != nil {
		return nil, err
	}
	if err = c.carryIn(); err == nil {
		err = c.begin()
	}
	if err != nil {
		c.slot.Release()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = append(s.running, c)
	return c, nil
}

func (c *execution) carryIn() (err error) {
	view := c.plan.Sandbox.Files
	hidden, _ := c.slot.Withheld()
	// What the view shows or hides there is not the task's own.
	excluded := slices.Concat(view.Roots, view.Readable, hidden)
	if home := path.Clean(view.Home); home != "/" && home != "/tmp" && home != "/var/tmp" {
		excluded = append(excluded, home)
	}
	c.files, err = c.service.handoffs.Begin(c.request.Command.Argv, c.request.Command.Getenv("TMPDIR"), c.slot.Scratch(), excluded)
	return err
}

func (c *execution) begin() (err error) {
	op := snapshot.Operation{
		ID: c.request.ID, Kind: snapshot.KindCommand, Mode: snapshot.ModeStaged, Profile: c.plan.Profile.Name, Removed: c.plan.Removed,
		Workspace: c.request.Workspace, Dir: c.request.Command.Dir, Argv: c.request.Command.Argv, Intent: c.request.Intent,
	}
	var roots []snapshot.Root
	for _, root := range c.plan.Sandbox.Files.Roots {
		covered, hidden := c.slot.Masks(root)
		roots = append(roots, snapshot.Root{Path: root, Covered: covered, Hidden: hidden})
	}
	if len(roots) == 0 {
		op.Mode = snapshot.ModeReadOnly
	}
	if c.stage, err = c.service.Store.Begin(op, roots); err != nil {
		return fmt.Errorf("the command did not run, since it could not be recorded (%w); %s", err, remedyFor(err))
	}
	return nil
}

func (c *execution) leave() {
	s := c.service
	s.mu.Lock()
	s.running = slices.DeleteFunc(s.running, func(other *execution) bool { return other == c })
	s.mu.Unlock()
	c.slot.Release()
}

func (c *execution) discardOverDisk() error {
	reason := "it wrote more than its limit, " + units.BytesSize(float64(c.plan.Profile.Limits.Disk.Bytes))
	_, _ = c.stage.Discard(reason)
	return fmt.Errorf("ended the command and kept none of its changes to the workspace, since %s; the user can raise limits.disk in the profile %s or in .clawrun.toml",
		reason, c.plan.Profile.Name)
}
