package operation

import (
	"sync"
	"time"

	"clawrun/internal/api"
)

// turns passes the ends of a whole agent's turns to its own client, which is outside the sandbox, and brings back the verdicts.
type turns struct {
	// busy is held while a verdict is awaited, and guards hook.
	busy sync.Mutex
	hook string

	mu      sync.Mutex
	awaited string
	verdict chan api.TurnVerdict
}

func (a *Agent) isSupervisedByHooks() bool {
	return a.Plan.Profile.Supervisor.Enabled && !a.Request.Agent.Supervised
}

// supervise returns the verdict on a turn, or nil. It must not hold a.mu, since a check or a rollback may take minutes.
func (a *Agent) supervise(ending api.Ending) *api.TurnVerdict {
	t := &a.turns
	t.busy.Lock()
	defer t.busy.Unlock()
	if t.hook == "" {
		t.hook = ending.Hook
	} else if t.hook != ending.Hook {
		return nil
	}
	a.job.flush()
	a.mu.Lock()
	start, now := a.Request, a.judge.inRun().Request
	end := &api.TurnEnd{Ending: ending, Began: a.conversation.began, As: api.Run{
		ID: api.NewID(), Workspace: start.Workspace, Profile: start.Profile, Profiles: start.Profiles, Directories: start.Directories, Memory: start.Memory,
		Run: now.Run, Request: now.Request, Words: now.Words, Asking: start.Asking,
	}}
	a.mu.Unlock()
	end.As.Command.Dir = start.Command.Dir

	verdict := make(chan api.TurnVerdict, 1)
	t.mu.Lock()
	t.awaited, t.verdict = end.As.ID, verdict
	t.mu.Unlock()
	if a.caller.Send(api.Reply{TurnEnd: end}) != nil {
		return nil // Its client is gone, so the agent is being ended.
	}
	const longest = 15 * time.Minute // The client answers sooner, unless it is suspended.
	select {
	case given := <-verdict:
		return &given
	case <-time.After(longest):
		return &api.TurnVerdict{Report: "this turn was not supervised, since `clawrun agent` did not answer"}
	case <-a.job.ended:
		return nil
	}
}

func (t *turns) answer(id string, verdict api.TurnVerdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.verdict != nil && id == t.awaited {
		t.verdict <- verdict
		t.verdict = nil
	}
}
