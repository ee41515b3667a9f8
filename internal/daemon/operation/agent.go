package operation

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/policy/access"
	"clawrun/sandbox"
	"clawrun/sandbox/command"
	"clawrun/snapshot"
)

// Agent is a whole agent: a live command in a task of its own, whose shell commands run in the workspace's task.
// Nothing that comes from its task is trusted, so what decides access is kept from its start.
type Agent struct {
	*execution

	recording     *snapshot.Recording
	typing        typing
	turns         turns
	usedWorktrees sync.Map

	// mu puts its hooks in order, and guards conversation.
	mu           sync.Mutex
	conversation conversation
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
	a := &Agent{execution: c, conversation: conversation{root: c.Request.Run, began: time.Now()}}
	c.agent, c.notices.keeps = a, true
	c.notices.fullScreen = slices.ContainsFunc(c.Plan.Command.Files, func(file command.File) bool { return file.FD != 0 && file.Source == command.OwnTerminal })
	c.job.serves.Store(true)
	err := c.beginLive(sandbox.Work{Alone: true, Stopped: c.caller.Stopped, Connecting: c.connecting, Opening: c.opening})
	if err == nil {
		a.recording = c.mode.(*live).recording
		err = a.label(c.Request.Agent.Name)
	}
	return c.unlessBegun(err)
}

// Pin makes a command of the agent's out of a request from its task. It keeps only what the command could have chosen for itself.
func (a *Agent) Pin(asked *api.Run) *api.Run {
	start, now := a.Request, a.judge.inRun().Request
	pinned := &api.Run{
		ID: asked.ID, Command: asked.Command, Intent: asked.Intent, DryRun: asked.DryRun, Sealed: asked.Sealed, Live: asked.Live, Outputs: asked.Outputs, Timeout: asked.Timeout, Debug: asked.Debug,
		Workspace: start.Workspace, Profile: start.Profile, Profiles: start.Profiles, Directories: start.Directories, Memory: start.Memory, Origin: &start.Command,
		Run: now.Run, Request: now.Request, Words: now.Words, Asking: start.Asking, Background: now.Background, Worktrees: a.worktrees(),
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
// It returns what the model has yet to be told of its writes.
func (a *Agent) Flush() (notes []string) {
	a.job.flush()
	return a.service.addressAll(a.judge.inRun().Request, a.notices.takeForModel())
}

// follow makes an operation whenever the agent pauses in its writes, so that no edit is cut in two. An idle agent has no timer.
func (a *Agent) follow() {
	defer a.forgetRuns()
	var again <-chan time.Time
	for pause := shortest; ; {
		select {
		case <-a.job.ended:
			return
		case <-a.recording.Calls():
			pause = shortest
		case <-again:
		}
		a.awaitPause()
		// A file that is still open can change with no further call.
		if a.job.catchUp(); a.job.mode.idle() {
			again = nil
		} else {
			pause = min(2*pause, longestLive)
			again = time.After(pause)
		}
	}
}

func (a *Agent) awaitPause() {
	for began := time.Now(); time.Since(began) < longestLive; {
		select {
		case <-a.job.ended:
			return
		case <-time.After(shortest):
		}
		select {
		case <-a.recording.Calls():
		default:
			return
		}
	}
}
