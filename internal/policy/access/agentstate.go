package access

import (
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/sandbox/reach"
)

// showState lets an agent see and keep its own files.
func showState(files *reach.Files, agent *api.Agent) {
	isOwn := func(pattern string) bool { return safefs.WithinAny(pattern, agent.State) }
	files.Hidden, files.Redacted = slices.DeleteFunc(files.Hidden, isOwn), slices.DeleteFunc(files.Redacted, isOwn)
	files.Shared = agent.State
}
