// Package launch works out how a whole agent is started in a task, from the table of known agents and the user's profile.
package launch

import (
	"os"

	"clawrun/internal/api"
	"clawrun/profiles"
)

// Start is one start of an agent.
type Start struct {
	// Request has the agent's command line, workspace and profile, and gets its description.
	Request *api.Run
	// Notes are lines for the user, such as that the agent's own sandbox is off for this start.
	Notes []string
	// Unknown means that neither the table nor the profile describes the agent.
	Unknown bool

	places profiles.Places
}

// adapters do for a known agent what its row in the table cannot say, such as reading its settings.
var adapters = map[string]func(*Start) error{
	"aider": adaptAider, "claude": adaptClaude, "codex": adaptCodex, "gemini": adaptGemini, "opencode": adaptOpenCode, "openclaw": adaptOpenClaw,
}

// Prepare describes the agent that a request is about to run.
func Prepare(request *api.Run) (*Start, error) {
	spec := &request.Command
	s := &Start{Request: request, places: profiles.Places{Home: spec.Getenv("HOME"), Workspace: request.Workspace, Getenv: spec.Getenv}}
	if request.Agent == nil {
		if err := Identify(request, ""); err != nil {
			return nil, err
		}
	}
	agents, err := described(request)
	if err != nil {
		return nil, err
	}
	name := request.Agent.Name
	needs, isDescribed := agents[name]
	s.Unknown = !isDescribed
	request.Agent = &api.Agent{Name: name, Secrets: needs.Secrets, Environment: map[string]string{}, Files: map[string]string{}}
	for variable, value := range needs.Environment {
		request.Agent.Environment[variable] = os.Expand(value, spec.Getenv)
	}
	s.addState(needs)
	s.addWorktrees(needs)
	s.addNetwork(needs)
	if adapt := adapters[name]; adapt != nil {
		return s, adapt(s)
	}
	return s, nil
}
