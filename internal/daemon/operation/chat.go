package operation

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/session"
	"clawrun/internal/policy/chat"
	"clawrun/snapshot"
)

// Address fits a line about a hold to how the user can answer, and notes that the run's agent has been told of that hold.
func (s *Service) Address(request *api.Run, line string) string {
	id, sessions := chat.HoldIn(line), session.Dir(s.Runs.Dir)
	if id == "" || request.Run == "" || request.Asking == "" {
		return line
	} else if request.Asking == session.AskNobody {
		// The hold may be an earlier run's, so only this note tells a supervisor of it.
		if sessions.Load(session.OfRun(request.Run)).Supervised {
			s.noteTold(request.Run, id)
		}
		return chat.Address(line, request.Asking)
	}
	// A message can neither run sudo nor choose to merge.
	if op, _ := s.Store.Find(id); op.Sudo != nil || strings.Contains(line, id+" --merge") {
		return line
	}
	s.noteTold(request.Run, id)
	return chat.Address(line, request.Asking)
}

func (s *Service) noteTold(run, id string) {
	s.telling.Lock()
	defer s.telling.Unlock()
	sessions, name := session.Dir(s.Runs.Dir), session.OfTold(run)
	told := sessions.Load(name).Told
	if !slices.Contains(told, id) {
		told = append(told, id)
	}
	if err := sessions.Save(name, session.Session{Told: told, ToldAt: time.Now().UnixNano()}); err != nil {
		slog.Warn("could not note that an agent was told of a hold", "op", id, "error", err)
	}
}

// addressed passes each line of a command's last reply through Address.
func (s *Service) addressed(request *api.Run, reply api.Reply, err error) (api.Reply, error) {
	if request.Agent != nil { // These lines are for the user, after the agent has ended.
		return reply, err
	}
	reply.Notes = s.addressAll(request, reply.Notes)
	if err != nil && api.AsFailure(err).Kind == api.Held {
		failure := *api.AsFailure(err)
		failure.Message, err = s.Address(request, failure.Message), &failure
	}
	return reply, err
}

func (s *Service) addressAll(request *api.Run, lines []string) (addressed []string) {
	for _, line := range lines {
		addressed = append(addressed, s.Address(request, line))
	}
	return addressed
}

// Message settles the holds that a message answers, and returns what the model must be told.
func (s *Service) Message(message *api.Message) []string {
	typed := typedMessage{at: time.UnixMilli(message.Sent)}
	if message.Sent == 0 {
		typed.at = time.Now()
	}
	return s.answerBy(message, typed)
}

func (s *Service) answerBy(message *api.Message, typed typedMessage) (outcomes []string) {
	answer, is := chat.Parse(message.Text)
	if !is {
		return nil
	}
	as := &message.As
	told := session.Dir(s.Runs.Dir).Load(session.OfTold(as.Run))
	situation := chat.Situation{Runs: message.Runs, Told: told.Told, ToldAt: time.Unix(0, told.ToldAt), Typed: typed.at, Previous: typed.previous}
	situation.WentOn = len(told.Told) > 0 && s.changedSince(as.Run, situation.ToldAt)
	for _, op := range s.Store.Held() {
		// Commands without a workspace have nothing in common but their conversation.
		if op.Workspace == as.Workspace && (op.Workspace != "" || slices.Contains(message.Runs, op.Run)) {
			situation.Held = append(situation.Held, chat.Hold{ID: op.ID, Run: op.Run, Since: op.Ended, Connection: op.Kind == snapshot.KindAccess})
		}
	}
	ids, err := situation.Choose(answer)
	if len(ids) > 0 && message.Doubt != "" {
		err = fmt.Errorf("%[1]s; the user can run `clawrun approve %[2]s` or `clawrun reject %[2]s` in a terminal", message.Doubt, ids[0])
	}
	if err != nil {
		return []string{"this message settled no hold, since " + err.Error()}
	}
	for _, id := range ids {
		outcomes = append(outcomes, s.settleByChat(message, id, answer)...)
	}
	return outcomes
}

// changedSince reports whether an operation of a run that began after some time has changed files.
func (s *Service) changedSince(run string, since time.Time) bool {
	looked := 0
	for op := range s.Store.Notable() {
		if looked++; looked > mostLookedAt {
			break
		} else if op.Run == run && op.State == snapshot.StateCommitted && op.Started.After(since) && op.Summary != (snapshot.Summary{}) {
			return true
		}
	}
	return false
}

func (s *Service) settleByChat(message *api.Message, id string, answer chat.Answer) []string {
	request := api.Request{Reject: &api.Reject{Ref: api.Ref{Prefix: id}, Route: api.ByChat, Reason: answer.Reason}, Login: api.LoginIn(message.As.Trusted().Env)}
	if answer.Approves {
		request = approvalBy(api.ByChat, &message.As, id)
	}
	reply, err := s.Answer(request)
	for _, grant := range reply.Grants {
		// The message has ended the run that was allowed the browser, so the next one is allowed it too.
		if grant.Kind == api.GrantBrowser && slices.Contains(message.Runs, grant.Value) {
			grant.Value = message.Next
			err = s.Grants.Add([]api.Grant{grant})
		}
	}
	var outcome string
	switch {
	case err != nil:
		outcome = fmt.Sprintf("the user's answer did not settle %s, so tell them: %v", id, err)
	case !answer.Approves:
		outcome = "the user rejected " + id + ", and it is discarded; do not try it again, or another way"
	case len(reply.Grants) > 0 && reply.Operations[0].Summary == (api.Summary{}):
		outcome = "the user approved " + id + "; nothing has run yet, so make the very same call again, and it passes"
	default:
		outcome = fmt.Sprintf("the user approved %s, and it is applied (%s); do not repeat it", id, reply.Operations[0].Outcome())
	}
	return append([]string{outcome}, reply.Notes...)
}

// approvalBy returns the request that `clawrun approve` would make in the environment of the user's agent.
func approvalBy(route api.Route, as *api.Run, id string) api.Request {
	user := as.Trusted()
	approve := &api.Approve{Ref: api.Ref{Prefix: id}, Route: route, Profiles: as.Profiles, SearchPath: user.Getenv("PATH")}
	if home := user.Getenv("HOME"); home != "" {
		approve.Home = safefs.Resolve(home, safefs.FileType).Path
	}
	return api.Request{Approve: approve, Login: api.LoginIn(user.Env)}
}

// answerBy settles what a prompt answers, if the agent's own client has just seen the user type it.
func (a *Agent) answerBy(event *api.Hook, before *api.Run, typed typedMessage) []string {
	sessions := session.Dir(a.service.Runs.Dir)
	defer sessions.Forget(session.OfTold(before.Run))
	message := &api.Message{As: *before, Next: a.judge.inRun().Request.Run, Text: event.Prompt}
	message.Runs = append(sessions.Load(session.OfAgent(before.Workspace, event.Session)).Runs(), before.Run)
	if typed.at.IsZero() {
		typed.at, message.Doubt = time.Now(), "clawrun did not see the user type it"
	} else if !typed.isFresh() {
		message.Doubt = "the user typed it a while ago, perhaps for another question"
	}
	return a.service.answerBy(message, typed)
}
