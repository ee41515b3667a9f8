package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMCP(t *testing.T) {
	m := newMachine(t)
	m.run(t, "sh", "-ec", "mkdir sub ../other; echo precious >file; cd ../other; clawrun --op-id-file ../foreign -- touch theirs")
	server, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: m.command("clawrun", "mcp")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	var tools []string
	for tool, err := range server.Tools(t.Context(), nil) {
		if err != nil || tool.OutputSchema == nil {
			t.Fatal("a tool has no schema for its result", err)
		}
		tools = append(tools, fmt.Sprint(tool.Name, " ", tool.Annotations.ReadOnlyHint, *tool.Annotations.DestructiveHint, *tool.Annotations.OpenWorldHint))
	}
	if got := strings.Join(tools, ", "); got != "list_operations true false false, rollback false true false, run false true true, show_operation true false false" {
		t.Errorf("the tools, with whether they are read-only, destructive and open, are %s", got)
	}

	// call wants each text in the structured result, or with "refused" first, in the error. It returns the result's ID.
	call := func(tool, input string, wants ...string) string {
		t.Helper()
		result, err := server.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(input)})
		if err != nil {
			t.Fatal(err)
		}
		structured, _ := json.Marshal(result.StructuredContent)
		got := string(structured)
		if result.IsError {
			got = "refused: " + result.Content[0].(*mcp.TextContent).Text
		}
		for _, want := range wants {
			if !strings.Contains(got, want) || result.IsError != (wants[0] == "refused") || len(got) > 60_000 {
				t.Fatalf("%s %s gave %d bytes, without %s: %.2000s", tool, input, len(got), want, got)
			}
		}
		return decode[struct{ ID string }](t, string(structured)).ID
	}
	byID := func(id, rest string) string { return fmt.Sprintf(`{"id": %q%s}`, id, rest) }

	id := call("run", `{"command": "rm ../file; cat /proc/1/comm; echo oops >&2; exit 3", "directory": "sub", "intent": "tidy"}`,
		`"stdout":"clawrun-init\n"`, `"stderr":"oops\n"`, `"exit_code":3`, `"state":"committed"`, `{"change":"deleted","path":"file"}`)
	call("list_operations", `{"deleted": true, "path": "file"}`, id, `"intent":"tidy"`, `"more":false`)
	call("show_operation", byID(id[:6], `, "patch": true`), `-precious`)
	call("rollback", byID(id, `, "dry_run": true`), `"result":"dry_run"`)
	call("rollback", byID(id, ""), `"result":"rolled_back"`)
	call("rollback", byID(id, ""), `"result":"already_rolled_back"`)
	call("run", `{"command": "rm file", "dry_run": true}`, `"state":"discarded"`, `"deleted":1`)
	m.run(t, "grep", "precious", "file")

	large := call("run", `{"command": "touch $(seq 300); seq 200000 | tee big"}`, `"truncated":true`, `"stdout":"1\n`, `200000\n"`, `"changes_left_out":101`)
	call("show_operation", byID(large, `, "patch": true`), `"patch_truncated":true`)
	call("list_operations", `{"limit": 1}`, `"more":true`)
	call("run", `{"command": "sleep 600", "timeout_seconds": 1}`, `"exit_code":124`)
	call("run", `{"command": "(while echo on; do sleep 0.05; done) &"}`, `"exit_code":0`)
	call("run", `{"command": "sleep 0.2; clawrun ps"}`, "background")

	m.run(t, "sh", "-c", "echo mine >big")
	call("rollback", byID(large, ""), "refused", `"big" was modified (outside clawrun)`)
	call("rollback", byID(large, `, "force": true`), "refused", "force")
	call("rollback", byID(strings.TrimSpace(m.run(t, "cat", "../foreign")), ""), "refused", "in this workspace")
	call("run", `{"command": "rm theirs", "directory": "../other"}`, "refused", "no workspace of this server's")
	call("run", `{"command": ""}`, "refused", "minLength")
	call("show_operation", byID("--all", ""), "refused", "pattern")
	m.run(t, "grep", "mine", "big")
}
