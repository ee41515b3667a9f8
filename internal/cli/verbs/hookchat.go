package verbs

import (
	"cmp"
	"slices"
	"strings"

	"clawrun/internal/agent/hook"
	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/config/session"
	"clawrun/internal/policy/chat"
)

// prompt begins the run of a user's request, after it has settled the holds that the request answers.
func (h *hooked) prompt() (hook.Decision, error) {
	before := h.session
	defer h.sessions.Forget(session.OfTold(before.Run))
	if err := cmp.Or(h.beginRun(), h.daemon.AbandonEdits(h.Session)); err != nil {
		return hook.Decision{}, err
	}
	answer, is := chat.Parse(h.Message())
	if !is || h.session.Supervised {
		return hook.Decision{}, nil
	}
	as, err := h.request()
	if err != nil {
		return hook.Decision{}, err
	}
	as.Run = before.Run
	message := &api.Message{As: as, Runs: before.Runs(), Next: h.session.Run, Text: h.Message(), Sent: h.Sent, Doubt: h.doubt(before, answer)}
	reply, err := h.daemon.Ask(api.Request{Message: message}, nil)
	return hook.Decision{Notes: reply.Notes}, err
}

// doubt says why an answer does not count as the user's, or returns "".
func (h *hooked) doubt(before session.Session, answer chat.Answer) string {
	sameTurn := h.Run() != "" && h.Run() == before.Turn
	switch {
	case h.Doubt() != "":
		return h.Doubt()
	case sameTurn && before.Request == session.Request(h.Prompt), !sameTurn && slices.Contains(before.Earlier, h.Run()):
		return "it repeats an earlier prompt"
	case sameTurn && len(answer.IDs) == 0:
		return "it came before the agent had finished its turn"
	case h.sessions.Load(session.OfScripted(h.Message())).Request != "":
		return "a model has scheduled or sent the same words"
	}
	return ""
}

// noteLaterPrompts remembers the answers that a model arranges to be prompted with, since no hook can tell those from typed ones.
func (h *hooked) noteLaterPrompts() error {
	for _, text := range h.LaterPrompts() {
		if _, is := chat.Parse(text); !is {
			continue
		} else if err := h.sessions.Save(session.OfScripted(text), session.Session{Request: text}); err != nil {
			return h.daemon.Home.Unwritable(err)
		}
	}
	return nil
}

// question returns what the agent must ask the user before it runs a line, or "". The daemon takes the line's arrival for their yes.
func (h *hooked) question(line string) (string, error) {
	if h.session.Asking != session.AskMessage && h.session.Asking != session.AskPrompt {
		return "", nil
	}
	before, asked, question := h.session.Asking, session.OfQuestion(h.session.Run, line), ""
	if h.sessions.Forget(asked); h.CanAsk() {
		h.session.Asking, question = session.AskPrompt, h.foresee(line)
	} else {
		// No hook reports a refusal, so a call that is not asked about must find no earlier question.
		for _, earlier := range h.session.Questions {
			h.sessions.Forget(earlier)
		}
		h.session.Asking, h.session.Questions = session.AskMessage, nil
	}
	var err error
	if question != "" {
		h.session.Questions, err = append(h.session.Questions, session.Key(asked)), h.sessions.Save(asked, session.Session{})
	}
	if question != "" || h.session.Asking != before {
		err = cmp.Or(err, h.sessions.Save(h.Session, h.session))
	}
	if err != nil {
		return "", h.daemon.Home.Unwritable(err)
	}
	return question, nil
}

// foresee returns why a line would be held before it runs, or "". After a failure nobody is asked, so the line is held.
func (h *hooked) foresee(line string) string {
	request, err := h.request()
	if err != nil {
		return ""
	}
	request.Command.Argv = []string{"bash", "-c", line}
	reply, err := h.daemon.Ask(api.Request{Foresee: &request}, nil)
	if err != nil || len(reply.Notes) == 0 {
		return ""
	}
	return "no rollback can undo this command, and " + strings.Join(reply.Notes, "; ")
}

// request returns what a command of the session would ask for, in the hook's directory.
func (h *hooked) request() (api.Run, error) {
	here := shell.SurroundingsAt(h.daemon, h.Dir)
	here.Pinned = h.session.Workspace
	request, err := shell.BaseRequest(h.daemon, here, "", "")
	shell.ApplySession(&request, h.session)
	return request, err
}
