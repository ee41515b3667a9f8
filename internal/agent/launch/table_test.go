package launch

import (
	"slices"
	"testing"
)

func TestEveryAdaptedAgentHasARow(t *testing.T) {
	for name := range adapters {
		if len(known()[name].State) == 0 {
			t.Errorf("%s keeps no state", name)
		}
	}
	if len(known()["claude"].Secrets) == 0 {
		t.Error("claude gets no key")
	}
}

func TestOneKeyOfTheTableNamesSeveralFiles(t *testing.T) {
	for _, file := range []string{"~/.claude.json", ".claude.json"} {
		if keys := known()["claude"].Settings[file]; !slices.Contains(keys, "!mcpServers") {
			t.Errorf("%s has the keys %q", file, keys)
		}
	}
}
