package operation

import (
	"slices"
	"strings"
)

// typing is what is known of the user's own words to an agent.
type typing struct{ used []string }

// userSaid reports whether the user gave a prompt on the command line. Each counts once.
func (a *Agent) userSaid(prompt string) bool {
	prompt = strings.TrimSpace(prompt)
	if slices.Contains(a.typing.used, prompt) || !slices.Contains(a.Request.Command.Argv[1:], prompt) {
		return false
	}
	a.typing.used = append(a.typing.used, prompt)
	return true
}
