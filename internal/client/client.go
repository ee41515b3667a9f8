package client

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/steps"
	"clawrun/internal/broker/host"
	"clawrun/internal/config/statedir"
	"clawrun/sandbox/command"
)

// ErrNotRunning means that no daemon is listening.
var ErrNotRunning = errors.New("clawrund is not running")

var errOlderDaemon = errors.New("a clawrund of an older release is still running commands or jobs, and is replaced once they have ended; " +
	"`clawrun stop` ends them now, and keeps what they have written")

type conn = ipc.Conn[api.Request, api.Reply]

// Client talks to the daemon of one state directory.
type Client struct {
	// Streams means that the batches of a list are only passed on as they arrive, and not merged into the last reply.
	Streams bool
	Home    statedir.Dir
	// Inside is set within a sandboxed command, where requests go through the broker socket.
	Inside bool
	// Agent is set within a whole agent's task, from which commands are run through the broker socket too.
	Agent bool
	// Quiet keeps progress off the terminal, for a caller that draws the whole screen.
	Quiet bool
	// Steps, if it is set, times a Run.
	Steps *steps.Timer
	// Keys, if it is set, sees what a Run reads from the terminal, before the command does.
	Keys func(typed []byte)
}

// New returns the client that the environment selects.
func New() (Client, error) {
	dir, err := statedir.Find()
	return Client{Home: dir}, err
}

func (c Client) dial() (*conn, error) {
	if c.Agent {
		return dialFromAgent()
	}
	socket, err := c.connect()
	if err != nil {
		return nil, err
	}
	return ipc.NewConn[api.Request, api.Reply](socket), nil
}

// dialFromAgent asks the broker to take a command. A whole agent ends with its daemon, so it never starts one.
func dialFromAgent() (*conn, error) {
	socket, err := ipc.Dial(command.BrokerPath)
	if err != nil {
		return nil, fmt.Errorf("cannot reach clawrund (%w); start the agent again", err)
	}
	frame, err := ipc.Encode(api.BrokerRequest{Run: true})
	daemon := ipc.NewConn[api.Request, api.Reply](socket)
	if err == nil {
		err = daemon.SendFrame(ipc.Frame[api.Request](frame))
	}
	if err != nil {
		daemon.Close()
		return nil, fmt.Errorf("cannot reach clawrund (%w); start the agent again", err)
	}
	return daemon, nil
}

func (c Client) connect() (socket int, err error) {
	switch socket, err = ipc.Dial(c.Home.Socket()); {
	case err == nil:
		return socket, nil
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.ENOTDIR):
		return -1, ErrNotRunning
	default:
		return -1, c.Home.Unwritable(err)
	}
}

// send hands the request to a running daemon. ErrNotRunning means that no daemon has read the request.
func (c Client) send(request api.Request, fds []int) (*conn, error) {
	if request.Version = api.Version; request.Run == nil { // A Run has the whole environment.
		request.Login.Env, request.SyncEnv = api.LoginIn(os.Environ()).Env, api.SyncVariables(os.Environ())
	}
	daemon, err := c.dial() // The daemon wakes up while the request is encoded.
	if err != nil {
		return nil, err
	}
	frame, sendErr := request.Encode()
	if sendErr == nil {
		sendErr = daemon.SendFrame(frame, fds...)
	}
	if sendErr != nil && !errors.Is(sendErr, unix.EPIPE) && !errors.Is(sendErr, unix.ECONNRESET) {
		daemon.Close()
		return nil, fmt.Errorf("cannot reach clawrund: %w", sendErr)
	}
	switch greeting, _, err := daemon.Receive(); {
	case err != nil, sendErr != nil && greeting.Hello == api.Version:
		daemon.Close()
		return nil, ErrNotRunning // The daemon was shutting down.
	case greeting.Hello < api.Version:
		daemon.Close()
		return nil, errOlderDaemon
	case greeting.Hello > api.Version:
		daemon.Close()
		return nil, errors.New("the running clawrund is from a newer release; use the clawrun that came with it, or run `clawrun stop` and try again")
	}
	return daemon, nil
}

