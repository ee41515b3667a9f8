// Package compat checks that all that the last release offered to programs is still there. It lists the
// interface as one fact to a line, and wants every line of testdata/released.txt among them.
package compat

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"clawrun/internal/agent/mcp"
	"clawrun/internal/cli/verbs"
)

const (
	baseline = "testdata/released.txt"
	// serveVariable makes this test program an MCP server.
	serveVariable = "CLAWRUN_TEST_SERVE_MCP"
)

var record = flag.Bool("record", false, "make today's interface the baseline")

func TestMain(m *testing.M) {
	if os.Getenv(serveVariable) == "" {
		os.Exit(m.Run())
	}
	if err := mcp.Serve(context.Background(), mcp.Options{}); err != nil {
		log.Fatal(err)
	}
}

// facts is a set of lines, each of which says one thing that a program may rely on.
type facts map[string]bool

func (f facts) add(words ...string) { f[strings.Join(words, " ")] = true }

func TestReleasedInterfaceIsKept(t *testing.T) {
	today := facts{}
	for _, program := range verbs.Programs() {
		today.addVerb(program)
	}
	today.addTools(t)
	today.addTypes(t)
	today.addVerbsJSON(t)
	if *record {
		if err := os.WriteFile(baseline, []byte(strings.Join(slices.Sorted(maps.Keys(today)), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	released, err := os.ReadFile(baseline)
	if err != nil || len(released) == 0 {
		t.Fatalf("%s is missing or empty: %v", baseline, err)
	}
	for line := range strings.Lines(string(released)) {
		if fact := strings.TrimSpace(line); fact != "" && !today[fact] {
			t.Errorf("released, but now removed or changed: %s", fact)
		}
	}
}

// addVerb adds a verb with its aliases, its flags and the verbs below it.
func (f facts) addVerb(verb *cobra.Command) {
	path := verb.CommandPath()
	for _, name := range append([]string{verb.Name()}, verb.Aliases...) {
		f.add("verb", strings.TrimSuffix(path, verb.Name())+name)
	}
	addFlag := func(option *pflag.Flag) {
		value := "takes a value"
		if option.NoOptDefVal != "" {
			value = "needs no value"
		}
		f.add("flag", path, "--"+option.Name, value)
		if option.Shorthand != "" {
			f.add("flag", path, "-"+option.Shorthand, "is --"+option.Name)
		}
	}
	verb.LocalFlags().VisitAll(addFlag)
	verb.InheritedFlags().VisitAll(addFlag)
	for _, below := range verb.Commands() {
		f.addVerb(below)
	}
}

// addTools adds the MCP tools as a client sees them.
func (f facts) addTools(t *testing.T) {
	t.Helper()
	server, home := exec.Command(os.Args[0]), t.TempDir()
	server.Env, server.Stderr = []string{serveVariable + "=1", "HOME=" + home, "CLAWRUN_HOME=" + home}, os.Stderr
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: server}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		input := asSchema(t, tool.InputSchema)
		// The whole list is one fact, since a newly required argument breaks old callers.
		f.add("mcp", tool.Name, "requires", fmt.Sprint(slices.Sorted(slices.Values(input.Required))))
		f.addSchema("mcp "+tool.Name+" input", input)
		f.addSchema("mcp "+tool.Name+" output", asSchema(t, tool.OutputSchema))
	}
}

func asSchema(t *testing.T, decoded any) (schema *jsonschema.Schema) {
	t.Helper()
	text, err := json.Marshal(decoded)
	if err == nil {
		err = json.Unmarshal(text, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func (f facts) addSchema(path string, schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	for _, kind := range append(schema.Types, schema.Type) {
		if kind != "" && kind != "null" {
			f.add(path, kind)
		}
	}
	for _, value := range schema.Enum {
		f.add(path, "may be", fmt.Sprint(value))
	}
	for name, property := range schema.Properties {
		f.addSchema(path+"."+name, property)
	}
	f.addSchema(path+"[]", schema.Items)
}
