package access

import (
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/broker/guest"
	"clawrun/internal/policy/bounds"
	"clawrun/sandbox/command"
	"clawrun/sandbox/reach"
)

// showToAgent adds to the view what only a whole agent sees.
func (p *Planner) showToAgent(files *reach.Files, agent *api.Agent) {
	maps.Copy(files.Programs, agent.Files)
	files.Links = map[string]string{api.AgentShell: path.Join(p.Programs, "clawrun")}
	for _, name := range []string{"clawrun", "rollback"} {
		files.Links[path.Join(api.AgentPrograms, name)] = path.Join(p.Programs, name)
	}
	for _, name := range []string{"clawrun", "rollback", "clawrund"} {
		files.Readable = append(files.Readable, path.Join(p.Programs, name))
	}
	files.Layered = agent.State.Caches
}

// prepareAgent sets a whole agent's variables. It gets none of the shims, since its commands inherit its variables and then get their own.
func (p *Plan) prepareAgent(agent *api.Agent) {
	for name, value := range agentVariables(agent) {
		if !bounds.Removes(p.Bounds, name) || agent.Environment[name] == "" {
			p.Command.Setenv(name, value)
		}
	}
	p.Sandbox.Apart, p.Sandbox.Limits.Disk = agent.Name, 0
}

func agentVariables(agent *api.Agent) map[string]string {
	variables := map[string]string{"SHELL": api.AgentShell, "BROWSER": guest.XDGOpen.Path(), "GIT_OPTIONAL_LOCKS": "0"}
	maps.Copy(variables, agent.Environment)
	return variables
}

// InheritFromAgent gives an agent's command the variables that it would have had outside: clawrun's changes to the agent's
// own are taken back. The command's plan then withholds what it must, by the grants as they are at that time.
func InheritFromAgent(spec *command.Spec, agent *api.Run, removed []string) {
	restore := func(name string) {
		if value, set := agent.Command.LookupEnv(name); set {
			spec.Setenv(name, value)
		} else {
			spec.Env = slices.DeleteFunc(spec.Env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
		}
	}
	for name, value := range agentVariables(agent.Agent) {
		if spec.Getenv(name) == value && name != "SHELL" {
			restore(name)
		}
	}
	for _, name := range removed {
		if _, set := spec.LookupEnv(name); !set {
			restore(name)
		}
	}
}
