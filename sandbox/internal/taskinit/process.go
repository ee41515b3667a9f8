package taskinit

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/sandbox/command"
)

// What a command leaves running would write to a layer that has already been
// read, so it is ended: asked first, to let git remove its locks.
const (
	lingerTime = 200 * time.Millisecond // the tail of a process substitution needs a moment
	termTime   = time.Second
	killTime   = 5 * time.Second
	killPeriod = 20 * time.Millisecond
)

// process is a started command, with all that it starts.
type process struct {
	pid        int
	source     string
	listener   int
	exited     <-chan unix.WaitStatus
	unmounted  <-chan struct{}
	notStarted *command.Exit
}

// wait forwards signals until the command and its tree have ended. If signals
// closes, nobody is waiting any more, and the tree is killed.
func (p *process) wait(signals <-chan syscall.Signal) command.Exit {
	var exit command.Exit
	killed := false
	for running := true; running; {
		select {
		case signal, open := <-signals:
			if !open {
				signal, signals = unix.SIGKILL, nil
			}
			killed = killed || signal == unix.SIGKILL
			_ = unix.Kill(-p.pid, signal) // fails only if the group has ended
		case status := <-p.exited:
			running, exit.Code = false, status.ExitStatus()
			if status.Signaled() {
				exit.Code = 128 + int(status.Signal())
			}
		}
	}
	if p.notStarted != nil {
		exit = *p.notStarted
	}
	if !killed && !p.endsWithin(lingerTime) {
		exit.Ended = p.signalTree(unix.SIGTERM)
		p.endsWithin(termTime)
	}
	for deadline := time.Now().Add(killTime); !p.endsWithin(0) && time.Now().Before(deadline); p.endsWithin(killPeriod) {
		p.signalTree(unix.SIGKILL)
	}
	exit.Quiescent = p.endsWithin(0)
	return exit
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

// signalTree signals every process that has the command's mount, which a new
// session or namespace does not shed. It returns their names.
func (p *process) signalTree(signal syscall.Signal) []string {
	var names []string
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// Taken first, the pidfd cannot come to mean another process.
		pidfd, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			continue
		}
		mounts, _ := os.ReadFile("/proc/" + entry.Name() + "/mountinfo")
		if bytes.Contains(mounts, []byte(" "+p.source+" ")) {
			name, _ := os.ReadFile("/proc/" + entry.Name() + "/comm")
			if unix.PidfdSendSignal(pidfd, signal, nil, 0) == nil {
				names = append(names, strings.TrimSpace(string(name)))
			}
		}
		_ = unix.Close(pidfd)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
