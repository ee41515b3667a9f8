package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/command"
	"clawrun/sandbox/internal/covers"
	"clawrun/sandbox/internal/fixup"
	"clawrun/sandbox/internal/limits"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/procs"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/reader"
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/reach"
)

// ErrTaskLost means that the task ended under a command, and took it along.
var ErrTaskLost = errors.New("the sandbox's task ended unexpectedly")

// Work says how a command gets its roots, and whom to tell of what it does.
type Work struct {
	// A command has either an overlay on each root, or is live.
	Overlays []Overlay
	Live     *Live
	// Reader may be set for a command with overlays.
	Reader *Reader
	// Alone ends what the command leaves running.
	Alone bool
	// Prompt, if set, is called when a shell opens command.PromptPath, which waits for it.
	Prompt func(line string, status int)
	// Changing, if set, is called just before a staged command writes, replaces or adjusts a regular file. The path is absolute.
	// If the command appends to the file, its overlay has copied it up by then.
	Changing func(name string, appends bool)
	// Stopped is called when a command on a terminal is suspended.
	Stopped func()
	// Opening serves each of the command's connections to one of the network's Opened services, and returns when that has ended.
	// The context ends with the task. Without this function, such a connection is refused.
	Opening func(context.Context, reach.Opening)
	// Connecting is asked before each connection to one of the network's Gated services, which waits for it. The address is
	// HOST:PORT as the service has it, or a socket's path. An error, which is an errno, refuses the connection. traffic is then
	// told what happens on it.
	Connecting func(address string) (traffic func(reach.Traffic), err error)
}

// Process is a command that is running in a task.
type Process struct {
	// Terminal is the master of its terminal, or -1. The caller must close it.
	Terminal int

	lease    *Lease
	id       string
	mountID  string // This names the mounts by which its processes are known.
	work     Work
	init     *initConn
	started  time.Time
	gone     chan struct{}
	attempts attempts
	disk     limits.Disk
	overDisk atomic.Bool

	made      mounts.Detached
	root      supervisor.View
	overlays  []*fixup.Overlay
	covers    *covers.Set
	redaction *redaction
	reader    *reader.Reader
	lastCalls sync.Map // This maps a thread ID to its lastCall.
	accesses  accessLog
	moves     moveLog
	outside   func(absolute string)
}

// Prepare makes the mounts of a command, under a name that no other running command has. Call Start next.
func (s *Lease) Prepare(id string, work Work) (*Process, error) {
	p := &Process{Terminal: -1, lease: s, id: id, mountID: id, work: work, gone: make(chan struct{}), attempts: attempts{lease: s}}
	for _, overlay := range work.Overlays {
		p.overlays = append(p.overlays, &fixup.Overlay{Root: overlay.Root, Upper: overlay.Upper, Redirects: !overlay.UserXattr})
	}
	p.overlays = append(p.overlays, s.homeFixUps()...)
	var err error
	if work.Live != nil {
		if err = s.CanGoLive(); err == nil {
			hidden, redacted := s.Withheld()
			p.covers, err = covers.New(s.spec.Files.Roots, slices.Concat(hidden, redacted), slices.Concat(work.Live.ReadOnly, s.below.Files), s.task.dir+"/empty")
		}
		if work.Live.Redactor != nil {
			p.redaction = p.newRedaction()
		}
	}
	if err == nil {
		err = p.makeMounts()
	}
	return p, err
}

// Start runs the command. passed holds the descriptors of the spec's Passed
// files, and stays the caller's. After an error other than ErrTaskLost, the command has not run.
func (p *Process) Start(spec command.Spec, passed []int) error {
	s := p.lease
	cgroups, err := s.limit(&spec, p.id, p.work.Live != nil)
	p.offerReadOnlyView(&spec)
	own := slices.Concat(p.made.FDs, cgroups)
	if temp := spec.Getenv("TMPDIR"); temp != "" && temp[0] == '/' && !s.canWrite(temp) {
		spec.Setenv("TMPDIR", "/tmp")
	}
	launch := &protocol.Launch{
		ID: p.mountID, Command: spec, Places: p.made.Places, Cgroups: len(cgroups), Alone: p.work.Alone,
		Live: p.work.Live != nil, Reads: p.redaction != nil, Appends: p.work.Live.watchesAppends(), Reader: p.reader != nil,
	}
	order, encodeErr := ipc.Encode(protocol.Order{Launch: launch})
	if err = cmp.Or(err, encodeErr); err == nil {
		p.init, err = s.task.commandSocket()
	}
	if err != nil {
		ipc.CloseAll(own)
		return err
	}
	p.started = time.Now()
	err = p.init.SendFrame(order, slices.Concat([]int{s.namespace()}, own, passed)...)
	ipc.CloseAll(own)
	if len(p.work.Overlays) > 0 {
		s.staged = &staging{overlay: p.work.Overlays[0], plain: spec.Terminal == nil && len(cgroups) == 0}
	}
	var report protocol.Report
	var handed []int
	if err == nil {
		report, handed, err = p.init.Receive()
	}
	if err != nil {
		return p.lost(err)
	}
	if report.Error != "" {
		p.init.Close()
		return errors.New(report.Error)
	}
	if p.root = supervisor.View(handed[1]); len(handed) > 2 {
		p.Terminal = handed[2]
	}
	p.supervise(handed[0])
	return nil
}

