// Package mcp offers commands, history and the browser to an agent, over MCP. The agent gets
// no more than one of its commands would: one workspace's history, and no force.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"clawrun/browser/call"
	"clawrun/internal/api"
	"clawrun/internal/client"
)

// Options say what the server serves.
type Options struct {
	Daemon  client.Client
	Version string
	// Locate returns the rights of a command in a directory, which may be relative or "".
	Locate func(dir string) (api.Run, error)
	// Own returns the rights of a command in the server's own workspace, if it has one.
	Own func() (api.Run, error)
}

type server struct{ Options }

// Serve answers on stdin and stdout, until stdin ends.
func Serve(ctx context.Context, options Options) error {
	m, err := newServer(options)
	if err != nil {
		return err
	}
	return m.Run(ctx, &mcp.StdioTransport{})
}

func newServer(options Options) (*mcp.Server, error) {
	s := server{options}
	m := mcp.NewServer(&mcp.Implementation{Name: "clawrun", Version: options.Version}, nil)
	looks := &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)}
	return m, errors.Join(
		add(m, s.run, "run", &mcp.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: new(true)},
			"Run a line of bash in a sandbox. Its changes to the workspace become one operation, which rollback can undo. "+
				"A change to the user's other files in their home is held for their approval. "+
				"The user's processes, browser and secrets are out of reach. If the state is held, stop and ask the user."),
		add(m, s.list, "list_operations", looks, "List the workspace's operations that changed something, newest first."),
		add(m, s.show, "show_operation", looks, "Describe one operation, with the paths that it changed and, if asked, its patch."),
		add(m, s.wait, "wait_for_answer", looks, "Wait until the user has approved or rejected a held operation, or the time is up. Tell the user of the hold first."),
		add(m, s.rollback, "rollback", &mcp.ToolAnnotations{DestructiveHint: new(true), IdempotentHint: true, OpenWorldHint: new(false)},
			"Undo one operation, wholly or not at all, and leave all else as it is. It is refused if a later change touches the same path. "+
				"The rollback is itself an operation, so rolling it back redoes."),
		s.addBrowser(m))
}

const (
	mostListed  = 100
	mostChanges = 200
	longestText = 16 << 10
)

// bounds restricts the values of the inputs with these names, in every tool's schema.
var bounds = map[string]func(*jsonschema.Schema){
	"id":              func(s *jsonschema.Schema) { s.Pattern = "^[0-9a-f]{4,12}$" },
	"command":         func(s *jsonschema.Schema) { s.MinLength, s.MaxLength = new(1), new(100_000) },
	"intent":          func(s *jsonschema.Schema) { s.MaxLength = new(500) },
	"query":           func(s *jsonschema.Schema) { s.MinLength, s.MaxLength = new(1), new(400) },
	"target":          func(s *jsonschema.Schema) { s.MaxLength = new(200) },
	"fields":          func(s *jsonschema.Schema) { s.MinItems, s.MaxItems = new(1), new(50) },
	"limit":           func(s *jsonschema.Schema) { s.Minimum, s.Maximum = new(1.0), new(float64(mostListed)) },
	"timeout_seconds": func(s *jsonschema.Schema) { s.Minimum, s.Maximum = new(1.0), new(3600.0) },
}

func add[In, Out any](m *mcp.Server, handle func(context.Context, In) (Out, error), name string, hints *mcp.ToolAnnotations, description string) error {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		return err
	}
	for property, narrow := range bounds {
		if found := schema.Properties[property]; found != nil {
			narrow(found)
		}
	}
	mcp.AddTool(m, &mcp.Tool{Name: name, Description: description, Annotations: hints, InputSchema: schema},
		func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
			out, err := handle(ctx, in)
			if seen, is := any(out).(call.Result); is && seen.Image != nil {
				text, _ := json.Marshal(seen)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}, &mcp.ImageContent{Data: seen.Image, MIMEType: "image/png"}}}, out, nil
			}
			return nil, out, explained(err)
		})
	return nil
}

// explained extends a refusal with the paths that conflict.
func explained(err error) error {
	failure, is := errors.AsType[*api.Failure](err)
	if !is {
		return err
	}
	const most = 20
	var text strings.Builder
	for _, conflict := range failure.Conflicts[:min(len(failure.Conflicts), most)] {
		words := fmt.Sprintf("%q %s", conflict.Path, conflict.Reason)
		if conflict.Git != nil {
			words = conflict.Git.Text
		}
		fmt.Fprintf(&text, "\n%s (%s)", words, cmp.Or(conflict.By, "outside clawrun"))
	}
	if more := len(failure.Conflicts) - most; more > 0 {
		fmt.Fprintf(&text, "\nand %d more", more)
	}
	for _, remedy := range failure.Remedies {
		fmt.Fprintf(&text, "\nto %s: %s", remedy.Effect, remedy.Command)
	}
	return fmt.Errorf("%w%s", err, &text)
}
