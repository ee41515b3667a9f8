package operation

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
	"clawrun/profiles"
	"clawrun/sandbox"
	"clawrun/sandbox/reach"
)

// ServeBroker serves one connection from inside a task.
func (s *Service) ServeBroker(task *sandbox.Task, socket int) {
	defer panics.Recover(nil)
	// The client that does the errand answers on a copy.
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
	if err == nil && request.Jobs {
		_ = conn.Send(api.BrokerReply{Jobs: slices.DeleteFunc(s.Jobs(task), func(job api.Job) bool { return job.ID == request.Op && !job.Background })})
	}
	if err == nil && request.History != nil {
		conn.SetDeadline(time.Time{})
		send := func(reply api.Reply) error { return conn.Send(api.BrokerReply{History: &reply}) }
		reply, err := s.answerInside(s.runningIn(task, request.Op), *request.History, send)
		_ = send(reply.Last(err))
	}
	if err != nil || request.BrokeredCall == nil {
		return
	}
	c := s.runningIn(task, request.Op)
	if c == nil || !c.permits(request.BrokeredCall) {
		_ = conn.Send(api.BrokerReply{NotGranted: true})
		return
	}
	request.BrokeredCall.Untrusted = slices.Concat(c.plan.Sandbox.Files.Roots, s.Sealed)
	request.BrokeredCall.Hidden, _ = c.lease.Withheld()
	if host := request.BrokeredCall.Host.String(); request.BrokeredCall.Kind == api.GrantSSH {
		c.notes.Lock()
		c.errandHosts = append(slices.DeleteFunc(c.errandHosts, func(known string) bool { return known == host }), host)
		c.notes.Unlock()
	}
	c.caller.BrokeredCall(request.BrokeredCall, passed)
}

func (s *Service) answerInside(c *execution, request api.Request, send func(api.Reply) error) (_ api.Reply, err error) {
	defer panics.Recover(&err)
	switch {
	case request.Version != api.Version:
		return api.Reply{}, errors.New("the running clawrund is from another release; the next command from outside replaces it, once its jobs have ended")
	case c == nil:
		return api.Reply{}, errors.New("the command that this process belongs to has ended; ask again in a new command")
	case request.Browse != nil:
		return c.browse(request.Browse.Call)
	}
	return s.answer(context.Background(), c, request, send)
}

// Contacts implements snapshot.Watcher.
func (c *execution) Contacts() (contacts []string) {
	const most = 16
	if c.process != nil {
		contacts = c.process.Contacts()
	}
	c.notes.Lock()
	defer c.notes.Unlock()
	contacts = slices.Concat(c.errandHosts, contacts)
	if len(contacts) > most {
		return append(contacts[:most], "and more")
	}
	return contacts
}

// runningIn returns the command with this ID. A tool may have lost the variable, and
// any command of the task will do, since they all have the same grants.
func (s *Service) runningIn(task *sandbox.Task, id string) *execution {
	var found *execution
	for _, c := range s.executions() {
		if c.lease.Task() == task && (found == nil || c.request.ID == id) {
			found = c
		}
	}
	return found
}

func (c *execution) permits(errand *api.BrokeredCall) bool {
	granted := c.service.Grants.Of(c.request.Workspace)
	switch errand.Kind {
	case api.GrantSigning:
		return granted.Has(errand.Kind)
	case api.GrantGitHub:
		hosts := granted.Values(errand.Kind)
		if errand.Host.Name == "" && len(hosts) > 0 {
			errand.Host, _ = api.ParseHost(hosts[0])
		}
		return slices.Contains(hosts, errand.Host.String())
	case api.GrantSSH:
		if !errand.Host.Valid() || c.plan.Profile.Network.Mode == profiles.None {
			return false
		}
		if slices.ContainsFunc(granted.Values(errand.Kind), func(written string) bool {
			host, _ := api.ParseHost(written)
			return host.Covers(errand.Host)
		}) {
			return true
		}
		c.refusedHost.Store(&reach.Denial{Kind: api.DeniedSSH, Target: errand.Host.String()})
	}
	return false
}
