package timeline

import (
	"os"
	"strings"
	"testing"
	"time"

	"clawrun/internal/agent/audit"
	"clawrun/profiles"
)

// FuzzTranscript takes a file the whole way, through the reader and the audit to the page.
func FuzzTranscript(f *testing.F) {
	f.Add(`{"type":"user","sessionId":"s","cwd":"/w","timestamp":"2026-01-01T00:00:00Z","message":{"content":"tidy <script>up"}}
{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{"command":"mkdir a; cd a; git clone u; cp b c >d; find . -name x -delete; git branch -D e"}},{"type":"tool_use","id":"2","name":"Edit","input":{"file_path":"f","old_string":"a","new_string":"b"}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1","is_error":true,"content":"Exit code 1"}]}}
{"type":"assistant","message":{"stop_reason":"end_turn","content":[{"type":"text","text":"All done."}]}}`)
	f.Add(`{"type":"session_meta","payload":{"id":"s","cwd":"/w"}}
{"type":"response_item","payload":{"type":"function_call","call_id":"1","name":"shell","arguments":"{\"command\":[\"bash\",\"-lc\",\"clawrun -c 'rm -r a'\"]}"}}
{"type":"response_item","payload":{"type":"custom_tool_call","call_id":"2","name":"apply_patch","input":"*** Begin Patch\n*** Add File: a\n+b\n*** Delete File: c\n"}}
{"type":"response_item","payload":{"type":"function_call_output","call_id":"1","output":"Process exited with code 1\nOutput:\nno"}}`)
	f.Add(`{"type":"session","id":"s","cwd":"/w"}
{"type":"message","message":{"role":"assistant","content":[{"type":"toolCall","id":"1","name":"edit","arguments":{"path":"a","edits":[{"oldText":"a","newText":"b"}]}}]}}
{"type":"message","message":{"role":"toolResult","toolCallId":"1","content":[{"type":"text","text":"ok"}],"details":{"exitCode":0}}}`)
	f.Add("\x28\xb5\x2f\xfd\x20\x02\x11\x00\x00{}")
	path := f.TempDir() + "/session.jsonl"
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, auditErr := audit.Run([]string{path}, time.Time{}, profiles.Policy{})
		page, err := OfTranscript(path, "", profiles.Policy{})
		if (err == nil) != (auditErr == nil) {
			t.Fatalf("the timeline says %v, and the audit %v", err, auditErr)
		}
		var html strings.Builder
		if err := page.Write(&html); err != nil || strings.Contains(html.String(), "<script>up") {
			t.Fatalf("the page was not written (%v), or has the transcript's markup", err)
		}
	})
}
