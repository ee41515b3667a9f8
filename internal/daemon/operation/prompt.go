package operation

import (
	"fmt"

	"clawrun/internal/api"
	"clawrun/internal/config/session"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/secret"
)

// Foresee returns why a command would be held before it runs, for the agent's permission prompt. It records nothing, and uses up no grant.
func (s *Service) Foresee(request *api.Run, callerPID int) (api.Reply, error) {
	if profile, err := s.Planner.Profile(request); err != nil || !profile.Policy.Enforces() || profile.Policy.Unattended {
		return api.Reply{}, err
	}
	confinement, err := s.Confine(request, callerPID)
	if err != nil {
		return api.Reply{}, err
	}
	defer confinement.Release()
	c := newExecution(confinement, Caller{}, nil)
	if err := c.readText(); err != nil || c.asksForSudo() {
		return api.Reply{}, err
	}
	line := c.judge.current
	if f := line.BeforeRunning(); line.WouldHold(f) {
		return api.Reply{Notes: []string{secret.Mask(f.String())}}, nil
	}
	return api.Reply{}, nil
}

// takeQuestion reports whether the agent has asked the user about the command. It runs one only after a yes, and each question counts once.
func (c *execution) takeQuestion() bool {
	return c.Request.Asking == session.AskPrompt && session.Dir(c.service.Runs.Dir).Take(session.OfQuestion(c.Request.Run, c.judge.current.Command))
}

// passByPrompt approves the command's hold for the user, and has the command use that approval.
func (c *execution) passByPrompt(id string, f approval.Finding) error {
	j := c.judge
	if _, err := c.service.Answer(approvalBy(api.ByPrompt, c.Request, id)); err != nil {
		return api.Fail(api.Held, "held %s, and did not run it, since the answer at the prompt was not enough; stop and tell the user: %v", id, err).Waiting(id)
	}
	if j.textVerdict = j.decide(j.current, f); approval.Holds(j.textVerdict) {
		return fmt.Errorf("the command did not run, since another used the approval of %s; try it again", id)
	}
	j.current.run.Fetched(j.current.Reading.Fetches)
	return nil
}
