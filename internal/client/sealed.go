package client

import (
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/sandbox/command"
)

// RunSealed runs a command as a check, with no stdin, and copies its stdout and stderr to output. The command is killed when ctx ends.
func (c Client) RunSealed(ctx context.Context, request api.Run, output io.Writer) (api.Reply, error) {
	if c.Inside && !c.Agent {
		return api.Reply{}, api.Fail(api.Denied, "checks do not run from inside a command that clawrun runs; the user can run them in a shell outside")
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return api.Reply{}, err
	}
	defer func() { _ = ours.Close() }()
	inherit(&request.Command)
	request.Sealed, request.DryRun = true, true
	request.Command.Files = []command.File{{FD: 0, Source: command.Null}, {FD: 1}, {FD: 2}}
	daemon, err := c.sendOrStart(api.Request{Run: &request}, []int{int(theirs.Fd()), int(theirs.Fd())})
	if _ = theirs.Close(); err != nil {
		return api.Reply{}, err
	}
	defer daemon.Close()
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(output, ours) // The reply says how the command went.
	}()
	defer context.AfterFunc(ctx, func() { _ = daemon.Send(api.Request{Signal: unix.SIGKILL}) })()
	reply, err := c.await(daemon.Receive, nil)
	_ = ours.SetReadDeadline(time.Now().Add(time.Second)) // After a failure, something may still have the pipe open.
	if <-copied; ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	return reply, err
}
