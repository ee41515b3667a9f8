// Package taskinit is PID 1 of a task. It finishes the task's own directories,
// then forks each command into a copy of the view that the daemon gives it.
package taskinit

import (
	"errors"
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/internal/mounts"
	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/supervisor"
	"clawrun/sandbox/internal/thread"
)

type task struct {
	protocol.Setup
	userNamespace            int
	userLimits               int // This is /proc/sys/user, opened while it was still writable.
	lastCapability           int
	children                 *reaper
	mounts                   *mounts.Watcher
	stagedFilter, liveFilter []unix.SockFilter
	readers                  readerNamespaces
}

// Main serves the daemon until it hangs up.
func Main() error {
	// Commands share init's uid. Undumpable, it cannot be traced or read through
	// /proc, nor can a child that has yet to exec.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	ipc.GrowTable(512)                                                // A command's descriptors have numbers up to about 255.
	_ = os.WriteFile("/proc/self/comm", []byte(protocol.InitName), 0) // Only ps needs the name.

	socket, err := ipc.Dial(protocol.Control + "/" + protocol.SocketName)
	if err != nil {
		return err
	}
	daemon := ipc.NewConn[protocol.Ready, protocol.Setup](socket)
	t := &task{children: startReaper()}
	if t.Setup, _, err = daemon.Receive(); err != nil {
		return err
	}
	t.stagedFilter = append(supervisor.OneID(t.UID, t.GID), supervisor.Filter(false)...)
	t.liveFilter = append(supervisor.OneID(t.UID, t.GID), supervisor.Filter(true)...)
	if err := t.prepare(); err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		return daemon.Send(protocol.Ready{Error: err.Error(), Errno: int(errno), NoUserNamespaces: errors.Is(err, errNoUserNamespace)})
	}
	view, noMounts := thread.Namespace("mnt")
	network, noNetwork := thread.Namespace("net")
	if err := errors.Join(noMounts, noNetwork, daemon.Send(protocol.Ready{}, view, network)); err != nil {
		return err
	}
	// No command's signal may end init. This takes a while, so it is done while the daemon finishes the view.
	signal.Notify(make(chan os.Signal, 1))
	for {
		_, sockets, err := daemon.Receive()
		if err != nil {
			return nil //nolint:nilerr // The daemon ends a task by hanging up.
		}
		for _, socket := range sockets {
			go t.serve(ipc.NewConn[protocol.Report, protocol.Order](socket))
		}
	}
}

func (t *task) prepare() (err error) {
	if t.Version != protocol.Version {
		return fmt.Errorf("the running clawrund speaks version %d to its tasks and the installed one version %d", t.Version, protocol.Version)
	}
	for unix.Prctl(unix.PR_CAPBSET_READ, uintptr(t.lastCapability+1), 0, 0, 0) == nil {
		t.lastCapability++
	}
	if t.userLimits, err = mounts.Open("/proc/sys/user", unix.S_IFDIR); err != nil {
		return fmt.Errorf("%w: %w", errNoUserNamespace, err)
	}
	if t.userNamespace, err = t.newUserNamespace(); err != nil {
		return err
	}
	if t.mounts, err = mounts.StartWatcher(); err != nil {
		return err
	}
	return t.finishView()
}
