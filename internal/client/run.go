package client

import (
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"clawrun/internal/errand"
	"clawrun/internal/wire"
	"clawrun/sandbox/command"
)

var forwarded = []syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2}

// Run runs a command with this process's descriptors, limits and signals. It
// also returns the end of what the command wrote to stderr.
func (c Client) Run(request wire.Run) (reply wire.Reply, lastErrors string, err error) {
	inherit(&request.Command)
	streams, err := openStreams(&request.Command)
	if err != nil {
		return reply, "", err
	}
	daemon, err := c.sendOrStart(wire.Request{Run: &request}, streams.passed)
	if err != nil {
		return reply, "", err
	}
	defer daemon.Close()
	streams.start()
	signals := make(chan os.Signal, len(forwarded))
	for _, s := range forwarded {
		if !slices.Contains(request.Command.Ignored, s) {
			signal.Notify(signals, s)
		}
	}
	go func() {
		for received := range signals {
			_ = daemon.Send(wire.Request{Signal: received.(syscall.Signal)}) // await reports a lost daemon
		}
	}()
	reply, err = c.await(daemon, func(reply wire.Reply, fds []int) error {
		if reply.Terminal && len(fds) == 1 {
			return streams.attachTerminal(fds[0])
		}
		if reply.Errand != nil {
			go errand.Do(reply.Errand, fds)
		}
		return nil
	})
	if relayErr := streams.finish(); err == nil {
		err = relayErr
	}
	return reply, string(streams.errors.last), err
}

// inherit fills in what a child of the caller would have had.
func inherit(spec *command.Spec) {
	spec.Env = os.Environ()
	spec.Umask = uint32(unix.Umask(0))
	unix.Umask(int(spec.Umask))
	for _, s := range forwarded {
		if signal.Ignored(s) {
			spec.Ignored = append(spec.Ignored, s)
		}
	}
	// Go raises its own limit on open files at start, and only an exec, even
	// one that fails, puts the caller's back.
	_ = syscall.Exec("", nil, nil)
	spec.Limits = make([]syscall.Rlimit, unix.RLIMIT_RTTIME+1)
	for resource := range spec.Limits {
		_ = syscall.Getrlimit(resource, &spec.Limits[resource]) // fails only for an unknown resource
	}
}
