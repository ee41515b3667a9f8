package taskinit

import (
	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/spawn"
)

// standby is a child that was forked ahead of a staged command. A nil one fits no command.
type standby struct {
	*spawn.Standby
	view   int // Keeping this open keeps its inode number from being used again.
	forked chan struct{}
	// These are set once forked is closed.
	pid    int
	exited <-chan unix.WaitStatus
}

// standBy takes over the view's descriptor. After a failure, the command is forked as any other.
func (t *task) standBy(view int) *standby {
	child, program, err := spawn.NewStandby(view, t.stagedFilter)
	if err != nil {
		ipc.CloseAll([]int{view})
		return nil
	}
	s := &standby{Standby: child, view: view, forked: make(chan struct{})}
	go func() {
		defer close(s.forked)
		s.pid, s.exited, _ = t.children.fork(program, unix.CLONE_VM|unix.CLONE_FILES)
	}()
	return s
}

func (s *standby) fits(launch *protocol.Launch, files *descriptors) bool {
	if s == nil || launch.Live || launch.Reads || !files.mayShareMemory() {
		return false
	}
	var own, wanted unix.Stat_t
	return unix.Fstat(s.view, &own) == nil && unix.Fstat(files.view, &wanted) == nil && own.Ino == wanted.Ino
}

func (s *standby) awaitFork() {
	<-s.forked
	ipc.CloseAll([]int{s.view})
}

// dismiss returns once the child is gone, with its copy of the view.
func (s *standby) dismiss() {
	if s != nil {
		s.Dismiss(s.awaitFork)
		s.awaitExit()
	}
}

func (s *standby) awaitExit() {
	for s.exited != nil && (<-s.exited).Stopped() { //nolint:revive // Only the exit is of interest.
	}
}

// resume makes the standby the command's process. It returns nil if nothing of the command has run, as when the child has been killed.
func (t *task) resume(s *standby, p *process, launch *protocol.Launch, files *descriptors) *spawn.Program {
	if !s.fits(launch, files) {
		s.dismiss()
		return nil
	}
	var wider []unix.SockFilter
	if launch.Reader {
		wider = t.readerFilter()
	}
	program, err := s.Rest(files.highest(), wider)
	if err != nil {
		s.dismiss()
		return nil
	}
	t.confine(program, launch, files)
	execute(program, launch.Command)
	if !s.Resume(program, s.awaitFork) {
		s.awaitExit()
		return nil
	}
	listener, root, namespace := s.Results()
	p.pid, p.exited, p.handed, p.namespace = s.pid, s.exited, []int{listener, root}, []int{namespace}
	return program
}
