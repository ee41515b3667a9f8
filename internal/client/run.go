package client

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/broker/host"
	"clawrun/sandbox/command"
)

var forwarded = []syscall.Signal{unix.SIGTSTP, unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2}

// Run runs a command with this process's descriptors, limits and signals. It
// also returns the end of what the command wrote to stderr.
func (c Client) Run(request api.Run, progress func(reply api.Reply, raw bool)) (reply api.Reply, lastErrors string, err error) {
	inherit(&request.Command)
	streams, err := openStreams(&request.Command)
	if err != nil {
		return reply, "", err
	}
	if streams.terminal != nil {
		streams.terminal.keys = c.Keys
	}
	request.Outputs, request.Debug, request.Mounts = streams.files, c.Steps != nil, api.OwnMounts()
	c.Steps.Done("find the workspace, and open the streams")
	daemon, err := c.sendOrStart(api.Request{Run: &request}, streams.passed)
	if err != nil {
		return reply, "", err
	}
	defer daemon.Close()
	c.Steps.Done("reach the daemon")
	signals := make(chan os.Signal, len(forwarded))
	for _, s := range forwarded {
		if !slices.Contains(request.Command.Ignored, s) {
			signal.Notify(signals, s)
		}
	}
	streams.start() // Signals are caught first, since output may prompt the user to send one.
	// suspend stops this process, or with 0 its whole job, until the caller's shell continues it.
	suspend := func(pid int) {
		streams.whileSuspended(func() { stopAndWait(pid) })
		_ = daemon.Send(api.Request{Signal: unix.SIGCONT})
	}
	go func() {
		for received := range signals {
			_ = daemon.Send(api.Request{Signal: received.(syscall.Signal)}) // If the daemon is gone, await reports that.
			// Without a terminal, SIGTSTP suspends the client at once. With one, the daemon reports whether the command stopped.
			if received == unix.SIGTSTP && streams.terminal == nil {
				suspend(os.Getpid())
			}
		}
	}()
	reply, err = c.await(daemon.Receive, func(reply api.Reply, fds []int) error {
		if reply.Terminal && len(fds) == 1 {
			return streams.attachTerminal(fds[0])
		}
		if reply.BrokeredCall != nil {
			go host.Do(reply.BrokeredCall, fds)
		}
		raw := streams.terminal != nil && streams.terminal.raw
		if reply.Stopped && raw {
			suspend(0) // The real terminal never saw Ctrl-Z, so the client stops its own job.
		} else if reply.Stopped {
			suspend(os.Getpid())
		}
		progress(reply, raw)
		return nil
	})
	if relayErr := streams.finish(reply.Detached); err == nil {
		err = relayErr
	}
	// A command that succeeds may mean to leave a mode on, as tput does.
	if streams.terminal != nil && (reply.Ran == nil || reply.Ran.Code != 0) {
		streams.terminal.resetScreen()
	}
	c.Steps.Done("wait for the daemon's steps")
	return reply, string(streams.errors.last), err
}

func stopAndWait(pid int) {
	// os/signal cannot put the default action back.
	var byDefault, own [4]uint64
	setAction := func(action, old *[4]uint64) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP), uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(old)), 8, 0, 0)
	}
	setAction(&byDefault, &own)
	defer setAction(&own, nil)
	// Where no shell could continue this process, the kernel drops the signal, as it would for the command.
	_ = unix.Kill(pid, unix.SIGTSTP)
	time.Sleep(20 * time.Millisecond) // Another thread may be the one that takes the signal.
}

// inherit fills in what a child of the caller would have had.
func inherit(spec *command.Spec) {
	if spec.Env == nil {
		spec.Env = os.Environ()
	}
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
		_ = syscall.Getrlimit(resource, &spec.Limits[resource]) // This fails only for an unknown resource.
	}
}
