// Package server is clawrund: it serves clients, and leaves when idle.
package server

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"clawrun/internal/daemon/launcher"
	"clawrun/sandbox"
)

// Options is what a daemon is started with.
type Options struct {
	launcher.Options
	Version string
	// NewSyncer makes the daemon's own syncs.
	NewSyncer func(Options, SyncSource) Syncer
}

// Launch starts this program as the daemon unless one is running, and returns once it listens.
func Launch() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return withRemedy(launcher.Launch(self))
}

func withRemedy(err error) error {
	if forbidden, ok := errors.AsType[launcher.NoUserNamespaceError](err); ok {
		return sandbox.UserNamespaceError(forbidden.Cause)
	}
	return err
}

const probeName = "clawrun-probe"

// TryUserNamespace starts a process as the daemon would be, which makes a namespace as a task does.
func TryUserNamespace() error {
	self, err := os.Executable()
	probe := &exec.Cmd{Path: self, Args: []string{probeName}}
	if err = cmp.Or(err, withRemedy(launcher.StartPrivileged(probe))); err == nil && probe.Wait() != nil {
		err = sandbox.UserNamespaceError(syscall.Errno(probe.ProcessState.ExitCode()))
	}
	return err
}

// RunHelper does not return in the process that TryUserNamespace starts. Its status is an errno.
func RunHelper() {
	if os.Args[0] != probeName {
		return
	}
	nested := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"clawrund", "--version"}, SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}}
	errno, _ := errors.AsType[syscall.Errno](cmp.Or(hasCapabilities(), nested.Run()))
	os.Exit(int(errno))
}
