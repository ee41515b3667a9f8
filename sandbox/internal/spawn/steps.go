package spawn

import (
	"math"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	currentDir = ^uintptr(-unix.AT_FDCWD - 1)
	sigsetSize = 8
	lastSignal = 64
)

// CopyMounts gives the child a mount namespace of its own, with the mounts of another.
func (p *Program) CopyMounts(namespace int) {
	p.add("enter the view", unix.SYS_SETNS, uintptr(namespace), unix.CLONE_NEWNS)
	p.add("copy the view", unix.SYS_UNSHARE, unix.CLONE_NEWNS)
}

// JoinCgroup moves the child to the cgroup whose cgroup.procs file is open as procs.
func (p *Program) JoinCgroup(procs int) {
	p.add("join the cgroup", unix.SYS_WRITE, uintptr(procs), p.text("0"), 1)
}

// Filter installs a seccomp filter, whose listener Outcome returns with the child's root.
func (p *Program) Filter(filter []unix.SockFilter) {
	control, body := unix.UnixRights(0, 0), &unix.Iovec{Base: (*byte)(unsafe.Pointer(p.ownPID())), Len: 4}
	message := &unix.Msghdr{Iov: body, Iovlen: 1, Control: &control[0], Controllen: uint64(len(control))}
	p.open("/", unix.O_PATH, (*int32)(unsafe.Pointer(&control[unix.CmsgLen(4)])))
	p.installFilter(filter, (*int32)(unsafe.Pointer(&control[unix.CmsgLen(0)])))
	p.add("hand over the seccomp listener", unix.SYS_SENDMSG, uintptr(p.report), address(p, message))
}

func (p *Program) open(path string, flags uintptr, fd *int32) {
	p.add("open "+path+" in the view", unix.SYS_OPENAT, currentDir, p.text(path), flags|unix.O_CLOEXEC)
	p.steps[len(p.steps)-1].result = fd
}

func (p *Program) installFilter(filter []unix.SockFilter, listener *int32) {
	// Once a call has been taken up, only a fatal signal interrupts it. The filter
	// is no reason to slow the processor's speculation down.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	p.add("install the seccomp filter, which needs Linux 5.19 and no other supervisor", unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		address(p, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}))
	p.steps[len(p.steps)-1].result = listener
}

