package operation

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/panics"
	"clawrun/internal/config/session"
	"clawrun/internal/policy/chat"
	"clawrun/internal/policy/hint"
	"clawrun/internal/policy/secret"
)

// conversation is what a whole agent's hooks have reported.
type conversation struct {
	// root is the last run that the user is known to have begun. The runs after it share its budget.
	root string
	// continued ends that sharing, for each of those runs.
	continued []func()
	prompted  bool
	// began is when the latest prompt came.
	began time.Time
	// open has the calls under way of the tools that may write, and heard has the latest events.
	open  []*api.Hook
	heard []heardHook
}

// heardHook is an event with its answer. An agent that also has the hooks of `clawrun setup` reports each event twice.
type heardHook struct {
	moment              api.HookMoment
	session, call, text string
	at                  time.Time
	err                 error
}

func (s *Service) answerHook(a *Agent, event *api.Hook) (reply api.Reply) {
	if a == nil {
		return reply.Last(errors.New("only `clawrun agent` reports its hooks this way"))
	}
	err := panics.Catch(func() (err error) {
		if reply, err = a.hook(event); err != nil || !a.isSupervisedByHooks() {
			return err
		} else if event.Ending != nil {
			reply.Verdict = a.supervise(*event.Ending)
		} else if event.Moment == api.HookPrompt {
			reply.Verdict = &api.TurnVerdict{}
		}
		return nil
	})
	return reply.Last(err)
}

func (a *Agent) hook(event *api.Hook) (reply api.Reply, err error) {
	const remembered = 64
	a.mu.Lock()
	defer a.mu.Unlock()
	c, heard := &a.conversation, heardHook{moment: event.Moment, session: session.Key(event.Session), call: session.Key(event.Call), text: session.Key(event.Prompt)}
	if earlier := c.repeated(heard); earlier != nil {
		return reply, earlier.err
	}
	switch event.Moment {
	case api.HookPrompt:
		a.endTools()
		typed, said := a.userSaid(event.Prompt)
		before := a.judge.inRun().Request
		c.began = time.Now()
		a.beginRun(event, said)
		reply.Notes = a.answerBy(event, before, typed)
	case api.HookTurnOver:
		a.endTools()
		a.keepReply(event.Output)
	case api.HookBeforeTool:
		err = a.beginTool(event)
	case api.HookAfterTool:
		reply.Notes = append(a.endTool(event), a.service.unreadBy(a.judge.inRun().Request)...)
	}
	heard.at, heard.err = time.Now(), err
	c.heard = append(c.heard[max(0, len(c.heard)+1-remembered):], heard)
	return reply, err
}

// repeated returns the event that this one repeats, or nil. Between two real prompts, or two real calls, another event comes.
func (c *conversation) repeated(event heardHook) *heardHook {
	const within = 5 * time.Second
	ofTool := event.moment == api.HookBeforeTool || event.moment == api.HookAfterTool
	for i, earlier := range slices.Backward(c.heard) {
		if earlier.session != event.session || ofTool && earlier.call != event.call {
			continue
		} else if earlier.moment == event.moment && earlier.text == event.text && time.Since(earlier.at) < within {
			return &c.heard[i]
		}
		break
	}
	return nil
}

// update changes the fields of the request that the agent's next commands and edits get.
func (a *Agent) update(change func(*api.Run)) {
	next := *a.judge.inRun()
	next.Request = new(*next.Request)
	change(next.Request)
	a.judge.latest.Store(&next)
}

// beginRun starts the run of a prompt. Only a prompt that the user is known to have written speaks for them, or gets a new budget.
func (a *Agent) beginRun(event *api.Hook, said bool) {
	const mostContinued = 100
	c, before := &a.conversation, a.judge.inRun().Request
	run := cmp.Or(a.Request.Command.Getenv(api.RunVariable), a.Request.Agent.Name+"-"+api.NewID())
	// An agent that was started for one request did all for that, such as making a worktree before its first hook.
	if said && !c.prompted && slices.ContainsFunc(a.Request.Command.Argv[1:], func(word string) bool { return strings.HasSuffix(word, event.Prompt) }) {
		run = before.Run
	}
	words := session.WithoutOverride(before.Words)
	if said {
		c.root, words = run, chat.Words(event.Prompt, event.Prompt, before.Words)
	} else if c.continued = append(c.continued, a.service.Runs.Continue(run, c.root)); len(c.continued) > mostContinued {
		c.continued[0]()
		c.continued = c.continued[1:]
	}
	if !a.Request.Agent.Supervised {
		a.update(func(r *api.Run) { r.Run, r.Request, r.Words = run, session.Request(event.Prompt), words })
	}
	a.relabel()

	sessions, name := session.Dir(a.service.Runs.Dir), session.OfAgent(a.Request.Workspace, event.Session)
	earlier := sessions.Load(name).Runs()
	if !c.prompted {
		c.prompted, earlier = true, append(earlier, before.Run)
		sessions.Prune(session.Kept)
	}
	from := session.FromUnknown
	if said {
		from = session.FromUser
	}
	kept := sessions.AddMessage(sessions.Load(name).Run, run, from, secret.Mask(event.Prompt))
	if err := errors.Join(kept, sessions.Save(name, session.Session{Run: run, Earlier: earlier})); err != nil {
		slog.Warn("could not keep a conversation's earlier runs", "op", a.Request.ID, "error", err)
	}
}

