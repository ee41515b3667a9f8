package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/ipc"
	"clawrun/internal/safefs"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/limits"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/supervisor"
)

// ErrTaskLost means that the task ended under a command, and took it along.
var ErrTaskLost = errors.New("the sandbox's task ended unexpectedly")

// Process is a command that is running in a task.
type Process struct {
	// Terminal is the master of its terminal, or -1. The caller must close it.
	Terminal int

	slot     *Slot
	init     *ipc.Conn[protocol.Order, protocol.Report]
	started  time.Time
	attempts attempts
	disk     limits.Disk
	overDisk atomic.Bool
}

// Start runs a command under a name that no other running command has, with an
// overlay on each of the slot's roots. passed holds the descriptors of the spec's
// Passed files, and stays the caller's. After an error other than ErrTaskLost,
// the command has not run.
func (s *Slot) Start(id string, spec command.Spec, passed []int, overlays []Overlay) (*Process, error) {
	places, mounts, err := makeMounts(id, overlays)
	if err != nil {
		return nil, err
	}
	doors, err := s.limit(&spec, id)
	own := slices.Concat(mounts, doors)
	var ends [2]int
	if err == nil {
		ends, err = ipc.Pair()
	}
	if err != nil {
		ipc.CloseAll(own)
		return nil, err
	}
	if temp := spec.Getenv("TMPDIR"); temp != "" && temp[0] == '/' && !s.canWrite(temp) {
		spec.Setenv("TMPDIR", "/tmp")
	}
	p := &Process{Terminal: -1, slot: s, init: ipc.NewConn[protocol.Order, protocol.Report](ends[0]), started: time.Now(), attempts: attempts{slot: s}}
	p.disk = s.diskLimit(overlays, p.started)
	if err = s.task.init.Send(protocol.Setup{}, ends[1]); err == nil {
		launch := &protocol.Launch{ID: id, Command: spec, Places: places, Doors: len(doors)}
		err = p.init.Send(protocol.Order{Launch: launch}, slices.Concat([]int{s.view.Namespace}, own, passed)...)
	}
	ipc.CloseAll(append(own, ends[1]))
	var report protocol.Report
	var handed []int
	if err == nil {
		report, handed, err = p.init.Receive()
	}
	if err != nil {
		return nil, p.lost(err)
	}
	if report.Error != "" {
		p.init.Close()
		return nil, errors.New(report.Error)
	}
	go supervisor.Serve(handed[0], func(call *supervisor.Call) supervisor.Answer { return supervisor.WatchSockets(call, &p.attempts) })
	if len(handed) > 1 {
		p.Terminal = handed[1]
	}
	return p, nil
}

func (s *Slot) canWrite(dir string) bool {
	files := s.spec.Files
	found := safefs.Resolve(dir, safefs.FileType).Path
	return safefs.WithinAny(found, slices.Concat(files.Roots, files.Caches)) ||
		protocol.ScratchDirOf(found) != "" && (protocol.ScratchDirOf(files.Home) == "" || !safefs.Within(found, files.Home))
}

// Signal sends a signal to the command's process group, or SIGKILL to its whole
// tree. It does nothing once the command has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.init.Send(protocol.Order{Signal: signal}) }

// Wait returns when the command and all that it started have ended.
func (p *Process) Wait() (command.Exit, error) {
	if p.disk.Most > 0 {
		ended := make(chan struct{})
		defer close(ended)
		go p.disk.Watch(ended, func() {
			p.overDisk.Store(true)
			p.Signal(unix.SIGKILL)
		})
	}
	report, _, err := p.init.Receive()
	if err != nil || report.Exit == nil {
		return command.Exit{}, p.lost(err)
	}
	p.init.Close()
	p.slot.task.network.Tend()
	if p.disk.Most > 0 && p.disk.Exceeded() {
		p.overDisk.Store(true)
	}
	return *report.Exit, nil
}

// lost gives the task's processes time to go, so that they write no more.
func (p *Process) lost(cause error) error {
	p.init.Close()
	p.slot.task.abandon()
	select {
	case <-p.slot.task.ended:
	case <-time.After(5 * time.Second):
	}
	return fmt.Errorf("%w (%w)", ErrTaskLost, cause)
}
