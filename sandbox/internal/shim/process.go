package shim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
)

// Process is the daemon's end of a shim whose container has started.
type Process struct {
	PID int // This is init's PID.

	container Container
	command   *exec.Cmd
	reports   *ipc.Conn[struct{}, report]
	init      *os.File // This is a pidfd.
}

// Start runs program as the container's shim, which holds a shared lock on lockPath. What the shim, runc and init print goes to log.
func Start(ctx context.Context, program, lockPath string, container Container, log *os.File) (*Process, error) {
	p := &Process{container: container}
	if err := p.spawn(program, lockPath, log); err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	p.reports.SetDeadline(deadline)
	started, fds, err := p.reports.Receive()
	p.reports.SetDeadline(time.Time{})
	if err != nil || len(fds) != 1 {
		ipc.CloseAll(fds)
		p.reports.Close()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_ = unix.Kill(-p.command.Process.Pid, unix.SIGKILL) // The group holds the shim, which is not yet reaped, and runc.
			return nil, errors.Join(errors.New("runc did not start it in time"), p.awaitShim())
		}
		return nil, errors.Join(errors.New("its shim failed"), p.awaitShim())
	}
	p.PID, p.init = started.PID, os.NewFile(uintptr(fds[0]), "init")
	return p, nil
}

func (p *Process) spawn(program, lockPath string, log *os.File) error {
	// The lock is taken before the fork, so that no shim is ever without it.
	lock, err := os.OpenFile(lockPath, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_SH); err != nil {
		return fmt.Errorf("lock %s: %w", lockPath, err)
	}
	ends, err := ipc.Pair()
	if err != nil {
		return err
	}
	socket := os.NewFile(uintptr(ends[1]), "daemon")
	defer func() { _ = socket.Close() }()
	c := p.container
	p.command = &exec.Cmd{
		Path: program, Args: []string{Name, c.Runc, c.Root, c.Bundle, c.ID}, Dir: "/", Env: append(os.Environ(), "GOMAXPROCS=1"),
		Stderr: log, ExtraFiles: []*os.File{socket, lock}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := p.command.Start(); err != nil {
		ipc.CloseAll(ends[:1])
		return err
	}
	p.reports = ipc.NewConn[struct{}, report](ends[0])
	return nil
}

// Signal sends a signal to init. It fails with ESRCH once that has ended.
func (p *Process) Signal(signal syscall.Signal) error {
	return p.withInit(func(pidfd int) error { return unix.PidfdSendSignal(pidfd, signal, nil, 0) })
}

func (p *Process) withInit(use func(pidfd int) error) error {
	raw, _ := p.init.SyscallConn() // This fails only for a nil file.
	err := error(unix.ESRCH)       // This stands if the pidfd has been closed.
	_ = raw.Control(func(pidfd uintptr) { err = use(int(pidfd)) })
	return err
}

// Wait returns init's exit status, once every process of the task has ended. Call it once, and then Close.
func (p *Process) Wait() uint32 {
	if exit, _, err := p.reports.Receive(); err == nil {
		return exit.Status
	}
	// The shim was killed. The task ends too, since the next daemon would not wait for it.
	_ = p.Signal(unix.SIGKILL)
	p.container.Thaw()
	_ = p.withInit(func(pidfd int) error {
		for {
			if _, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	})
	return 128 + uint32(unix.SIGKILL)
}

// Close returns once the container is deleted and the shim has exited.
func (p *Process) Close() error {
	p.reports.Close()
	return errors.Join(p.init.Close(), p.awaitShim())
}

// awaitShim deletes the container itself, if the shim has failed to.
func (p *Process) awaitShim() error {
	if p.command.Wait() == nil {
		return nil
	}
	return p.container.Delete()
}
