// Package launch works out how a whole agent is started in a task, from the table of known agents and the user's profile.
package launch

import (
	"os"
	"path/filepath"

	"clawrun/internal/api"
	"clawrun/profiles"
)

// Start is one start of an agent.
type Start struct {
	// Request has the agent's command line, workspace and profile, and gets its description.
	Request *api.Run
	// Notes are lines for the user, such as that the agent's own sandbox is off for this start.
	Notes []string

	places profiles.Places
}

// adapters do for a known agent what its row in the table cannot say, such as reading its settings.
var adapters = map[string]func(*Start) error{"claude": adaptClaude, "codex": adaptCodex, "gemini": adaptGemini, "opencode": adaptOpenCode, "openclaw": adaptOpenClaw}

// Prepare describes the agent that a request is about to run.
func Prepare(request *api.Run) (*Start, error) {
	spec := &request.Command
	s := &Start{Request: request, places: profiles.Places{Home: spec.Getenv("HOME"), Workspace: request.Workspace, Getenv: spec.Getenv}}
	name := filepath.Base(spec.Argv[0])
	needs := known()[name]
	request.Agent = &api.Agent{Name: name, Secrets: needs.Secrets, Environment: map[string]string{}, Files: map[string]string{}}
	for variable, value := range needs.Environment {
		request.Agent.Environment[variable] = os.Expand(value, spec.Getenv)
	}
	s.addState(needs)
	s.addNetwork(needs)
	if adapt := adapters[name]; adapt != nil {
		return s, adapt(s)
	}
	return s, nil
}