// Attach puts the detached mount at path.
func (p *Program) Attach(mount int, path string) {
	p.add("mount "+path, unix.SYS_MOVE_MOUNT, uintptr(mount), p.text(""), currentDir, p.text(path), unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// JoinUserNamespace enters the namespace, and so loses all power over its parent's mounts.
func (p *Program) JoinUserNamespace(namespace int) {
	p.add("join the user namespace", unix.SYS_SETNS, uintptr(namespace), unix.CLONE_NEWUSER)
}

// DropPrivileges gives up every capability for good, even for uid 0.
func (p *Program) DropPrivileges(lastCapability int) {
	const noRoot, noRootLocked, keepCapsLocked, noAmbientRaise, noAmbientRaiseLocked = 1 << 0, 1 << 1, 1 << 5, 1 << 6, 1 << 7
	const what = "drop privileges"
	p.add(what, unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	p.add(what, unix.SYS_PRCTL, unix.PR_SET_SECUREBITS, noRoot|noRootLocked|keepCapsLocked|noAmbientRaise|noAmbientRaiseLocked)
	for capability := range lastCapability + 1 {
		p.add(what, unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, uintptr(capability))
	}
	header := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	p.add(what, unix.SYS_CAPSET, address(p, header), address(p, new([2]unix.CapUserData)))
}

// NewSession leaves the parent's session, and takes terminal as its own unless that is negative.
func (p *Program) NewSession(terminal int) {
	p.add("start a session", unix.SYS_SETSID)
	if terminal >= 0 {
		p.add("take the terminal", unix.SYS_IOCTL, uintptr(terminal), unix.TIOCSCTTY)
	}
}

func (p *Program) ownPID() *int32 {
	p.add("find the PID", unix.SYS_GETPID)
	p.steps[len(p.steps)-1].result = new(int32)
	return p.steps[len(p.steps)-1].result
}

// Foreground leaves the child behind to lead the session, and goes on in a new
// process, whose group has the terminal that is open under this number.
func (p *Program) Foreground(terminal int) {
	const what = "start a job on the terminal"
	p.add(what, unix.SYS_CLONE, uintptr(unix.SIGCHLD))
	p.steps[len(p.steps)-1].terminal = uintptr(terminal)
	p.add(what, unix.SYS_SETPGID)
	group := address(p, p.ownPID())
	p.add(what, unix.SYS_IOCTL, uintptr(terminal), unix.TIOCSPGRP, group)
}

// KeepOnly leaves the child just these descriptors, each under the number that
// is its key. The rest are closed now, not on exec, since a path through
// /proc/self/fd could otherwise reach them.
func (p *Program) KeepOnly(files map[int]int) {
	const what = "pass a descriptor"
	spare := map[int]uintptr{}
	for target, source := range files {
		spare[target] = uintptr(p.report + 1 + len(spare))
		p.add(what, unix.SYS_DUP3, uintptr(source), spare[target])
	}
	p.add(what, unix.SYS_CLOSE_RANGE, 0, uintptr(p.report-1))
	for target, source := range spare {
		p.add(what, unix.SYS_DUP3, source, uintptr(target))
	}
	p.add(what, unix.SYS_CLOSE_RANGE, uintptr(p.report+1), math.MaxUint32)
}

// Chdir sets the working directory.
func (p *Program) Chdir(dir string) { p.add("enter "+dir, unix.SYS_CHDIR, p.text(dir)) }

// Umask sets the file creation mask.
func (p *Program) Umask(mask uint32) { p.add("set the umask", unix.SYS_UMASK, uintptr(mask)) }

// Limit sets a resource limit.
func (p *Program) Limit(resource int, limit syscall.Rlimit) {
	p.add("set resource limit "+strconv.Itoa(resource), unix.SYS_PRLIMIT64, 0, uintptr(resource), address(p, &limit))
}

// signalAction's blank fields are the flags, restorer and mask.
type signalAction struct{ handler, _, _, _ uint64 }

// DefaultSignals removes the runtime's handlers.
func (p *Program) DefaultSignals() {
	byDefault := address(p, &signalAction{})
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		if signal != unix.SIGKILL && signal != unix.SIGSTOP {
			p.add("reset signals", unix.SYS_RT_SIGACTION, uintptr(signal), byDefault, 0, sigsetSize)
		}
	}
}

// UnblockSignals must come after DefaultSignals. It first has some ignored.
func (p *Program) UnblockSignals(ignored []syscall.Signal) {
	const what, ignore = "reset signals", 1
	for _, signal := range ignored {
		if signal > 0 && signal <= lastSignal && signal != unix.SIGKILL && signal != unix.SIGSTOP {
			p.add(what, unix.SYS_RT_SIGACTION, uintptr(signal), address(p, &signalAction{handler: ignore}), 0, sigsetSize)
		}
	}
	p.add(what, unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, address(p, new(uint64)), 0, sigsetSize)
}

// FirstExec is the sixth argument of Exec's calls, which the kernel ignores. A filter that holds up
// execve must let those pass, since its listener reaches the daemon only after them.
const FirstExec = 0x636c6177

// Exec runs the first of the paths that can be run. As with execvp, a file in no
// known format is taken as a script for /bin/sh.
func (p *Program) Exec(paths, argv, env []string) {
	arguments, environment, shell := p.texts(argv), address(p, &p.texts(env)[0]), p.text("/bin/sh")
	for _, path := range paths {
		file := p.text(path)
		p.add("execute", unix.SYS_EXECVE, file, address(p, &arguments[0]), environment, 0, 0, FirstExec)
		asScript := append([]uintptr{shell, file}, arguments[1:]...)
		p.add("execute", unix.SYS_EXECVE, shell, address(p, &asScript[0]), environment, 0, 0, FirstExec)
		p.steps[len(p.steps)-1].onlyAfter = unix.ENOEXEC
	}
}

// WriteFile writes text to an existing file, through descriptor 0.
func (p *Program) WriteFile(path, text string) {
	p.add("write "+path, unix.SYS_CLOSE_RANGE, 0, 0)
	p.add("write "+path, unix.SYS_OPENAT, currentDir, p.text(path), unix.O_WRONLY)
	p.add("write "+path, unix.SYS_WRITE, 0, p.text(text), uintptr(len(text)))
}

// Pause reports success, and sleeps until the child is killed.
func (p *Program) Pause() {
	p.add("pause", unix.SYS_CLOSE, uintptr(p.report))
	p.add("pause", unix.SYS_PPOLL)
}
