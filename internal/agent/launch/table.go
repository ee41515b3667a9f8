package launch

import (
	"bytes"
	"embed"
	"io/fs"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"clawrun/profiles"
)

//go:embed agents/*.toml
var tableFiles embed.FS

// known has what each agent needs, by the name of its program.
var known = sync.OnceValue(func() map[string]profiles.Agent {
	var table struct {
		Agents map[string]profiles.Agent `toml:"agents"`
	}
	names, _ := fs.Glob(tableFiles, "agents/*.toml")
	for _, name := range names {
		text, _ := tableFiles.ReadFile(name)
		if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&table); err != nil {
			panic(err)
		}
	}
	return table.Agents
})
