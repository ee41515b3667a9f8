package spawn

import (
	"math"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Standby is a child that has copied a view and installed a filter ahead of its command, and waits for
// the rest of its steps. Until then it shares this process's memory and descriptors.
type Standby struct {
	first *Program
	wake  int
	// The child stores its results here. It has begun on the rest once it has stored its PID.
	listener, root, namespace, pid int32
}

// NewStandby returns a standby, and the program to fork it with. That fork returns only after Resume or Dismiss.
func NewStandby(view int, filter []unix.SockFilter) (*Standby, *Program, error) {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, nil, err
	}
	p := &Program{report: -1, outcome: -1}
	s := &Standby{first: p, wake: wake, listener: -1, root: -1, namespace: -1}
	p.CopyMounts(view)
	p.open("/proc/self/ns/mnt", unix.O_RDONLY, &s.namespace)
	p.open("/", unix.O_PATH, &s.root)
	p.installFilter(filter, &s.listener)
	p.DefaultSignals()
	p.add("wait for a command", unix.SYS_READ, uintptr(wake), address(p, new(uint64)), 8)
	return s, p, nil
}

// Rest starts the program that Resume takes, as New does. wider may be a filter to take the
// place of the first. It must hold up every call that the first does, which nobody answers any more.
func (s *Standby) Rest(highestFD int, wider []unix.SockFilter) (*Program, error) {
	p, err := New(highestFD)
	if err == nil && wider != nil {
		// The kernel allows one listener. If the first is still open anywhere, this step fails, and the child has taken nothing up.
		if listener := atomic.LoadInt32(&s.listener); listener >= 0 {
			s.listener, _ = -1, unix.Close(int(listener))
		}
		p.installFilter(wider, &s.listener)
	}
	if err == nil {
		p.add("stop sharing descriptors", unix.SYS_CLOSE_RANGE, math.MaxUint32, math.MaxUint32, unix.CLOSE_RANGE_UNSHARE)
		p.add("find the PID", unix.SYS_GETPID)
		p.steps[len(p.steps)-1].result = &s.pid
	}
	return p, err
}

// Resume has the child run the rest, and calls forked, which must wait for the fork to return. It reports whether
// the child took the rest up. If so, call its Outcome next. If not, none of it has run, and the standby is closed.
func (s *Standby) Resume(rest *Program, forked func()) bool {
	defer rest.release()
	if rest.err == nil {
		s.first.next = rest
	}
	if s.finish(forked); s.pid == 0 {
		s.closeResults()
		_ = unix.Close(rest.outcome)
	}
	return s.pid != 0
}

// Dismiss ends the child. forked is as for Resume.
func (s *Standby) Dismiss(forked func()) {
	s.finish(forked)
	s.closeResults()
}

// Results hands over the seccomp listener, the root directory and the mount namespace of a child that has resumed.
func (s *Standby) Results() (listener, root, namespace int) {
	return int(s.listener), int(s.root), int(s.namespace)
}

func (s *Standby) finish(forked func()) {
	_, _ = unix.Write(s.wake, []byte{1, 0, 0, 0, 0, 0, 0, 1}) // An eventfd that is written once cannot be full.
	forked()
	_ = unix.Close(s.wake)
}

func (s *Standby) closeResults() {
	for _, fd := range []int32{s.listener, s.root, s.namespace} {
		if fd >= 0 {
			_ = unix.Close(int(fd))
		}
	}
}
