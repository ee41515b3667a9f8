package profiles

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Agent says what a program needs when `clawrun agent` runs it. Paths are as they are written; Places expands them.
type Agent struct {
	// State lists its login, settings and transcripts, which it sees and keeps. A path that ends in / is a directory, and is made if it is missing.
	State []string `toml:"state,omitempty" json:"state,omitempty"`
	// Memory, Guarded, Caches and Settings name parts of State. A relative path counts below each of its directories, and a * stands for any part of a name.
	// Changes to Memory are in history.
	Memory []string `toml:"memory,omitempty" json:"memory,omitempty"`
	// Guarded has what a later start would run. A change to it is held.
	Guarded []string `toml:"guarded,omitempty" json:"guarded,omitempty"`
	// Caches are directories that it fills by itself. What it writes there stays in a layer that only it sees.
	Caches []string `toml:"caches,omitempty" json:"caches,omitempty"`
	// Worktrees lists the directories in its state where it makes git worktrees, which are in history as the workspace is.
	Worktrees []string `toml:"worktrees,omitempty" json:"worktrees,omitempty"`
	// Secrets has patterns for the variables that it gets although commands do not.
	Secrets []string `toml:"secrets,omitempty" json:"secrets,omitempty"`
	// Hosts are the domains that it reaches under every profile.
	Hosts []string `toml:"hosts,omitempty" json:"hosts,omitempty"`
	// URLs are the addresses of its models, which it reaches under every profile, also on a private address or the host's loopback.
	URLs []string `toml:"urls,omitempty" json:"urls,omitempty"`
	// URLVariables name the variables that may hold more URLs.
	URLVariables []string `toml:"url_variables,omitempty" json:"url_variables,omitempty"`
	// Settings has, for each settings file, the keys that it may change. A change to any other is held.
	Settings map[string][]string `toml:"settings,omitempty" json:"settings,omitempty"`
	// Environment has variables to set for it. A $NAME in a value stands for the user's variable.
	Environment map[string]string `toml:"environment,omitempty" json:"environment,omitempty"`
}

// agentList is one of an agent's lists, with the function that checks an item.
type agentList struct {
	key   string
	items *[]string
	clean func(string) (string, error)
}

func (a *Agent) lists() []agentList {
	return []agentList{
		{"state", &a.State, cleanState}, {"memory", &a.Memory, cleanStatePart}, {"guarded", &a.Guarded, cleanStatePart}, {"caches", &a.Caches, cleanStatePart},
		{"worktrees", &a.Worktrees, cleanStatePart},
		{"secrets", &a.Secrets, VariablePattern}, {"hosts", &a.Hosts, cleanAgentHost}, {"urls", &a.URLs, cleanURL}, {"url_variables", &a.URLVariables, cleanVariable},
	}
}

// Over returns the description that a adds to another. Lists add up, and a's variables win.
func (a Agent) Over(base Agent) Agent {
	own := a.lists()
	for i, list := range base.lists() {
		*list.items = add(*list.items, *own[i].items)
	}
	base.Settings = joined(base.Settings, a.Settings, add)
	base.Environment = joined(base.Environment, a.Environment, func(_, own string) string { return own })
	return base
}

// joined changes neither map.
func joined[T any](base, own map[string]T, join func(base, own T) T) map[string]T {
	if len(own) == 0 {
		return base
	}
	both := map[string]T{}
	maps.Copy(both, base)
	for key, value := range own {
		both[key] = join(base[key], value)
	}
	return both
}

func (f *file) checkAgents() error {
	for _, name := range slices.Sorted(maps.Keys(f.Agents)) {
		agent, table := f.Agents[name], "agents."+name
		if name == "" || strings.ContainsAny(name, "/ \t\n\x00") {
			return f.problem(table, "", "%q is not a program's name; write it with no directory, like [agents.goose]", name)
		}
		for _, list := range agent.lists() {
			for i, written := range *list.items {
				cleaned, err := list.clean(written)
				if key := table + "." + list.key; err != nil {
					return f.problem(key, written, "%s: %q %v", key, written, err)
				}
				(*list.items)[i] = cleaned
			}
		}
		for written := range agent.Settings {
			if _, err := cleanStatePart(written); err != nil {
				return f.problem(table+".settings."+written, "", "%s.settings: %q %v", table, written, err)
			}
		}
		for written := range agent.Environment {
			if _, err := cleanVariable(written); err != nil {
				return f.problem(table+".environment."+written, "", "%s.environment: %q %v", table, written, err)
			}
		}
	}
	return nil
}

func cleanState(written string) (string, error) {
	cleaned, err := cleanPath(written)
	switch {
	case err != nil:
		return "", err
	case strings.IndexAny(cleaned, "/~$") != 0:
		return "", errors.New("is relative, and the agent can write the workspace anyway; write it like ~/.goose/")
	case cleaned == "~" || cleaned == "/" || strings.HasPrefix(cleaned+"/", "~/../"):
		return "", errors.New("has far more than one agent's files; name its own directory, like ~/.goose/")
	case strings.HasSuffix(written, "/"):
		cleaned += "/"
	}
	return cleaned, checkPattern(cleaned, false)
}

func cleanStatePart(written string) (string, error) {
	cleaned, err := cleanPath(written)
	if err != nil {
		return "", err
	}
	return cleaned, checkPattern(cleaned, true)
}

func cleanAgentHost(written string) (string, error) {
	domain, err := Domain(written)
	if err != nil {
		return "", errors.New("is not a domain; write it like api.example.com, or list its whole URL under urls")
	}
	return domain, nil
}

func cleanURL(written string) (string, error) {
	if address, err := url.Parse(written); err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return "", errors.New("is not a URL; write it like http://localhost:11434")
	}
	return written, nil
}

func cleanVariable(written string) (string, error) {
	if _, err := VariablePattern(written); err != nil || strings.Contains(written, "*") {
		return "", errors.New("is not a variable's name; write it like OLLAMA_HOST, with no $, * or value")
	}
	return written, nil
}
