package operation

import (
	"errors"
	"slices"
	"sync"

	"clawrun/internal/api"
)

// typing has what the user has given an agent, and no hook has claimed yet. Hooks run inside, where
// the agent could make up any prompt, so only the user's own client can vouch for one.
type typing struct {
	mu               sync.Mutex
	messages         []api.Digest
	claimedArguments []int
}

// Input takes note of what the user is giving an agent at its terminal.
func (s *Service) Input(input *api.Input) (err error) {
	const most = 16
	for _, c := range s.executions() {
		if c.agent == nil || c.Request.ID != input.Agent {
			continue
		}
		t := &c.agent.typing
		t.mu.Lock()
		t.messages = append(t.messages[max(0, len(t.messages)-most):], input.Messages...)
		t.mu.Unlock()
		for _, name := range input.Images {
			err = errors.Join(err, c.Tmp().Give(name))
		}
	}
	return err
}

// userSaid reports whether a prompt is a whole message that the user typed, or an argument. Each counts once.
func (a *Agent) userSaid(prompt string) bool {
	return a.typing.claim(api.DigestOf(prompt), a.Request.Command.Argv[1:])
}

func (t *typing) claim(prompt api.Digest, arguments []string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.Index(t.messages, prompt); at >= 0 {
		t.messages = t.messages[at+1:] // What came before it was no prompt, but perhaps the answer to a question.
		return true
	}
	for i, argument := range arguments {
		if api.DigestOf(argument) == prompt && !slices.Contains(t.claimedArguments, i) {
			t.claimedArguments = append(t.claimedArguments, i)
			return true
		}
	}
	return false
}
