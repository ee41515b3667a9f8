// Package shim is the parent of a task's init. It starts the container through runc, reaps init, and
// has runc delete the container. It ends the task if the daemon dies, and holds a lock until the task
// is gone, which the next daemon waits for.
package shim

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
)

// Name is the shim's argv[0], and its name in ps.
const Name = "clawrun-shim"

// The shim inherits these descriptors. It ends the task when the daemon hangs up on the socket.
const (
	socketFD = 3
	lockFD   = 4
)

// report is a message to the daemon. The first has init's PID and brings a pidfd. The second has its exit status.
type report struct {
	PID    int
	Status uint32
}

// Main runs the container that the arguments name, and returns once it is deleted.
func Main(args []string) error {
	if len(args) != 4 {
		return errors.New("only clawrund starts a shim")
	}
	container := Container{Runc: args[0], Root: args[1], Bundle: args[2], ID: args[3]}
	unix.CloseOnExec(socketFD)
	unix.CloseOnExec(lockFD)
	_ = os.WriteFile("/proc/self/comm", []byte(Name), 0) // Only ps needs the name.
	// runc exits once the container runs, and init then becomes this process's child.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	// Init writes to a pipe, since a descriptor of the host's log would lead out of its mounts.
	said, output, err := os.Pipe()
	if err != nil {
		return err
	}
	logged := make(chan struct{})
	go func() {
		defer close(logged)
		_, _ = io.Copy(os.Stderr, said)
	}()
	flush := func() {
		_ = said.SetReadDeadline(time.Now().Add(time.Second))
		<-logged
	}
	pid, err := container.run(output)
	_ = output.Close()
	if err == nil {
		err = supervise(container, pid, flush)
	}
	err = errors.Join(err, container.Delete())
	flush()
	return err
}

// supervise returns once init has ended, which it does only after every other process of its PID namespace.
// It calls flush before it reports that, so that the daemon finds init's last words in the log.
func supervise(container Container, pid int, flush func()) error {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return fmt.Errorf("open init's pidfd: %w", err)
	}
	daemon := ipc.NewConn[report, struct{}](socketFD)
	_ = daemon.Send(report{PID: pid}, pidfd) // If the daemon has died, Receive fails too.
	// A signal to all of the daemon's processes must not release the lock while the task runs.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	go func() {
		_, _, _ = daemon.Receive()
		if unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0) == nil {
			container.Thaw()
		}
	}()
	status, err := reap(pid)
	if err != nil {
		return err
	}
	flush()
	_ = daemon.Send(report{Status: status})
	return nil
}

// reap waits for a child, and returns its status as a shell would show it. It also reaps what runc has left.
func reap(pid int) (uint32, error) {
	for {
		var status unix.WaitStatus
		switch ended, err := unix.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, fmt.Errorf("wait for init: %w", err)
		case ended == pid && status.Signaled():
			return 128 + uint32(status.Signal()), nil
		case ended == pid:
			return uint32(status.ExitStatus()), nil
		}
	}
}
