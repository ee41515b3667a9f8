package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"syscall"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
	"clawrun/internal/base/stack"
	"clawrun/internal/daemon/operation"
)

type client = ipc.Conn[api.Reply, api.Request]

var errClientGone = errors.New("its caller ended")

// converse serves one connection.
func (d *daemon) converse(ctx context.Context, socket int, parting func()) {
	conn := ipc.NewConn[api.Reply, api.Request](socket)
	defer conn.Close()
	defer panics.Recover(nil)
	peer, err := conn.Peer()
	if err != nil {
		return
	}
	// A client that neither asks nor reads must not keep a stopping daemon alive.
	const patience = 2 * time.Second
	defer context.AfterFunc(ctx, func() { conn.SetDeadline(time.Now().Add(patience)) })()
	stack.Grow()
	request, passed, err := conn.Receive()
	if int(peer.Uid) == os.Geteuid() && d.givesWay(request) || conn.Send(api.Reply{Hello: api.Version}) != nil || err != nil {
		ipc.CloseAll(passed)
		return
	}
	var reply api.Reply
	switch {
	case request.Version != api.Version:
		ipc.CloseAll(passed)
		return // Hello has told the client that the versions differ.
	case int(peer.Uid) != os.Geteuid():
		ipc.CloseAll(passed)
		err = d.Home.Unwritable(errors.New("it holds another user's history"))
	default:
		reply, err = d.handle(ctx, conn, request, operation.Caller{PID: int(peer.Pid), Passed: passed})
	}
	// The other kinds of failure, such as a hold, are normal answers that the history records.
	if err != nil && api.AsFailure(err).Kind == api.Failed {
		slog.Warn("a request failed", "op", cmp.Or(request.Run, &api.Run{}).ID, "error", err)
	}
	if ctx.Err() != nil {
		conn.SetDeadline(time.Now().Add(patience))
	}
	parting()
	_ = conn.Send(reply.Last(err)) // The client may be gone, and the history has the outcome.
}

// handle answers a request, with an error if that panics.
func (d *daemon) handle(ctx context.Context, conn *client, request api.Request, caller operation.Caller) (_ api.Reply, err error) {
	defer panics.Recover(&err)
	d.hear(request)
	if request.Run != nil {
		ctx, caller, done := d.follow(ctx, conn, caller)
		defer done()
		return d.commands.Run(ctx, request.Run, caller)
	}
	ipc.CloseAll(caller.Passed)
	return d.answer(ctx, conn, request, caller.PID)
}

// follow connects a command to its client. The context ends when the client does.
func (d *daemon) follow(ctx context.Context, conn *client, caller operation.Caller) (_ context.Context, _ operation.Caller, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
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
	caller.Terminal = func(master int) { _ = conn.Send(api.Reply{Terminal: true}, master) }
	caller.BrokeredCall = brokeredCallsTo(conn)
	caller.Stopped = func() { _ = conn.Send(api.Reply{Stopped: true}) }
	caller.Notify = func(lines []string, op *api.Operation) {
		progress := api.Reply{Notes: lines}
		if op != nil {
			progress.Operations = []api.Operation{*op}
		}
		_ = conn.Send(progress)
	}
	caller.Send = func(reply api.Reply) error { return conn.Send(reply) }
	caller.Detach = d.hold
	return ctx, caller, func() { cancel(nil) }
}

func brokeredCallsTo(conn *client) func(*api.BrokeredCall, []int) {
	return func(call *api.BrokeredCall, fds []int) { _ = conn.Send(api.Reply{BrokeredCall: call}, fds...) }
}

func (d *daemon) hold() (stopping context.Context, done func()) {
	d.activity.begin()
	return d.leaving, d.activity.end
}

// givesWay reports whether the daemon exits at once because the client has a newer
// clawrund. If it has work under way, it exits when that is done.
func (d *daemon) givesWay(request api.Request) bool {
	if request.Built == 0 || request.Version < api.Version || request.Version == api.Version && request.Built <= d.built {
		return false
	}
	defer d.retire()
	if !d.activity.alone() {
		return false
	}
	d.stopListening()
	return true
}

func (d *daemon) answer(ctx context.Context, conn *client, request api.Request, callerPID int) (api.Reply, error) {
	switch {
	case request.Edit != nil:
		return api.Reply{}, d.edits.Edit(request.Edit, callerPID, d.hold)
	case request.Browse != nil:
		return d.browsing.Browse(ctx, request.Browse, callerPID, brokeredCallsTo(conn))
	case request.Jobs:
		return api.Reply{Jobs: d.commands.Jobs(nil)}, nil
	case request.Allow != nil:
		return d.allow(request)
	case request.Revoke != nil:
		return d.granting.Revoke(*request.Revoke)
	case request.Grants:
		return d.granting.Granted(), nil
	case request.EndRun != nil:
		return d.commands.EndRun(ctx, request.EndRun)
	case request.Tool != nil:
		return api.Reply{}, d.commands.Tool(request.Tool)
	case request.Message != nil:
		return api.Reply{Notes: d.commands.Message(request.Message)}, nil
	case request.Foresee != nil:
		return d.commands.Foresee(request.Foresee, callerPID)
	case request.Input != nil:
		return api.Reply{}, d.commands.Input(request.Input)
	case request.Status:
		return d.status()
	default:
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		if request.Watch {
			// A watch may last for days, so it must not put off gc, an upgrade or the exit after a panic.
			defer d.activity.discount()()
			defer context.AfterFunc(d.leaving, func() { cancel(nil) })()
		} else if request.Wait != nil {
			panics.Go(func() { d.yieldToNewer(ctx, cancel) })
		}
		return d.history.Answer(ctx, request, callerPID, func(reply api.Reply) error {
			err := conn.Send(reply)
			if err != nil {
				cancel(errClientGone)
			}
			return err
		})
	}
}

func (d *daemon) allow(request api.Request) (api.Reply, error) {
	if err := d.granting.CheckCeiling(request.Allow, request.Delegation); err != nil {
		return api.Reply{}, err
	}
	if request.Delegation != nil {
		if err := d.history.Gate().Delegate(request.Allow, request.Delegation); err != nil {
			return api.Reply{}, err
		}
	}
	d.granting.KeepKeys(request.Allow, request.Keys)
	return d.granting.Allow(request.Allow, request.Login)
}

// yieldToNewer ends a wait once a client has a newer clawrund, which it must not keep from starting. Its own client asks again.
func (d *daemon) yieldToNewer(ctx context.Context, cancel context.CancelCauseFunc) {
	select {
	case <-d.retiring:
		cancel(nil)
	case <-ctx.Done():
	}
}

func (d *daemon) status() (api.Reply, error) {
	runtime, err := d.commands.Sandbox.Status()
	status := &api.Status{Running: true, Home: string(d.Home), Tasks: []api.Task{}, Held: new(d.commands.Store.HeldCount())}
	status.Daemon.PID, status.Sync = os.Getpid(), d.syncStatus()
	status.Containerd.Address, status.Containerd.Namespace = runtime.Address, runtime.Namespace
	for _, task := range runtime.Tasks {
		status.Tasks = append(status.Tasks, api.Task(task))
	}
	return api.Reply{Status: status}, err
}
