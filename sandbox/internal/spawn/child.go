package spawn

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// failure is what a child that gives up writes to its parent.
type failure struct{ step, errno uint32 }

// cloneAndWait is vfork with more flags. It returns the child's PID, 0 in the child, or an errno below zero. The parent waits
// until the kernel clears sharing, as it does at the child's exec or exit. The kernel's own wait would count towards the load average.
func cloneAndWait(flags uintptr, sharing *uint32) (result int)

//go:linkname enterSyscall runtime.entersyscall
func enterSyscall()

//go:linkname exitSyscall runtime.exitsyscall
func exitSyscall()

// forkAndWait lets the runtime go on while a child that shares memory holds this thread up.
//
//go:nosplit
//go:norace
func forkAndWait(flags uintptr, p *Program) (pid uintptr, errno syscall.Errno) {
	enterSyscall()
	pid, errno = forkAndRun(flags, p)
	exitSyscall()
	return pid, errno
}

// forkAndRun returns only in the parent, and at once, since a child that shares
// memory overwrites its frame. The child has one thread and a runtime that believes
// it has many, so it must not allocate, grow its stack or be signalled: it makes
// raw system calls from prepared steps, and no more.
//
//go:noinline
//go:nosplit
//go:norace
//go:nocheckptr
func forkAndRun(flags uintptr, p *Program) (pid uintptr, errno syscall.Errno) {
	if flags&unix.CLONE_VM != 0 {
		p.sharing = 1
		if result := cloneAndWait(flags|unix.CLONE_CHILD_CLEARTID|uintptr(unix.SIGCHLD), &p.sharing); result < 0 {
			return 0, syscall.Errno(-result)
		} else if result > 0 {
			return uintptr(result), 0
		}
	} else if pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, flags|uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0); errno != 0 || pid != 0 {
		return pid, errno
	}
next:
	steps := p.steps
	result := failure{step: uint32(len(steps)), errno: uint32(unix.ENOENT)}
	for i := range steps {
		s := &steps[i]
		if s.onlyAfter != 0 && s.onlyAfter != errno {
			continue
		}
		var value uintptr
		value, _, errno = syscall.RawSyscall6(s.trap, s.args[0], s.args[1], s.args[2], s.args[3], s.args[4], s.args[5])
		if errno == 0 {
			if s.trap == unix.SYS_CLONE && value != 0 {
				lead(value, s.terminal)
			}
			if s.result != nil {
				*s.result = int32(value)
			}
			continue
		}
		if s.trap != unix.SYS_EXECVE {
			result = failure{uint32(i), uint32(errno)}
			break
		}
		if errno != unix.ENOENT && errno != unix.ENOTDIR {
			result.errno = uint32(errno)
		}
	}
	if errno == 0 && p.next != nil {
		p = p.next
		goto next
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, uintptr(p.report), uintptr(unsafe.Pointer(&result)), unsafe.Sizeof(result), 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 125, 0, 0, 0, 0, 0)
	}
}

// lead runs in the session leader. The leader exists so that the command can be
// suspended, and so that its background jobs are not hung up on when it ends.
//
//go:nosplit
//go:norace
//go:nocheckptr
func lead(command, terminal uintptr) {
	if terminal > 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, 0, terminal-1, 0, 0, 0, 0)
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, terminal+1, 1<<32-1, 0, 0, 0, 0)
	self, _, _ := syscall.RawSyscall6(unix.SYS_GETPID, 0, 0, 0, 0, 0, 0)
	const stopped = 0x7f
	status := uint32(stopped)
	for status&0xff == stopped {
		if _, _, errno := syscall.RawSyscall6(unix.SYS_WAIT4, command, uintptr(unsafe.Pointer(&status)), unix.WUNTRACED, 0, 0, 0); errno != 0 {
			status = 125 << 8
		}
		if status == uint32(unix.SIGTSTP)<<8|stopped || status == uint32(unix.SIGSTOP)<<8|stopped {
			_, _, _ = syscall.RawSyscall6(unix.SYS_KILL, self, uintptr(unix.SIGSTOP), 0, 0, 0, 0) // Init sees this stop.
		}
	}
	code, group := status>>8&0xff, int32(self)
	if signal := status & 0x7f; signal != 0 {
		code = 128 + signal
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_IOCTL, terminal, unix.TIOCSPGRP, uintptr(unsafe.Pointer(&group)), 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(code), 0, 0, 0, 0, 0)
	}
}
