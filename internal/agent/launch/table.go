package launch

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"clawrun/profiles"
)

//go:embed agents.toml
var tableText string

// known has what each agent needs, by the name of its program.
var known = sync.OnceValue(func() map[string]profiles.Agent {
	var table struct {
		Agents map[string]profiles.Agent `toml:"agents"`
	}
	if err := toml.NewDecoder(strings.NewReader(tableText)).DisallowUnknownFields().Decode(&table); err != nil {
		panic(err)
	}
	for name, agent := range table.Agents {
		byFile := map[string][]string{}
		for files, keys := range agent.Settings {
			for file := range strings.SplitSeq(files, ", ") {
				byFile[file] = keys
			}
		}
		agent.Settings = byFile
		table.Agents[name] = agent
	}
	return table.Agents
})