func (p *Process) supervise(listener int) {
	if p.redaction != nil {
		p.redaction.copies.SetRoot(int(p.root))
		go p.watch(p.redaction.follow)
	}
	go func() {
		defer ipc.CloseAll([]int{int(p.root)})
		if p.redaction != nil {
			defer p.redaction.copies.SetRoot(-1)
		}
		supervisor.Serve(listener, func(call *supervisor.Call) supervisor.Answer {
			p.lease.task.stir()
			return p.answer(call)
		})
	}()
	if p.disk = p.lease.diskLimit(p.work.Overlays, p.started); p.disk.Most > 0 {
		go p.watch(func() {
			p.disk.Watch(p.gone, func() {
				p.overDisk.Store(true)
				p.Signal(unix.SIGKILL)
			})
		})
	}
	if p.covers != nil {
		go p.watch(p.keepCovers)
	}
}

// watch ends the command if what keeps it within its bounds panics.
func (p *Process) watch(keep func()) {
	if panics.Catch(func() error { keep(); return nil }) != nil {
		p.Signal(unix.SIGKILL)
	}
}

func (s *Lease) canWrite(dir string) bool {
	files := s.spec.Files
	found := safefs.Resolve(dir, safefs.FileType).Path
	return safefs.WithinAny(found, slices.Concat(files.Roots, files.Caches)) ||
		protocol.ScratchDirOf(found) != "" && (protocol.ScratchDirOf(files.Home) == "" || !safefs.Within(found, files.Home))
}

// Signal sends a signal to the command's process group, or SIGKILL to its whole
// tree. Once the command has ended, it ends what that left running.
func (p *Process) Signal(signal syscall.Signal) { _ = p.init.Send(protocol.Order{Signal: signal}) }

// Wait returns when the command has ended. Unless the exit is Quiescent, call Wait
// once more: it then returns when all that the command started has ended too.
func (p *Process) Wait() (command.Exit, error) {
	report, _, err := p.init.Receive()
	for ; err == nil && (report.Stopped || report.Empty && !p.wroteNothing()); report, _, err = p.init.Receive() {
		if report.Stopped {
			p.work.Stopped()
		} else {
			_ = p.init.Send(protocol.Order{})
		}
	}
	if err != nil || report.Exit == nil {
		return command.Exit{}, p.lost(err)
	}
	if p.redaction.exited(report.Last); report.Last {
		p.init.Close()
		close(p.gone)
	} else if report.Empty {
		report.Exit.Quiescent, p.lease.unmounting = true, p.init
		close(p.gone)
	}
	p.lease.task.network.Tend()
	if p.disk.Most > 0 && p.disk.Exceeded() {
		p.overDisk.Store(true)
	}
	return *report.Exit, nil
}

// wroteNothing reports whether all the uppers are empty. If no process is left either, no file is open for writing, and none can be opened.
func (p *Process) wroteNothing() bool {
	return !slices.ContainsFunc(p.work.Overlays, func(overlay Overlay) bool {
		upper, err := safefs.Open(overlay.Upper)
		if err != nil {
			return true
		}
		defer upper.Close()
		wrote, err := upper.HasNames()
		return err != nil || wrote
	}) && !p.lease.WroteHome()
}

// lost gives the task's processes time to go, so that they write no more.
func (p *Process) lost(cause error) error {
	p.init.Close()
	close(p.gone)
	p.lease.task.abandon()
	select {
	case <-p.lease.task.ended:
	case <-time.After(5 * time.Second):
	}
	p.redaction.exited(true)
	return fmt.Errorf("%w (%w)", ErrTaskLost, cause)
}

// Member is one of a command's processes. Its PID is the one that commands see.
type Member struct {
	PID  int
	Name string
}

// Processes lists the command's whole tree.
func (p *Process) Processes() []Member {
	var members []Member
	for _, process := range procs.List(p.lease.task.proc(), protocol.MountSource(p.mountID)) {
		if process.Name != protocol.InitName {
			members = append(members, Member(process))
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return a.PID - b.PID })
	return members
}

// Ports returns the TCP ports that the command chose and still listens on, with when it began to.
func (p *Process) Ports() map[uint16]time.Time {
	p.attempts.mu.Lock()
	defer p.attempts.mu.Unlock()
	ports := map[uint16]time.Time{}
	for port, since := range p.attempts.listening {
		if p.lease.task.network.Listens(port) {
			ports[port] = since
		}
	}
	return ports
}
