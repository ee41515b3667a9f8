package operation

import (
	"errors"
	"slices"
	"sync"
	"time"

	"clawrun/internal/api"
)

// typing has what the user has given an agent, and no hook has claimed yet. Hooks run inside, where
// the agent could make up any prompt, so only the user's own client can vouch for one.
type typing struct {
	mu               sync.Mutex
	messages         []typedMessage
	latest           time.Time
	claimedArguments []int
}

// typedMessage is a message, with the times at which the user sent it and the one before it.
type typedMessage struct {
	digest       api.Digest
	at, previous time.Time
}

// isFresh reports whether the agent has passed the message on at once, as it does with a prompt, and has not kept it for later.
func (m typedMessage) isFresh() bool {
	const longest = 30 * time.Second
	return time.Since(m.at) < longest
}

// Input takes note of what the user is giving an agent at its terminal.
func (s *Service) Input(input *api.Input) (err error) {
	const most = 16
	for _, c := range s.executions() {
		if c.agent == nil || c.Request.ID != input.Agent {
			continue
		}
		if input.Verdict != nil {
			c.agent.turns.answer(input.Turn, *input.Verdict)
		}
		t := &c.agent.typing
		t.mu.Lock()
		t.messages = t.messages[max(0, len(t.messages)-most):]
		for _, digest := range input.Messages {
			now := time.Now()
			t.messages, t.latest = append(t.messages, typedMessage{digest, now, t.latest}), now
		}
		t.mu.Unlock()
		for _, name := range input.Images {
			err = errors.Join(err, c.Tmp().Give(name))
		}
	}
	return err
}

// userSaid reports whether a prompt is a whole message that the user typed, or an argument. Each counts once.
// For an argument, the message is the zero one.
func (a *Agent) userSaid(prompt string) (typedMessage, bool) {
	if a.Request.Agent.Supervised {
		return typedMessage{}, false
	}
	return a.typing.claim(api.DigestOf(prompt), a.Request.Command.Argv[1:])
}

func (t *typing) claim(prompt api.Digest, arguments []string) (typed typedMessage, said bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.IndexFunc(t.messages, func(m typedMessage) bool { return m.digest == prompt }); at >= 0 {
		typed, t.messages = t.messages[at], t.messages[at+1:] // What came before it was no prompt, but perhaps the answer to a question.
		return typed, true
	}
	for i, argument := range arguments {
		if api.DigestOf(argument) == prompt && !slices.Contains(t.claimedArguments, i) {
			t.claimedArguments = append(t.claimedArguments, i)
			return typed, true
		}
	}
	return typed, false
}
