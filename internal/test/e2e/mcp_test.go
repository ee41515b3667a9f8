package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpAgent is a client, with the last result that it got.
type mcpAgent struct {
	t       *testing.T
	session *mcp.ClientSession
	last    string
	content []mcp.Content
}

func connectMCP(t *testing.T, server *exec.Cmd) *mcpAgent {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return &mcpAgent{t: t, session: session}
}

// call wants each text in the structured result, or with "refused" first, in the error. It returns the result's ID.
func (a *mcpAgent) call(tool, input string, wants ...string) string {
	a.t.Helper()
	result, err := a.session.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(input)})
	if err != nil {
		a.t.Error(err)
		return ""
	}
	structured, _ := json.Marshal(result.StructuredContent)
	if a.last, a.content = string(structured), result.Content; result.IsError {
		a.last = "refused: " + result.Content[0].(*mcp.TextContent).Text
	}
	for _, want := range wants {
		if !strings.Contains(a.last, want) || result.IsError != (wants[0] == "refused") || len(a.last) > 60_000 {
			a.t.Errorf("%s %s gave %d bytes, without %s: %.2000s", tool, input, len(a.last), want, a.last)
			break
		}
	}
	return decode[struct{ ID string }](a.t, string(structured)).ID
}

func TestMCP(t *testing.T) {
	m := newMachine(t)
	m.run(t, "sh", "-ec", "mkdir sub ../other; echo precious >file; cd ../other; clawrun --op-id-file ../foreign -- touch theirs")
	agent := connectMCP(t, m.command("clawrun", "mcp"))
	var tools []string
	for tool, err := range agent.session.Tools(t.Context(), nil) {
		if err != nil || tool.OutputSchema == nil {
			t.Fatal("a tool has no schema for its result", err)
		}
		tools = append(tools, fmt.Sprint(tool.Name, " ", tool.Annotations.ReadOnlyHint, *tool.Annotations.DestructiveHint, *tool.Annotations.OpenWorldHint))
	}
	const want = "close_browser false true false, download false false true, expand_readonly true false true, extract_fields true false true, fetch_page true false true, " +
		"fill_form false false true, inspect_page true false true, list_operations true false false, open_browser false false true, read_console true false true, rollback false true false, " +
		"run false true true, screenshot true false true, search_web true false true, show_operation true false false, wait_for_answer true false false"
	if got := strings.Join(tools, ", "); got != want {
		t.Errorf("the tools, with whether they are read-only, destructive and open, are %s", got)
	}

	call := agent.call
	byID := func(id, rest string) string { return fmt.Sprintf(`{"id": %q%s}`, id, rest) }

	id := call("run", `{"command": "rm ../file; cat /proc/1/comm; echo oops >&2; exit 3", "directory": "sub", "intent": "tidy"}`,
		`"stdout":"clawrun-init\n"`, `"stderr":"oops\n"`, `"exit_code":3`, `"state":"committed"`, `{"change":"deleted","path":"file"}`)
	call("list_operations", `{"deleted": true, "path": "file"}`, id, `"intent":"tidy"`, `"more":false`)
	call("wait_for_answer", `{"id": "`+id+`", "timeout_seconds": 1}`, id, `"result":"approved"`)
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
