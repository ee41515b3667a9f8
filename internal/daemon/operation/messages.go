package operation

import (
	"log/slog"

	"clawrun/internal/config/session"
	"clawrun/internal/policy/secret"
)

// messages returns the end of the conversation that the command is part of.
func (j *Judge) messages() []session.Message {
	request := j.inRun().Request
	kept := session.Dir(j.service.Runs.Dir).Messages(request.Run)
	if len(kept) == 0 && request.Request != "" {
		return []session.Message{{From: session.FromUnknown, Text: request.Request}}
	}
	return kept
}

// keepReply adds what a whole agent said at the end of a turn to its conversation's messages.
func (a *Agent) keepReply(text string) {
	run := a.judge.inRun().Request.Run
	if err := session.Dir(a.service.Runs.Dir).AddMessage(run, run, session.FromAgent, secret.Mask(text)); err != nil {
		slog.Warn("could not keep an agent's reply", "op", a.Request.ID, "error", err)
	}
}
