package sandbox

import (
	"log/slog"
	"strconv"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Recorder is told of each change that a live command is about to make, by
// absolute paths without symlinks. An error refuses the call, with its errno if it has one.
type Recorder interface {
	// Create is for a call that makes an entry, or fails if there is one.
	Create(path string) error
	// Write is for one that lets a file's content be changed, or creates the file.
	Write(path string) error
	Remove(path string) error
	// Adjust is for one that sets attributes or times.
	Adjust(path string, byDescriptor bool) error
	// Link's source is "" for a file that has no name.
	Link(source, path string) error
	// Move must call rename, if it allows the call.
	Move(source, path string, exchange bool, rename func() error) error
}

// Live gives a command the real roots.
type Live struct {
	Recorder Recorder
	// ReadOnly paths are mounted so, where they exist. The recorder can still let one be removed or replaced.
	ReadOnly []string
	// Redactor may be nil. With one, every open is trapped.
	Redactor Redactor
	// Appends may be nil. With one, each call that could get round O_APPEND is trapped.
	Appends AppendRecorder

	appends appendWatch
}

// keepCovers renews a live command's covers until it ends. A user gets few inotify instances, so only an agent, which runs all day, takes one.
func (p *Process) keepCovers() {
	if p.lease.spec.Apart == "" || p.covers.Watch(p.gone, p.renewCovers) != nil {
		every(tendPeriod, p.gone, p.renewCovers)
	}
}

// renewCovers ends a live command if the covers that it has lost cannot be put back.
func (p *Process) renewCovers() {
	err := p.covers.Renew(p.mountNamespace)
	if err != nil && !safefs.IsMissing(err) {
		slog.Error("ended a live command, which could not be kept from a path", "op", p.id, "error", err)
		p.Signal(unix.SIGKILL)
	}
}

// mountNamespace returns the path of the command's mount namespace, or "" if it has no process left.
func (p *Process) mountNamespace() string {
	if processes := p.Processes(); len(processes) > 0 {
		return p.lease.task.proc() + "/" + strconv.Itoa(processes[0].PID) + "/ns/mnt"
	}
	return ""
}
