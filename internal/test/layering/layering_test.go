// Package layering holds imports to the directions in docs/architecture.md.
package layering

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// dependencies returns every package of the module with all that it links.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "clawrun/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		packages[fields[0]] = fields[1:]
	}
	return packages
}

func layerOf(pkg string) string {
	if slices.Contains([]string{"clawrun/internal/base/safefs", "clawrun/internal/base/ipc", "clawrun/internal/base/linediff", "clawrun/internal/base/panics", "clawrun/internal/format/gitconfig"}, pkg) {
		return "leaf"
	}
	return strings.Split(pkg, "/")[1]
}

func TestImportsPointOneWay(t *testing.T) {
	mayUse := map[string][]string{
		"cmd":      {"internal", "profiles", "sandbox", "snapshot", "rollback", "browser", "leaf"},
		"internal": {"internal", "profiles", "sandbox", "snapshot", "rollback", "browser", "leaf"},
		"browser":  {"browser", "sandbox", "leaf"},
		"profiles": {"leaf"},
		"leaf":     {"leaf"},
		"rollback": {"snapshot", "leaf"},
		"snapshot": {"snapshot", "leaf"},
		"sandbox":  {"sandbox", "leaf"},
	}
	for pkg, linked := range dependencies(t) {
		for _, dependency := range linked {
			if strings.HasPrefix(dependency, "clawrun/") && !slices.Contains(mayUse[layerOf(pkg)], layerOf(dependency)) {
				t.Errorf("%s depends on %s", pkg, dependency)
			}
		}
	}
}

func TestClientsStayLight(t *testing.T) {
	packages := dependencies(t)
	heavy := []string{"containerd", "grpc", "protobuf", "klauspost", "gvisor", "modelcontextprotocol", "net/http", "yaml", "clawrun/snapshot"}
	for client, unwanted := range map[string][]string{"clawrun/cmd/clawrun": append([]string{"cobra", "toml", "mvdan"}, heavy...), "clawrun/cmd/rollback": heavy} {
		if !slices.Contains(packages[client], "clawrun/internal/cli/shell") {
			t.Fatalf("%s was not listed", client)
		}
		for _, dependency := range packages[client] {
			for _, name := range unwanted {
				if strings.Contains(dependency, name) {
					t.Errorf("%s links %s", client, dependency)
				}
			}
		}
	}
}
