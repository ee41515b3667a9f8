// Package client talks to the daemon, and starts it when it is not running.
package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/home"
	"clawrun/internal/ipc"
	"clawrun/internal/wire"
)

// ErrNotRunning means that no daemon is listening.
var ErrNotRunning = errors.New("clawrund is not running")

type conn = ipc.Conn[wire.Request, wire.Reply]

// Client is the way to one state directory's daemon.
type Client struct{ Home home.Dir }

// New returns the client that the environment selects.
func New() (Client, error) {
	dir, err := home.Find()
	return Client{dir}, err
}

func (c Client) dial() (*conn, error) {
	socket, err := ipc.Dial(c.Home.Socket())
	switch {
	case err == nil:
		return ipc.NewConn[wire.Request, wire.Reply](socket), nil
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.ENOTDIR):
		return nil, ErrNotRunning
	default:
		return nil, c.Home.Unwritable(err)
	}
}

// send hands the request to a running daemon. After ErrNotRunning it was not read.
func (c Client) send(request wire.Request, fds []int) (*conn, error) {
	daemon, err := c.dial()
	if err != nil {
		return nil, err
	}
	request.Version = wire.Version
	sendErr := daemon.Send(request, fds...)
	if sendErr != nil && !errors.Is(sendErr, unix.EPIPE) && !errors.Is(sendErr, unix.ECONNRESET) {
		daemon.Close()
		return nil, fmt.Errorf("cannot reach clawrund: %w", sendErr)
	}
	switch greeting, _, err := daemon.Receive(); {
	case err != nil, sendErr != nil && greeting.Hello == wire.Version:
		daemon.Close()
		return nil, ErrNotRunning // it was leaving
	case greeting.Hello != wire.Version:
		daemon.Close()
		return nil, errors.New("the running clawrund is from another release; run `clawrun stop`, and try again")
	}
	return daemon, nil
}

// sendOrStart is send, with the daemon started if need be.
func (c Client) sendOrStart(request wire.Request, fds []int) (*conn, error) {
	const attempts = 5
	for range attempts {
		if daemon, err := c.send(request, fds); !errors.Is(err, ErrNotRunning) {
			return daemon, err
		}
		if err := launch(); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("clawrund keeps ending as soon as it has started; %s may say why", c.Home.Log())
}

func launch() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	clawrund := filepath.Join(filepath.Dir(self), "clawrund")
	said, err := exec.Command(clawrund).CombinedOutput()
	if cause, explained := strings.CutPrefix(strings.TrimSpace(string(said)), "clawrund: "); err != nil && explained {
		return errors.New(cause)
	} else if err != nil {
		return fmt.Errorf("cannot start the daemon (%w); clawrund must be beside %s, as `make install` leaves it", err, self)
	}
	return nil
}

// await reads replies up to the last, and passes the others to progress. The
// error is the last reply's Failure, if it has one.
func (c Client) await(daemon *conn, progress func(wire.Reply, []int) error) (wire.Reply, error) {
	for {
		reply, fds, err := daemon.Receive()
		switch {
		case err != nil:
			return reply, fmt.Errorf("clawrund ended before it had finished (see %s); `clawrun log` starts it again, "+
				"and shows whether the operation was completed or held", c.Home.Log())
		case reply.Failure != nil:
			return reply, reply.Failure
		case reply.Done:
			return reply, nil
		}
		if err := progress(reply, fds); err != nil {
			return reply, err
		}
	}
}

// Ask makes a request other than Run, and writes any streamed output to output.
func (c Client) Ask(request wire.Request, output io.Writer) (wire.Reply, error) {
	daemon, err := c.sendOrStart(request, nil)
	if err != nil {
		return wire.Reply{}, err
	}
	defer daemon.Close()
	return c.await(daemon, func(reply wire.Reply, _ []int) error {
		_, err := output.Write(reply.Output)
		return err
	})
}

func (c Client) askIfRunning(request wire.Request) (wire.Reply, error) {
	daemon, err := c.send(request, nil)
	if err != nil {
		return wire.Reply{}, err
	}
	defer daemon.Close()
	return c.await(daemon, func(wire.Reply, []int) error { return nil })
}

// Status describes the daemon, without starting one.
func (c Client) Status() (wire.Status, error) {
	reply, err := c.askIfRunning(wire.Request{Status: true})
	if errors.Is(err, ErrNotRunning) {
		return wire.Status{Home: string(c.Home), Tasks: []wire.Task{}}, nil
	} else if err != nil {
		return wire.Status{}, err
	}
	return *reply.Status, nil
}

// Jobs lists what is running, without starting the daemon.
func (c Client) Jobs() ([]wire.Job, error) {
	reply, err := c.askIfRunning(wire.Request{Jobs: true})
	if errors.Is(err, ErrNotRunning) {
		return nil, nil
	}
	return reply.Jobs, err
}

// JobsOfTask lists, from inside, what else is running in this task.
func JobsOfTask() ([]wire.Job, error) {
	reply, err := wire.AskDesk(wire.DeskRequest{Jobs: true})
	return reply.Jobs, err
}

// Stop ends the daemon, and waits until it is gone. It sends a signal, not a
// message, so that it works on a daemon of any release.
func (c Client) Stop() error {
	daemon, err := c.dial()
	if err != nil {
		return err
	}
	peer, err := daemon.Peer()
	daemon.Close()
	var pidfd int
	if err == nil {
		pidfd, err = unix.PidfdOpen(int(peer.Pid), 0)
	}
	if err == nil {
		err = unix.PidfdSendSignal(pidfd, unix.SIGTERM, nil, 0)
	}
	if errors.Is(err, unix.ESRCH) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot signal clawrund (%w); run `clawrun stop` as the user who started it, outside any container", err)
	}
	_, err = waitFor(unix.PollFd{Fd: int32(pidfd), Events: unix.POLLIN})
	return err
}
