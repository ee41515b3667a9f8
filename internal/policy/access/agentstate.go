package access

import (
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/agentstate"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

// openState lets an agent see its own files, and returns what decides how it may change them.
func (p *Planner) openState(files *reach.Files, request *api.Run) *agentstate.Layout {
	layout := agentstate.NewLayout(request.Agent, files.Hidden, files.Roots, []string{safefs.Resolve(p.state, safefs.FileType).Path}, request.Workspace)
	files.Hidden, files.Redacted = slices.DeleteFunc(files.Hidden, layout.Shows), slices.DeleteFunc(files.Redacted, layout.Shows)
	for _, name := range request.Agent.State.Paths {
		if safefs.MatchesAbove(files.Hidden, name) {
			files.Readable = append(files.Readable, name)
		}
	}
	files.Proxied = layout.Paths
	return layout
}

// hideState keeps the files of the agents that a profile describes from everything else. The profile's own list has those of the known agents.
func hideState(files *reach.Files, agents map[string]profiles.Agent, places profiles.Places) {
	var state []string
	for _, agent := range agents {
		state = append(state, places.Expand(agent.State)...)
	}
	slices.Sort(state)
	files.Hidden = append(files.Hidden, state...)
	for _, root := range files.Roots {
		if safefs.WithinAny(root, state) && !slices.Contains(state, root) {
			files.Readable = append(files.Readable, root) // An agent may keep its workspace among its own files.
		}
	}
}