// sendOrStart is like send, but starts the daemon if need be. An older daemon exits
// when it hears from a newer client, as soon as it has no work under way.
func (c Client) sendOrStart(request api.Request, fds []int) (*conn, error) {
	if c.Agent {
		return c.send(request, fds)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	clawrund := filepath.Join(filepath.Dir(self), "clawrund")
	request.Built = api.Built(clawrund)
	const mostLaunches, patience = 5, time.Minute
	waiting := statusLine{off: c.Quiet}
	defer waiting.clear()
	for launches, started := 0, time.Now(); launches < mostLaunches; {
		daemon, err := c.send(request, fds)
		switch {
		case errors.Is(err, errOlderDaemon) && time.Since(started) < patience:
			if time.Sleep(50 * time.Millisecond); time.Since(started) > time.Second {
				waiting.show(api.Progress{Step: "waiting for the commands of an older clawrund to end"})
			}
		case !errors.Is(err, ErrNotRunning):
			return daemon, err
		default:
			launches++
			if err := c.launch(clawrund, self, &waiting); err != nil {
				return nil, err
			}
		}
	}
	return nil, fmt.Errorf("clawrund keeps ending as soon as it has started, as it would if it were older than clawrun; %s may say why", c.Home.Log())
}

// await reads replies up to the last one, into which it merges the batched lists. It passes the
// earlier replies to each, if that is set. The error is the last reply's Failure, if it has one.
func (c Client) await(receive func() (api.Reply, []int, error), each func(api.Reply, []int) error) (api.Reply, error) {
	status := statusLine{off: c.Quiet}
	var gathered api.Reply
	for {
		reply, fds, err := receive()
		if reply.Progress != nil {
			status.show(*reply.Progress)
			continue
		}
		status.clear()
		if !c.Streams {
			gathered.Changes, gathered.Stats = append(gathered.Changes, reply.Changes...), append(gathered.Stats, reply.Stats...)
		}
		switch {
		case err != nil:
			return reply, fmt.Errorf("clawrund ended before it had finished (see %s); `clawrun log` starts it again, "+
				"and shows whether the operation was completed or held", c.Home.Log())
		case reply.Failure != nil:
			return reply, reply.Failure
		case reply.Done:
			reply.Changes, reply.Stats = gathered.Changes, gathered.Stats
			return reply, nil
		case each != nil:
			if err := each(reply, fds); err != nil {
				return reply, err
			}
		}
	}
}

// Ask makes a request other than Run, and passes the replies before the last to each, if it is set.
func (c Client) Ask(request api.Request, each func(api.Reply) error) (api.Reply, error) {
	pass := func(reply api.Reply, fds []int) error {
		if reply.BrokeredCall != nil {
			host.Do(reply.BrokeredCall, fds)
		} else if each != nil {
			return each(reply)
		}
		return nil
	}
	if c.Inside {
		return c.askBroker(request, pass)
	}
	daemon, err := c.sendOrStart(request, nil)
	if err != nil {
		return api.Reply{}, err
	}
	defer daemon.Close()
	return c.await(daemon.Receive, pass)
}

func (c Client) askBroker(request api.Request, each func(api.Reply, []int) error) (api.Reply, error) {
	request.Version = api.Version
	broker, err := api.CallBroker(api.BrokerRequest{History: &request})
	if err != nil {
		return api.Reply{}, err
	}
	defer broker.Close()
	return c.await(func() (api.Reply, []int, error) {
		reply, fds, err := broker.Receive()
		return *cmp.Or(reply.History, &api.Reply{}), fds, err
	}, each)
}

// AskIfRunning is like Ask from outside the sandbox, but returns ErrNotRunning rather than start the daemon.
func (c Client) AskIfRunning(request api.Request, each func(api.Reply) error) (api.Reply, error) {
	daemon, err := c.send(request, nil)
	if err != nil {
		return api.Reply{}, err
	}
	defer daemon.Close()
	return c.await(daemon.Receive, func(reply api.Reply, _ []int) error {
		if each == nil {
			return nil
		}
		return each(reply)
	})
}

func (c Client) askIfRunning(request api.Request) (api.Reply, error) {
	return c.AskIfRunning(request, nil)
}

// Tell passes on the user's input to a whole agent.
func (c Client) Tell(input *api.Input) error {
	_, err := c.askIfRunning(api.Request{Input: input})
	return err
}

// Status describes the daemon, without starting one.
func (c Client) Status() (api.Status, error) {
	reply, err := c.askIfRunning(api.Request{Status: true})
	if errors.Is(err, ErrNotRunning) {
		return api.Status{Home: string(c.Home), Tasks: []api.Task{}, Held: c.heldAtExit()}, nil
	} else if err != nil {
		return api.Status{}, err
	}
	return *reply.Status, nil
}

// heldAtExit returns how many operations the last daemon left held, or nil if it did not say.
func (c Client) heldAtExit() *int {
	if _, err := os.Stat(c.Home.Store()); errors.Is(err, os.ErrNotExist) {
		return new(0)
	}
	text, _ := os.ReadFile(c.Home.HeldCount())
	held, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return nil
	}
	return &held
}

// Jobs lists what is running, without starting the daemon. Inside a command, it lists only the others in the same task.
func (c Client) Jobs() ([]api.Job, error) {
	if c.Inside {
		reply, err := api.AskBroker(api.BrokerRequest{Jobs: true})
		return reply.Jobs, err
	}
	reply, err := c.askIfRunning(api.Request{Jobs: true})
	if errors.Is(err, ErrNotRunning) {
		return nil, nil
	}
	return reply.Jobs, err
}

// AbandonEdits ends the open edits of an agent's session, without starting the daemon.
func (c Client) AbandonEdits(session string) error {
	if _, err := c.askIfRunning(api.Request{Edit: &api.Edit{Step: api.EditAbandoned, Session: session}}); !errors.Is(err, ErrNotRunning) {
		return err
	}
	return nil
}
