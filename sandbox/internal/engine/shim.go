package engine

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	"github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2/manager"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/containerd/v2/pkg/shim"
	"github.com/containerd/plugin"
	"github.com/containerd/plugin/registry"
	"golang.org/x/sys/unix"

	_ "github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2/task/plugin" // This import registers shimPlugin.
)

const (
	shimPlugin     = "io.containerd.ttrpc.v1.task"
	daemonVariable = "CLAWRUN_SHIM_DAEMON"
	lockVariable   = "CLAWRUN_SHIM_LOCK"
)

// IsShim reports whether containerd started this process as a shim.
func IsShim() bool { return len(os.Args) > 1 && (os.Args[1] == "-namespace" || os.Args[1] == "-info") }

// RunShim is containerd's own runc shim, except that it does not outlive the daemon.
func RunShim() {
	_ = os.WriteFile("/proc/self/comm", []byte("clawrun-shim"), 0) // Only ps needs the name.

	// A shim starts every registered plugin, and the daemon's are linked in too.
	own := registry.Graph(func(r *plugin.Registration) bool { return r.URI() != shimPlugin })
	registry.Reset()
	for i := range own {
		registry.Register(&own[i])
	}
	runc := manager.NewShimManager("io.containerd.runc.v2")
	// The short-lived runs, which start or clean up a shim, end in an action word.
	if at := slices.Index(os.Args, "-id"); at >= 0 && !slices.Contains([]string{"start", "delete"}, os.Args[len(os.Args)-1]) {
		id := os.Args[at+1]
		if lock, err := unix.Open(os.Getenv(lockVariable), unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
			_ = unix.Flock(lock, unix.LOCK_SH)
		}
		go func() {
			awaitDaemonExit()
			_, _ = runc.Stop(namespaces.WithNamespace(context.Background(), Namespace), id)
			os.Exit(1)
		}()
	}
	shim.RunShim(context.Background(), runc)
}

func awaitDaemonExit() {
	pid, _ := strconv.Atoi(os.Getenv(daemonVariable))
	pidfd, err := unix.PidfdOpen(pid, 0)
	for err == nil || errors.Is(err, unix.EINTR) {
		if _, err = unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, -1); err == nil {
			return
		}
	}
}
