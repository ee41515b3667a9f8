package operation

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
	"clawrun/internal/policy/access"
	"clawrun/profiles"
	"clawrun/sandbox"
	"clawrun/sandbox/reach"
)

// Broker serves the broker socket, which is the one way out of a task.
type Broker struct {
	Commands *Service
	// History and Browse answer a running command's requests of those kinds.
	History func(ctx context.Context, inside *Confinement, request api.Request, send func(api.Reply) error) (api.Reply, error)
	Browse  func(request call.Request, as *api.Run, plan *access.Plan, brokered func(*api.BrokeredCall, []int)) (api.Reply, error)
	// RunForAgent takes over a connection on which a whole agent will ask for a command.
	RunForAgent func(agent *Agent, socket int)
}

// Serve answers one connection from inside a task.
func (b *Broker) Serve(task *sandbox.Task, socket int) {
	defer panics.Recover(nil)
	s := b.Commands
	// The client that makes the brokered call answers on a copy of the socket.
	spare, err := unix.FcntlInt(uintptr(socket), unix.F_DUPFD_CLOEXEC, 0)
	conn := ipc.NewConn[api.BrokerReply, api.BrokerRequest](socket)
	defer conn.Close()
	if err != nil {
		return
	}
	conn.Largest = 16 << 20
	conn.SetDeadline(time.Now().Add(10 * time.Second))
	request, passed, err := conn.Receive()
	passed = append([]int{spare}, passed...)
	defer ipc.CloseAll(passed)
	if agent := s.agentIn(task); err == nil && request.Run && agent != nil {
		if own, err := unix.FcntlInt(uintptr(spare), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			b.RunForAgent(agent, own)
		}
		return
	}
	if agent := s.agentIn(task); err == nil && request.Link != "" && agent != nil {
		// The line is sent at once, unlike the notes that wait for the agent's end.
		_ = conn.Send(api.BrokerReply{NotGranted: agent.caller.Send(api.Reply{Notes: []string{"to go on, open this link in your browser: " + request.Link}}) != nil})
	}
	if err == nil && request.Hook != nil {
		conn.SetDeadline(time.Time{})
		_ = conn.Send(api.BrokerReply{History: new(s.answerHook(s.agentIn(task), request.Hook))})
	}
	if err == nil && request.Jobs {
		_ = conn.Send(api.BrokerReply{Jobs: slices.DeleteFunc(s.Jobs(task), func(job api.Job) bool { return job.ID == request.Op && !job.Background })})
	}
	if err == nil && request.History != nil {
		conn.SetDeadline(time.Time{})
		send := func(reply api.Reply) error { return conn.Send(api.BrokerReply{History: &reply}) }
		reply, err := b.answerInside(s.runningIn(task, request.Op), *request.History, send)
		_ = send(reply.Last(err))
	}
	if err != nil || request.BrokeredCall == nil {
		return
	}
	c := s.runningIn(task, request.Op)
	if c != nil && c.Request.Sealed {
		_ = conn.Send(api.BrokerReply{NotGranted: true})
		return
	}
	if c != nil && request.BrokeredCall.Kind == api.GrantGitHub {
		conn.SetDeadline(time.Time{})
		_ = conn.Send(c.gitHubLogin(request.BrokeredCall.Host))
		return
	}
	if c == nil || !c.permits(request.BrokeredCall) {
		_ = conn.Send(api.BrokerReply{NotGranted: true})
		return
	}
	request.BrokeredCall.Untrusted = slices.Concat(c.Plan.Sandbox.Files.Roots, s.Sealed)
	request.BrokeredCall.Hidden, _ = c.lease.Withheld()
	if request.BrokeredCall.Kind == api.GrantSSH {
		c.contacts.add(request.BrokeredCall.Host.String())
	}
	c.caller.BrokeredCall(request.BrokeredCall, passed)
}

func (b *Broker) answerInside(c *execution, request api.Request, send func(api.Reply) error) (_ api.Reply, err error) {
	defer panics.Recover(&err)
	switch {
	case request.Version != api.Version:
		return api.Reply{}, errors.New("the running clawrund is from another release; the next command from outside replaces it, once its jobs have ended")
	case c == nil:
		return api.Reply{}, errors.New("the command that this process belongs to has ended; ask again in a new command")
	case c.Request.Sealed:
		return api.Reply{}, api.Fail(api.Denied, "a check can use neither history nor the browser; have it look at files")
	case request.Browse != nil:
		return b.Browse(request.Browse.Call, c.judge.inRun().Request, c.Plan, c.caller.BrokeredCall)
	}
	return b.History(context.Background(), c.judge.inRun(), request, send)
}

// runningIn returns the command with this ID. A tool may have lost the variable, and
// any command of the task will do, since they all have the same grants.
func (s *Service) runningIn(task *sandbox.Task, id string) *execution {
	var found *execution
	for _, c := range s.executions() {
		if c.lease.Task() == task && (found == nil || c.Request.ID == id) {
			found = c
		}
	}
	return found
}

func (c *execution) permits(brokered *api.BrokeredCall) bool {
	granted := c.service.Grants.Of(c.Request.Workspace)
	switch brokered.Kind {
	case api.GrantSigning:
		return granted.Has(brokered.Kind)
	case api.GrantSSH:
		if !brokered.Host.Valid() || c.Plan.Profile.Network.Mode == profiles.None {
			return false
		}
		if slices.ContainsFunc(granted.Values(brokered.Kind), func(written string) bool {
			host, _ := api.ParseHost(written)
			return host.Covers(brokered.Host)
		}) {
			return true
		}
		c.refusedHost.Store(&reach.Denial{Kind: api.DeniedSSH, Target: brokered.Host.String()})
	}
	return false
}
