package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"syscall"
	"time"

	"clawrun/internal/ipc"
	"clawrun/internal/operation"
	"clawrun/internal/panics"
	"clawrun/internal/wire"
)

type client = ipc.Conn[wire.Reply, wire.Request]

var errClientGone = errors.New("its caller ended")

// converse serves one connection.
func (d *daemon) converse(ctx context.Context, socket int, parting func()) {
	conn := ipc.NewConn[wire.Reply, wire.Request](socket)
	defer conn.Close()
	defer panics.Recover(nil)
	peer, err := conn.Peer()
	if err != nil {
		return
	}
	// A client that neither asks nor reads must not keep a stopping daemon alive.
	const patience = 2 * time.Second
	defer context.AfterFunc(ctx, func() { conn.SetDeadline(time.Now().Add(patience)) })()
	request, passed, err := conn.Receive()
	if int(peer.Uid) == os.Geteuid() && d.givesWay(request) || conn.Send(wire.Reply{Hello: wire.Version}) != nil || err != nil {
		ipc.CloseAll(passed)
		return
	}
	var reply wire.Reply
	switch {
	case request.Version != wire.Version:
		ipc.CloseAll(passed)
		return // the client has seen from Hello that it must not go on
	case int(peer.Uid) != os.Geteuid():
		ipc.CloseAll(passed)
		err = d.Home.Unwritable(errors.New("it holds another user's history"))
	default:
		reply, err = d.handle(ctx, conn, request, operation.Caller{PID: int(peer.Pid), Passed: passed})
	}
	// The other kinds are answers, such as a hold, and the history has them.
	if err != nil && wire.AsFailure(err).Kind == wire.Failed {
		slog.Warn("a request failed", "op", cmp.Or(request.Run, &wire.Run{}).ID, "error", err)
	}
	if ctx.Err() != nil {
		conn.SetDeadline(time.Now().Add(patience))
	}
	parting()
	_ = conn.Send(reply.Last(err)) // the client may be gone, and the history has the outcome
}

// handle answers a request, with an error if that panics.
func (d *daemon) handle(ctx context.Context, conn *client, request wire.Request, caller operation.Caller) (_ wire.Reply, err error) {
	defer panics.Recover(&err)
	if request.Run != nil {
		return d.run(ctx, conn, request.Run, caller)
	}
	ipc.CloseAll(caller.Passed)
	return d.answer(ctx, conn, request, caller.PID)
}

func (d *daemon) run(ctx context.Context, conn *client, request *wire.Run, caller operation.Caller) (wire.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	signals := make(chan syscall.Signal)
	panics.Go(func() {
		defer close(signals)
		for {
			message, stray, err := conn.Receive()
			ipc.CloseAll(stray)
			if err != nil {
				cancel(errClientGone)
				return
			}
			select {
			case signals <- message.Signal:
			case <-ctx.Done():
				return
			}
		}
	})
	caller.Signals = signals
	caller.Terminal = func(master int) { _ = conn.Send(wire.Reply{Terminal: true}, master) }
	caller.Errand = errandsFor(conn)
	caller.Stopped = func() { _ = conn.Send(wire.Reply{Stopped: true}) }
	caller.Notify = func(lines []string, op *wire.Operation) {
		progress := wire.Reply{Notes: lines}
		if op != nil {
			progress.Operations = []wire.Operation{*op}
		}
		_ = conn.Send(progress)
	}
	caller.Send = func(reply wire.Reply) error { return conn.Send(reply) }
	caller.Detach = d.hold
	return d.service.Run(ctx, request, caller)
}

func errandsFor(conn *client) func(*wire.Errand, []int) {
	return func(errand *wire.Errand, fds []int) { _ = conn.Send(wire.Reply{Errand: errand}, fds...) }
}

func (d *daemon) hold() (stopping context.Context, done func()) {
	d.activity.begin()
	return d.leaving, d.activity.end
}

// givesWay reports whether the daemon leaves at once, for a client that has a newer
// one. If it has work under way, it leaves when that is done.
func (d *daemon) givesWay(request wire.Request) bool {
	if request.Built == 0 || request.Version < wire.Version || request.Version == wire.Version && request.Built <= d.built {
		return false
	}
	defer d.retire()
	if !d.activity.alone() {
		return false
	}
	d.stopListening()
	return true
}

func (d *daemon) answer(ctx context.Context, conn *client, request wire.Request, callerPID int) (wire.Reply, error) {
	switch {
	case request.Edit != nil:
		return wire.Reply{}, d.service.Edit(request.Edit, callerPID, d.hold)
	case request.Browse != nil:
		return d.service.Browse(ctx, request.Browse, callerPID, errandsFor(conn))
	case request.Jobs:
		return wire.Reply{Jobs: d.service.Jobs(nil)}, nil
	case request.Allow != nil:
		return d.service.Allow(request.Allow)
	case request.Revoke != nil:
		return d.service.Revoke(*request.Revoke)
	case request.Grants:
		return d.service.Granted(), nil
	case request.Tool != nil:
		return wire.Reply{}, d.service.Tool(request.Tool)
	case request.Status:
		return d.status()
	default:
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		return d.service.Answer(ctx, request, callerPID, func(reply wire.Reply) error {
			err := conn.Send(reply)
			if err != nil {
				cancel(errClientGone)
			}
			return err
		})
	}
}

func (d *daemon) status() (wire.Reply, error) {
	runtime, err := d.service.Sandbox.Status()
	status := &wire.Status{Running: true, Home: string(d.Home), Tasks: []wire.Task{}}
	status.Daemon.PID = os.Getpid()
	status.Containerd.Address, status.Containerd.Namespace = runtime.Address, runtime.Namespace
	for _, task := range runtime.Tasks {
		status.Tasks = append(status.Tasks, wire.Task(task))
	}
	return wire.Reply{Status: status}, err
}
