package hook

import (
	"os"
	"strings"
	"testing"
)

func TestChangesOnlyWhenExact(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("target", dir+"/link"); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		agent       Agent
		tool, input string
		steps       int
	}{
		{Claude, "Write", `{"file_path": "f", "content": ""}`, 1},
		{Claude, "Write", `{"file_path": "f"}`, 0},
		{Claude, "Write", `{"file_path": "f", "content": null}`, 0},
		{Claude, "Write", `{"file_path": "f", "content": "a", "append": true}`, 0},
		{Claude, "Edit", `{"file_path": "f", "old_string": "a", "new_string": "", "replace_all": false}`, 1},
		{Claude, "Edit", `{"file_path": "f", "old_string": "a"}`, 0},
		{Claude, "Edit", `{"file_path": "f", "old_string": "a", "new_string": "b", "replace_all": "yes"}`, 0},
		{Claude, "MultiEdit", `{"file_path": "f", "edits": [{"old_string": "a", "new_string": "b"}, {"old_string": "b", "new_string": "c"}]}`, 2},
		{Claude, "Read", `{"file_path": "f", "content": ""}`, 0},
		{OpenClaw, "edit", `{"path": "f", "edits": [{"oldText": "a", "newText": "b"}, {"oldText": "b", "newText": "c"}]}`, 1},
		{OpenCode, "write", `{"filePath": "f", "file_path": "g", "content": ""}`, 0},
		{OpenCode, "apply_patch", `{"patchText": "*** Begin Patch\n*** Delete File: f\n*** End Patch"}`, 1},
		{Codex, "apply_patch", `{"command": "*** Begin Patch\n*** Delete File: link\n*** End Patch"}`, 0},
	} {
		event, err := Read(c.agent, strings.NewReader(`{"hook_event_name": "PreToolUse", "cwd": "`+dir+`", "tool_name": "`+c.tool+`", "tool_input": `+c.input+`}`))
		if changes := event.Changes(event.Files()); err != nil || len(changes) != c.steps {
			t.Errorf("%s %s: %+v, %v", c.tool, c.input, changes, err)
		}
	}
}
