package sandbox

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"clawrun/internal/ipc"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/protocol"
)

// ErrTaskLost means that the task ended under a command, and took it along.
var ErrTaskLost = errors.New("the sandbox's task ended unexpectedly")

// Overlay is an empty layer to mount over the workspace. Its paths are relative
// to the Spec's Layers.
type Overlay struct {
	Upper, Work string
	UserXattr   bool
}

// Process is a command that is running in a task.
type Process struct {
	// Terminal is the master of its terminal, or -1. The caller must close it.
	Terminal int

	task *Task
	init *ipc.Conn[protocol.Order, protocol.Report]
}

// Start runs a command under a name that no other running command has. passed
// holds the descriptors of the spec's Passed files, and stays the caller's.
// After an error other than ErrTaskLost, the command has not run.
func (t *Task) Start(id string, spec command.Spec, passed []int, overlay Overlay) (*Process, error) {
	ends, err := ipc.Pair()
	if err != nil {
		return nil, err
	}
	p := &Process{Terminal: -1, task: t, init: ipc.NewConn[protocol.Order, protocol.Report](ends[0])}
	err = t.init.Send(protocol.Setup{}, ends[1])
	ipc.CloseAll(ends[1:])
	if err == nil {
		err = p.init.Send(protocol.Order{Launch: &protocol.Launch{ID: id, Command: spec, Overlay: protocol.Overlay(overlay)}}, passed...)
	}
	var report protocol.Report
	var terminal []int
	if err == nil {
		report, terminal, err = p.init.Receive()
	}
	if err != nil {
		return nil, p.lost(err)
	}
	if report.Error != "" {
		p.init.Close()
		return nil, errors.New(report.Error)
	}
	if len(terminal) > 0 {
		p.Terminal = terminal[0]
	}
	return p, nil
}

// Signal sends a signal to the command's process group, or SIGKILL to its whole
// tree. It does nothing once the command has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.init.Send(protocol.Order{Signal: signal}) }

// Wait returns when the command and all that it started have ended.
func (p *Process) Wait() (command.Exit, error) {
	report, _, err := p.init.Receive()
	if err != nil || report.Exit == nil {
		return command.Exit{}, p.lost(err)
	}
	p.init.Close()
	return *report.Exit, nil
}

// lost gives the task's processes time to go, so that they write no more.
func (p *Process) lost(cause error) error {
	p.init.Close()
	p.task.abandon()
	select {
	case <-p.task.ended:
	case <-time.After(5 * time.Second):
	}
	return fmt.Errorf("%w (%w)", ErrTaskLost, cause)
}
