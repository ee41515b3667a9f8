package operation

import (
	"cmp"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/policy/access"
	"clawrun/sandbox"
)

// Agent is a whole agent: a live command in a task of its own, whose shell commands run in the workspace's task.
// Nothing that comes from its task is trusted, so what decides access is kept from its start.
type Agent struct {
	*execution

	mu sync.Mutex
	// run is the run under way. It has only the fields of a request that hooks may change.
	run api.Run
}

// agentIn returns the agent whose task this is, or nil.
func (s *Service) agentIn(task *sandbox.Task) *Agent {
	for _, c := range s.executions() {
		if c.agent != nil && c.lease.Task() == task {
			return c.agent
		}
	}
	return nil
}

// beginAgent starts the record of a whole agent. It is live under every profile, since it must see what its commands commit.
func (c *execution) beginAgent() error {
	c.agent = &Agent{execution: c, run: api.Run{Run: c.Request.Run}}
	c.job.serves.Store(true)
	return c.unlessBegun(c.beginLive(sandbox.Work{Alone: true, Stopped: c.caller.Stopped}))
}

// Pin makes a command of the agent's out of a request from its task. It keeps only what the command could have chosen for itself.
func (a *Agent) Pin(asked *api.Run) *api.Run {
	a.mu.Lock()
	defer a.mu.Unlock()
	start := a.Request
	pinned := &api.Run{
		ID: asked.ID, Command: asked.Command, Intent: asked.Intent, DryRun: asked.DryRun, Live: asked.Live, Outputs: asked.Outputs, Timeout: asked.Timeout, Debug: asked.Debug,
		Workspace: start.Workspace, Profile: start.Profile, Profiles: start.Profiles, Directories: start.Directories, Memory: start.Memory, Origin: &start.Command,
		Run: a.run.Run, Request: a.run.Request, Words: a.run.Words, Background: a.run.Background,
	}
	if asked.OwnDir != "" {
		pinned.OwnDir = start.Agent.StartupDir
	}
	access.InheritFromAgent(&pinned.Command, start, a.Plan.Removed)
	return pinned
}

// Adopt sends to the agent's own client what only a process outside the sandbox can do for a command.
func (a *Agent) Adopt(caller Caller) Caller {
	send := caller.Send
	caller.PID, caller.BrokeredCall = a.caller.PID, a.caller.BrokeredCall
	caller.Send = func(reply api.Reply) error { return send(a.Announced(reply)) }
	return caller
}

// Announced has the agent's client tell the user of a hold in a reply, and returns the reply without that notice.
func (a *Agent) Announced(reply api.Reply) api.Reply {
	if reply.Failure != nil {
		failure := *reply.Failure
		reply.Notice, failure.Notice, reply.Failure = cmp.Or(reply.Notice, failure.Notice), nil, &failure
	}
	if reply.Notice != nil {
		_ = a.caller.Send(api.Reply{Notice: reply.Notice}) // If that client is gone, the agent is being ended.
		reply.Notice = nil
	}
	return reply
}

// Flush makes an operation of what the agent has written, so that history has it before the command that follows.
func (a *Agent) Flush() { a.job.flush() }
