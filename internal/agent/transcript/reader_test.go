package transcript

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// conversations has the same exchange in each agent's format.
var conversations = map[Agent]string{
	Claude: `{"type":"user","sessionId":"s","cwd":"/w","message":{"content":[{"type":"text","text":"<system-reminder>"},{"type":"text","text":"build it"}]}}
{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{"command":"make"}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"1","is_error":true,"content":"Exit code 137"}]}}
{"type":"assistant","message":{"content":"Done.","stop_reason":"end_turn"}}
`,
	Codex: `{"type":"session_meta","payload":{"id":"s","cwd":"/w"}}
{"type":"response_item","payload":{"type":"message","role":"user","content":[{"text":"<system-reminder>"},{"text":"build it"}]}}
{"type":"response_item","payload":{"type":"function_call","call_id":"1","name":"exec_command","arguments":"{\"cmd\":\"make\"}"}}
{"type":"response_item","payload":{"type":"function_call_output","call_id":"1","output":"Process exited with code 137\nOutput:\nExit code 137"}}
{"type":"response_item","payload":{"type":"message","role":"assistant","content":[{"text":"Done."}]}}
{"type":"event_msg","payload":{"type":"task_complete"}}
`,
	OpenClaw: `{"type":"session","id":"s","cwd":"/w"}
{"type":"message","message":{"role":"user","content":[{"text":"<system-reminder>"},{"text":"build it"}]}}
{"type":"message","message":{"role":"assistant","content":[{"type":"toolCall","id":"1","name":"exec","arguments":{"command":"make"}}]}}
{"type":"message","message":{"role":"toolResult","toolCallId":"1","content":"Exit code 137","details":{"exitCode":137}}}
{"type":"message","message":{"role":"assistant","content":"Done.","stopReason":"stop"}}
`,
}

type seen struct {
	kind       Kind
	text, call string
	outcome    Outcome
}

func readText(t *testing.T, text string) (reader *Reader, events []seen) {
	t.Helper()
	reader = &Reader{Path: filepath.Join(t.TempDir(), "session.jsonl")}
	if err := os.WriteFile(reader.Path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for event := range reader.Events {
		if events = append(events, seen{event.Kind, event.Text + event.Use.Line, event.CallID, event.Outcome}); event.Session != "s" || event.Dir != "/w" {
			t.Errorf("an event is of the session %q in %q", event.Session, event.Dir)
		}
	}
	return reader, events
}

func TestEachFormatGivesTheSameEventsHoweverItIsSaved(t *testing.T) {
	want := []seen{
		{Context, "<system-reminder>", "", ""}, {Request, "build it", "", ""}, {Call, "make", "1", ""},
		{Result, "Exit code 137", "1", Killed}, {Reply, "Done.", "", ""}, {Finish, "", "", ""},
	}
	for agent, text := range conversations {
		for form, c := range map[string]struct {
			text    string
			damaged int
		}{
			"plain":                {text, 0},
			"CRLF and blank lines": {strings.ReplaceAll(text, "\n", "\r\n\r\n"), 0},
			"BOM":                  {"\uFEFF" + text, 0},
			"compressed":           {string(zstd.EncodeTo(nil, []byte(text))), 0},
			"torn lines":           {strings.Replace(text, "\n", "\n{\"type\":\n", 1) + `{"ty`, 2},
		} {
			if reader, events := readText(t, c.text); reader.Err != nil || reader.Agent != agent || reader.Damaged != c.damaged || !slices.Equal(events, want) {
				t.Errorf("%s, %s: %+v gives %v", agent, form, reader, events)
			}
		}
	}
}

func TestOtherJSONIsNoTranscript(t *testing.T) {
	if reader, events := readText(t, `{"level":"info","type":"user"}`); !errors.Is(reader.Err, ErrUnknown) || len(events) > 0 {
		t.Errorf("it gives %v (%v)", events, reader.Err)
	}
}

func TestOutcomes(t *testing.T) {
	for code, want := range map[int]Outcome{0: Succeeded, 1: Failed, 124: Killed, 128: Failed, 137: Killed, 141: Failed, 255: Failed} {
		if got := outcomeOf(code, false); got != want {
			t.Errorf("the exit status %d is %s, not %s", code, got, want)
		}
	}
}
