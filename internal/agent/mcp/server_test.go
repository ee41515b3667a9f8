package mcp

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"clawrun/internal/api"
)

// The server has no workspace, so a call that passes the checks ends with errNoWorkspace and runs nothing.
var errNoWorkspace = errors.New("there is no workspace")

func connect(t *testing.T) *mcp.ClientSession {
	t.Helper()
	none := func() (api.Run, error) { return api.Run{}, errNoWorkspace }
	server, err := newServer(Options{Own: none, Locate: func(string) (api.Run, error) { return none() }})
	if err != nil {
		t.Fatal(err)
	}
	near, far := mcp.NewInMemoryTransports()
	if _, err := server.Connect(t.Context(), far, nil); err != nil {
		t.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func TestArgumentsAreCheckedBeforeAnythingRuns(t *testing.T) {
	session, accepted := connect(t), errNoWorkspace.Error()
	for _, c := range []struct{ tool, arguments, want string }{
		{"run", `{"command":"true","timeout_seconds":3600}`, accepted},
		{"run", `{}`, "command"},
		{"run", `{"command":""}`, "minLength"},
		{"run", `{"command":["true"]}`, "type"},
		{"run", `{"command":"true","timeout_seconds":3601}`, "maximum"},
		{"run", `{"command":"true","intent":"` + strings.Repeat("a", 501) + `"}`, "maxLength"},
		{"run", `{"command":"true","override":"why not"}`, "override"},
		{"list_operations", `{"limit":100}`, accepted},
		{"list_operations", `{"limit":-1}`, "minimum"},
		{"show_operation", `{"id":"7f3"}`, "pattern"},
		{"rollback", `{"id":"7f3a"}`, accepted},
		{"rollback", `{"id":"--force"}`, "pattern"},
		{"rollback", `{"id":"7f3a","force":true}`, "force"},
	} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: c.tool, Arguments: json.RawMessage(c.arguments)})
		if err != nil {
			t.Fatal(err)
		}
		if said, _ := json.Marshal(result.Content); !result.IsError || !strings.Contains(string(said), c.want) {
			t.Errorf("%s %s gives %s, not %q", c.tool, c.arguments, said, c.want)
		}
	}
}

func TestLongOutputKeepsBothEnds(t *testing.T) {
	for text, want := range map[string]string{"ab cdef gh": "abcdefgh", "ab cdefghi jkl": "abcd\n[4 bytes left out]\nijkl"} {
		kept := ends{room: 8}
		for part := range strings.FieldsSeq(text) {
			_, _ = kept.Write([]byte(part))
		}
		if got := kept.String(); got != want {
			t.Errorf("%q is kept as %q", text, got)
		}
	}
}
