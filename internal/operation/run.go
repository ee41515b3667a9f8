// Package operation carries out what clients ask for, with the sandbox and the store.
package operation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"clawrun/internal/ipc"
	"clawrun/internal/wire"
	"clawrun/sandbox"
	"clawrun/sandbox/command"
	"clawrun/snapshot"
)

// Service is the daemon's work, without its socket.
type Service struct {
	Store   *snapshot.Store
	Sandbox *sandbox.Runtime
}

// Caller is the client of a running command.
type Caller struct {
	PID      int
	Passed   []int // descriptors, which Run closes
	Signals  <-chan syscall.Signal
	Terminal func(master int)
}

var errTimedOut = errors.New("timed out")

// Run is an operation's whole life: admit, run, collect, judge, commit. When ctx
// ends, the command is killed, and what it wrote is committed as in a plain shell.
func (s *Service) Run(ctx context.Context, request *wire.Run, caller Caller) (wire.Reply, error) {
	task, stage, err := s.admit(request, caller)
	if err != nil {
		ipc.CloseAll(caller.Passed)
		return wire.Reply{}, err
	}
	defer task.Release()

	ran, err := run(ctx, task, stage, request, caller)
	if errors.Is(err, sandbox.ErrTaskLost) {
		return wire.Reply{}, salvage(stage, request.ID, err)
	} else if err != nil {
		_, _ = stage.Discard(err.Error())
		return wire.Reply{}, fmt.Errorf("the command did not run: %w", err)
	}
	reply := wire.Reply{Notes: ran.notes()}

	err = stage.Collect(&ran.Code)

	var op snapshot.Operation
	switch _, clash := errors.AsType[*snapshot.ConflictError](err); {
	case err != nil && !clash:
		return reply, giveUp(stage, err)
	case request.DryRun:
		op, err = stage.Discard("it was a dry run")
	case clash:
		return reply, hold(stage, request.ID, err, "while the command ran, ")
	default:
		op, err = commit(stage, request.ID, ran.Quiescent)
	}
	if err != nil {
		return reply, err
	}
	reply.Ran = &wire.Ran{Operation: viewOf(op), Code: ran.Code, TimedOut: errors.Is(ran.cutShort, errTimedOut)}
	if request.DryRun {
		reply.Ran.Operation, err = s.detailedView(op)
	}
	return reply, err
}

// admit gets the task first, so that a command that cannot be confined leaves no trace.
func (s *Service) admit(request *wire.Run, caller Caller) (*sandbox.Task, *snapshot.Stage, error) {
	task, err := s.Sandbox.Acquire(sandbox.Spec{
		Workspace: request.Workspace, Layers: s.Store.LayersDir(), Home: request.Home, SearchPath: request.SearchPath, Caller: caller.PID,
	})
	if err != nil {
		return nil, nil, err
	}
	op := snapshot.Operation{
		ID: request.ID, Kind: snapshot.KindCommand, Mode: snapshot.ModeStaged,
		Workspace: request.Workspace, Dir: request.Command.Dir, Argv: request.Command.Argv, Intent: request.Intent,
	}
	if op.Workspace == "" {
		op.Mode = snapshot.ModeReadOnly
	}
	stage, err := s.Store.Begin(op)
	if err != nil {
		task.Release()
		return nil, nil, fmt.Errorf("the command did not run, since it could not be recorded (%w); %s", err, remedyFor(err))
	}
	return task, stage, nil
}

type outcome struct {
	command.Exit
	cutShort error // why it was killed, if it was
}

func run(ctx context.Context, task *sandbox.Task, stage *snapshot.Stage, request *wire.Run, caller Caller) (outcome, error) {
	spec := request.Command
	const opVariable = "CLAWRUN_OP="
	spec.Env = append(slices.DeleteFunc(spec.Env, func(v string) bool { return strings.HasPrefix(v, opVariable) }), opVariable+request.ID)
	var overlay sandbox.Overlay
	overlay.Upper, overlay.Work, overlay.UserXattr = stage.Layer()
	process, err := task.Start(request.ID, spec, caller.Passed, overlay)
	ipc.CloseAll(caller.Passed)
	if err != nil {
		return outcome{}, err
	}
	if process.Terminal >= 0 {
		caller.Terminal(process.Terminal)
		ipc.CloseAll([]int{process.Terminal})
	}
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.Timeout, fmt.Errorf("%w after %v", errTimedOut, request.Timeout))
		defer cancel()
	}
	go func() {
		for signal := range caller.Signals {
			process.Signal(signal)
		}
	}()
	spare := context.AfterFunc(ctx, func() { process.Signal(syscall.SIGKILL) })
	var ran outcome
	ran.Exit, err = process.Wait()
	if !spare() && ran.Code == 128+int(syscall.SIGKILL) {
		ran.cutShort = context.Cause(ctx)
	}
	return ran, err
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
