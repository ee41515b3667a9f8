// Package spawn forks a child that runs a prepared list of system calls.
//
// os/exec cannot join a user namespace, attach a mount or set resource limits
// between fork and exec, and a helper process would cost more than all the rest
// of a command's start.
package spawn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

type step struct {
	what      string // This completes the message "cannot ...".
	trap      uintptr
	args      [6]uintptr
	onlyAfter syscall.Errno // The step runs only if the previous one failed with this errno.
	terminal  uintptr       // A step that forks passes this terminal to the session leader.
	result    *int32        // The result is stored here for a later step.
}

// Program lists the system calls that a child makes up to its exec. Its methods add steps.
type Program struct {
	steps  []step
	pinned runtime.Pinner
	err    error
	// The child sends its seccomp listener and a failure to report. It closes on exec.
	report  int
	outcome int
	next    *Program // A standby goes on to this.
	sharing uint32   // This is zero once the child has stopped sharing memory.
}

// New starts a program in which no descriptor above highestFD is given a meaning.
// It must be forked.
func New(highestFD int) (*Program, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	outcome := ends[0]
	report, err := unix.FcntlInt(uintptr(ends[1]), unix.F_DUPFD_CLOEXEC, highestFD+1)
	_ = unix.Close(ends[1])
	if err != nil {
		return nil, errors.Join(err, unix.Close(outcome))
	}
	const usual = 96 // This many steps spare most programs from growing their list.
	return &Program{report: report, outcome: outcome, steps: make([]step, 0, usual)}, nil
}

func (p *Program) add(what string, trap uintptr, args ...uintptr) {
	s := step{what: what, trap: trap}
	copy(s.args[:], args)
	p.steps = append(p.steps, s)
}

// address keeps value in place until the fork.
func address[T any](p *Program, value *T) uintptr {
	p.pinned.Pin(value)
	return uintptr(unsafe.Pointer(value))
}

func (p *Program) text(s string) uintptr {
	bytes, err := unix.BytePtrFromString(s)
	if err != nil {
		p.err = fmt.Errorf("%q holds a NUL byte", s)
		return 0
	}
	return address(p, bytes)
}

func (p *Program) texts(list []string) []uintptr {
	pointers := make([]uintptr, len(list)+1)
	for i, s := range list {
		pointers[i] = p.text(s)
	}
	return pointers
}

// Fork starts the child with the given CLONE_ flags. With CLONE_VM, the child shares
// this process's memory, and Fork returns once it has called exec or ended. Call Outcome next.
func (p *Program) Fork(flags uintptr) (int, error) {
	defer p.release()
	if p.err != nil {
		return 0, errors.Join(p.err, unix.Close(p.outcome))
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return 0, errors.Join(err, unix.Close(p.outcome))
	}
	pid, errno := forkAndWait(flags, p)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) // The same call has just succeeded.
	if errno != 0 {
		_ = unix.Close(p.outcome)
		return 0, errno
	}
	return int(pid), nil
}

func (p *Program) release() {
	p.pinned.Unpin()
	_ = unix.Close(p.report)
}

// ExecError means that every step succeeded but the exec.
type ExecError struct{ syscall.Errno }

// Outcome waits until the child has called exec or Pause, or has failed. It
// returns the descriptors that Filter hands over, and the PID that it ran in.
func (p *Program) Outcome() (handed []int, pid int, err error) {
	defer func() { _ = unix.Close(p.outcome) }()
	var result [unsafe.Sizeof(failure{})]byte
	for control := make([]byte, unix.CmsgSpace(8)); ; {
		size, controlSize, _, _, err := unix.Recvmsg(p.outcome, result[:], control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil || size == 0:
			return handed, pid, err
		case controlSize > 0:
			if messages, _ := unix.ParseSocketControlMessage(control[:controlSize]); len(messages) == 1 {
				handed, _ = unix.ParseUnixRights(&messages[0])
			}
			pid = int(binary.NativeEndian.Uint32(result[:]))
		default:
			return handed, pid, p.explain(binary.NativeEndian.Uint32(result[:]), syscall.Errno(binary.NativeEndian.Uint32(result[4:])))
		}
	}
}

func (p *Program) explain(failed uint32, errno syscall.Errno) error {
	if int(failed) >= len(p.steps) {
		return ExecError{errno}
	}
	return fmt.Errorf("cannot %s: %w", p.steps[failed].what, errno)
}
