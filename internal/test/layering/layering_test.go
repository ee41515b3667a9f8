// Package layering holds imports to the order in docs/architecture.md.
package layering

import (
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// order lists the groups from the top down. A group may import those on later lines.
var order = [][]string{
	{"internal/test"},
	{"cmd", "internal/release"},
	{"internal/team"},
	{"internal/cli", "internal/agent"},
	{"internal/client", "internal/daemon"},
	{"internal/policy", "internal/broker"},
	{"internal/api"},
	{"browser", "rollback", "sandbox", "snapshot", "profiles"},
	{"internal/config", "internal/format", "internal/base"},
}

// sideways names the only groups on its own line that a group may import.
var sideways = map[string][]string{
	"internal/cli":    {"internal/agent"},
	"internal/policy": {"internal/broker"},
	"browser":         {"sandbox"},
	"rollback":        {"snapshot"},
	"internal/config": {"internal/format", "internal/base"},
	"internal/format": {"internal/base"},
}

// listPackages returns every package of the module, with the packages in one of the fields of `go list`.
func listPackages(t *testing.T, field string) map[string][]string {
	t.Helper()
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "clawrun/...")
	list.Stderr = os.Stderr
	output, err := list.Output()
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

func groupOf(pkg string) string {
	parts := strings.Split(pkg, "/")
	if parts[1] == "internal" {
		return "internal/" + parts[2]
	}
	return parts[1]
}

// levelOf returns the line of order that names a group, or -1.
func levelOf(group string) int {
	return slices.IndexFunc(order, func(level []string) bool { return slices.Contains(level, group) })
}

func mayImport(from, to string) bool {
	// The public packages are libraries, so they must not read clawrun's own settings and state.
	if to == "internal/config" && levelOf(from) == levelOf("sandbox") {
		return false
	}
	return from == to || levelOf(from) < levelOf(to) || slices.Contains(sideways[from], to)
}

func TestImportsRunDown(t *testing.T) {
	for pkg, imports := range listPackages(t, "Imports") {
		if levelOf(groupOf(pkg)) < 0 {
			t.Errorf("%s is in no known group; move it into one, or add its group to the order", pkg)
			continue
		}
		for _, imported := range imports {
			if strings.HasPrefix(imported, "clawrun/") && !mayImport(groupOf(pkg), groupOf(imported)) {
				t.Errorf("%s imports %s, but %s may not import %s", pkg, imported, groupOf(pkg), groupOf(imported))
			}
		}
	}
}

func TestEveryGroupIsDescribed(t *testing.T) {
	for _, group := range slices.Concat(order...) {
		if group == "cmd" {
			continue // each program there describes itself
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("../../..", group, "doc.go"), nil, parser.ParseComments)
		if err != nil || file.Doc == nil {
			t.Errorf("%s needs a doc.go with a package comment: %v", group, err)
		}
	}
}

// Lip Gloss runs tmux when it is initialised, which the tools in a task must not do.
func TestNothingLinksLipGloss(t *testing.T) {
	for _, dependency := range listPackages(t, "Deps")["clawrun/cmd/clawrund"] {
		if strings.Contains(dependency, "lipgloss") {
			t.Errorf("clawrund links %s", dependency)
		}
	}
}

// The first command waits for three starts of the helper, and each task keeps two running.
func TestHelperStaysLight(t *testing.T) {
	dependencies := listPackages(t, "Deps")["clawrun/cmd/clawrun-helper"]
	if !slices.Contains(dependencies, "clawrun/sandbox/helper") {
		t.Fatal("clawrun-helper was not listed")
	}
	for _, dependency := range dependencies {
		for _, name := range []string{"containerd", "protobuf", "gvisor", "net/http", "cobra", "clawrun/snapshot", "clawrun/internal/policy"} {
			if strings.Contains(dependency, name) {
				t.Errorf("clawrun-helper links %s", dependency)
			}
		}
	}
}

func TestClientsStayLight(t *testing.T) {
	packages := listPackages(t, "Deps")
	slowToStart := []string{"containerd", "grpc", "protobuf", "klauspost", "gvisor", "modelcontextprotocol", "dbus", "net/http", "yaml", "charm", "clawrun/snapshot"}
	for client, unwanted := range map[string][]string{"clawrun/cmd/clawrun": append([]string{"cobra", "toml", "mvdan"}, slowToStart...), "clawrun/cmd/rollback": slowToStart} {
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