func (a *Agent) beginTool(event *api.Hook) error {
	const mostBackground, mostOpen, longestName = 8, 16, 100
	if len(event.Background) > 0 {
		a.update(func(r *api.Run) {
			r.Background = slices.Concat([]string{session.Key(event.Background[0])}, r.Background[:min(len(r.Background), mostBackground-1)])
		})
	}
	if event.Commands {
		return nil
	}
	event.Tool = strings.ToValidUTF8(event.Tool[:min(len(event.Tool), longestName)], "")
	op := a.judge.inRun().Operation("")
	op.ID, op.Argv, op.Removed = api.NewID(), maskArguments([]string{event.Tool}), nil
	if err := a.service.spend(a.Plan.Profile.Budget, event.Tool+" "+event.Input, op); err != nil || event.Reads {
		return err
	}
	if a.job.catchUp(); len(event.Changes) > 0 {
		if err := a.holdEdit(event); err != nil {
			return err
		}
	}
	c := &a.conversation
	c.open = append(c.open[max(0, len(c.open)+1-mostOpen):], &api.Hook{Tool: event.Tool, Call: session.Key(event.Call)})
	a.relabel()
	return nil
}

// endTool makes an operation of what a tool wrote, and returns what its model must be told.
func (a *Agent) endTool(event *api.Hook) []string {
	c, now := &a.conversation, a.judge.inRun().Request
	if event.Output != "" {
		a.service.Runs.Of(now.Run, now.Workspace).Saw(event.Output, a.Plan.Profile.Policy.Phrases)
	}
	if at := slices.IndexFunc(c.open, func(open *api.Hook) bool { return open.Call == session.Key(event.Call) }); at >= 0 {
		status := 0
		if event.Failed {
			status = 1
		}
		// The tool that ends is the likeliest writer. Another may be open only because the user refused it, which no hook reports.
		if at != len(c.open)-1 {
			a.labelAs(c.open[at].Tool)
		}
		if _, err := a.job.settle(checkpoint{exitCode: &status}); err != nil {
			a.notices.tellOnce(err.Error())
		}
		c.open = slices.Delete(c.open, at, at+1)
		a.relabel()
	}
	notes := a.service.addressAll(now, a.notices.takeForModel())
	if line := a.explain(event); line != "" && notes == nil {
		return []string{line}
	}
	return notes
}

// explain names the hidden or read-only path that a tool ran into. The kernel refuses those with no word to the daemon.
func (a *Agent) explain(event *api.Hook) string {
	const longest, mostPaths = 4096, 8
	if event.Problem == "" && len(event.Paths) == 0 {
		return ""
	}
	line := hint.Failure{
		Obstacles: *a.Obstacles(), Argv: event.Paths[:min(len(event.Paths), mostPaths)], Errors: event.Problem[:min(len(event.Problem), longest)],
		Dir: cmp.Or(event.Dir, a.Request.Command.Dir), Profile: a.Plan.Profile.Name, SearchPath: a.Plan.Sandbox.SearchPath,
	}.Line()
	if strings.Contains(line, "clawrun allow") {
		line += "; shell commands get a grant at once, and the agent's own tools at its next start"
	}
	if !event.Reads && len(event.Paths) > 0 && strings.Contains(line, "outside the workspace") {
		if how := a.HowToHold(event.Paths[0]); how != "" {
			line += "; or " + how
		}
	}
	return line
}

// endTools closes the calls whose end no hook reported.
func (a *Agent) endTools() {
	if a.job.catchUp(); len(a.conversation.open) > 0 {
		a.conversation.open = nil
		a.relabel()
	}
}

// relabel names the changes to come after the latest tool under way, or else after the agent.
func (a *Agent) relabel() {
	name := a.Request.Agent.Name
	if open := a.conversation.open; len(open) > 0 {
		name = cmp.Or(open[len(open)-1].Tool, name)
	}
	a.labelAs(name)
}

func (a *Agent) labelAs(name string) {
	if err := a.label(name); err != nil {
		slog.Warn("could not keep the name of an agent's changes for recovery", "op", a.Request.ID, "error", err)
	}
}

func (a *Agent) label(name string) error {
	now := a.judge.inRun().Request
	return a.recording.Label(secret.Mask(name), now.Run, secret.Mask(now.Request))
}

// forgetRuns follows the agent's end.
func (a *Agent) forgetRuns() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, forget := range a.conversation.continued {
		forget()
	}
}
