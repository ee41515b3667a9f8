package api

import "clawrun/sandbox/command"

// These paths are in the view of a whole agent, and in no other.
const (
	// AgentDir holds the others.
	AgentDir = "/.clawrun"
	// AgentShell runs each command as an operation of its own. It is alone in its directory, so that the directory can go on PATH.
	AgentShell = AgentDir + "/shell/bash"
	// AgentPrograms holds clawrun and rollback.
	AgentPrograms = AgentDir + "/bin"
)

// Agent says what a whole agent needs beyond its workspace's profile. It comes from the user's own client, outside the sandbox.
type Agent struct {
	Name string
	// State is its own files.
	State AgentState
	// Secrets has the patterns of the variables that it gets although commands do not.
	Secrets []string
	// Environment has variables to set for it. Its commands get the user's own values back.
	Environment map[string]string
	// Files has the content of files that it is shown in place of the host's, by path.
	Files map[string]string
	// Network is how it reaches its model.
	Network AgentNetwork
	// StartupDir is the one OwnDir that its commands may ask for.
	StartupDir string
	// Supervised means that its request has the user's words, and that no prompt speaks for them.
	Supervised bool `cbor:",omitempty"`
}

// AgentState has the absolute paths of an agent's own files, as profiles.Agent describes them.
type AgentState struct {
	Paths, Memory, Guarded, Caches []string
	Settings                       map[string][]string
}

// Trusted returns the command whose variables decide access. For an agent's command that is the agent as the user started it.
func (r *Run) Trusted() *command.Spec {
	if r.Origin != nil {
		return r.Origin
	}
	return &r.Command
}
