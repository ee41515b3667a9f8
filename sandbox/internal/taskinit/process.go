package taskinit

import (
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/procs"
	"clawrun/sandbox/internal/protocol"
)

const (
	// A process tree gets SIGTERM before SIGKILL, so that git can remove its locks.
	termTime   = time.Second
	killTime   = 5 * time.Second
	killPeriod = 20 * time.Millisecond
)

// process is a started command, with all that it starts.
type process struct {
	// On a terminal, pid leads the session and group is the command. Otherwise they are one.
	pid, group int
	children   *reaper
	source     string
	handed     []int // These are the command's seccomp listener and root directory.
	namespace  []int // A standby's mount namespace is kept open, so that its exit does not wait for the unmounting.
	exited     <-chan unix.WaitStatus
	unmounted  <-chan struct{}
	notStarted *command.Exit
	// linger is how long to wait for the rest of the tree, which must end too if ending is set.
	linger time.Duration
	ending bool
	killed bool
}

// wait forwards signals until the command has ended. If signals closes, nobody
// is waiting any more, and the tree is killed.
func (p *process) wait(signals <-chan syscall.Signal, report func(protocol.Report)) command.Exit {
	var exit command.Exit
	for running := true; running; {
		select {
		case signal, open := <-signals:
			if !open {
				signal, signals = unix.SIGKILL, nil
			}
			p.forward(signal)
		case status := <-p.exited:
			if running = status.Stopped(); running && p.group != p.pid {
				report(protocol.Report{Stopped: true})
			}
			if exit.Code = status.ExitStatus(); status.Signaled() {
				exit.Code = 128 + int(status.Signal())
			}
		}
	}
	if p.notStarted != nil {
		exit = *p.notStarted
	}
	if p.namespace != nil && signals != nil && p.children.none() {
		report(protocol.Report{Exit: &exit, Empty: true})
		<-signals
	}
	ipc.CloseAll(p.namespace)
	switch {
	case p.endsWithin(p.linger):
	case p.ending || exit.Code == 128+int(unix.SIGPIPE):
		exit.Ended = p.end()
	default:
		// With no process left, the mounts are about to go, so the wait is short.
		if exit.Left = names(procs.List("/proc", p.source)); len(exit.Left) == 0 {
			p.endsWithin(termTime)
		}
	}
	exit.Quiescent = p.endsWithin(0)
	return exit
}

func (p *process) forward(signal syscall.Signal) {
	switch signal {
	case unix.SIGKILL:
		p.ending, p.killed, p.linger = true, true, 0
	case unix.SIGTERM, unix.SIGHUP:
		p.ending = true
	case unix.SIGCONT:
		p.children.signal(p.pid, p.pid, signal)
	case unix.SIGTSTP:
		if p.group == p.pid {
			signal = unix.SIGSTOP // The kernel discards SIGTSTP for an orphaned process group.
		}
	}
	if p.children.signal(p.pid, -p.group, signal); p.killed {
		p.signalTree(signal)
	}
}

// outlive waits for what the command left running. Any signal ends that.
func (p *process) outlive(signals <-chan syscall.Signal) {
	select {
	case <-p.unmounted:
	case signal := <-signals:
		p.killed = signal != unix.SIGTERM
		p.end()
	}
}

// end ends the tree, and returns the names of what was left of it.
func (p *process) end() []string {
	var ended []string
	if !p.killed {
		ended = p.signalTree(unix.SIGTERM)
		p.endsWithin(termTime)
	}
	for deadline := time.Now().Add(killTime); !p.endsWithin(0) && time.Now().Before(deadline); p.endsWithin(killPeriod) {
		p.signalTree(unix.SIGKILL)
	}
	return ended
}

func (p *process) endsWithin(limit time.Duration) bool {
	select {
	case <-p.unmounted:
		return true
	default:
	}
	select {
	case <-p.unmounted:
		return true
	case <-time.After(limit):
		return false
	}
}

func names(processes []procs.Process) []string {
	var found []string
	for _, process := range processes {
		found = append(found, process.Name)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (p *process) signalTree(signal syscall.Signal) []string {
	return names(slices.DeleteFunc(procs.List("/proc", p.source), func(process procs.Process) bool {
		// Checking again after the pidfd is open rules out a reused PID.
		pidfd, err := unix.PidfdOpen(process.PID, 0)
		if err != nil {
			return true
		}
		defer func() { _ = unix.Close(pidfd) }()
		return !procs.Has("/proc", process.PID, p.source) || unix.PidfdSendSignal(pidfd, signal, nil, 0) != nil
	}))
}
