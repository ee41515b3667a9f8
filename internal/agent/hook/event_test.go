package hook

import (
	"strings"
	"testing"

	"clawrun/internal/config/session"
)

func mustRead(t *testing.T, agent Agent, payload string) Event {
	t.Helper()
	event, err := Read(agent, strings.NewReader(payload))
	if err != nil {
		t.Fatal(err)
	}
	return event
}

func TestPayloads(t *testing.T) {
	for _, c := range []struct {
		agent                   Agent
		payload                 string
		moment                  Moment
		run, line, call, output string
	}{
		{Claude, `{"hook_event_name":"UserPromptSubmit","prompt_id":"p"}`, Prompt, "p", "", "", ""},
		{Claude, `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls","description":"varies"}}`, BeforeTool, "", "ls", `{"command":"ls"}`, ""},
		{Codex, `{"hook_event_name":"PostToolUse","turn_id":"t","tool_name":"other","tool_input":"free text","tool_response":["a",1,["b"]]}`, AfterTool, "t", "", `"free text"`, "a\nb"},
		{Gemini, `{"hook_event_name":"AfterTool","tool_name":"run_shell_command","tool_input":{"command":"ls"},"tool_response":"Command: ls\nfile"}`, AfterTool, "", "ls", `{"command":"ls"}`, "file"},
		{Gemini, `{"hook_event_name":"AddedLater","unknown":1}`, Other, "", "", "", ""},
	} {
		if e := mustRead(t, c.agent, c.payload); e.Moment() != c.moment || e.Run() != c.run || e.Line() != c.line || e.Call() != c.call || e.Output() != c.output {
			t.Errorf("%s gives the moment %d, run %q, line %q, call %q and output %q", c.payload, e.Moment(), e.Run(), e.Line(), e.Call(), e.Output())
		}
	}
}

func TestAnUnreadablePayloadBlocksTheTool(t *testing.T) {
	for _, payload := range []string{"", "{", "[]", "{}", `{"hook_event_name":"PreToolUse","cwd":7}`} {
		if event, err := Read(Claude, strings.NewReader(payload)); err == nil || event.FailureStatus() != ExitBlocks {
			t.Errorf("%q gives the status %d (%v)", payload, event.FailureStatus(), err)
		}
	}
}

func TestABareYesRepeatsTheRequestButNotItsOverride(t *testing.T) {
	for prompt, want := range map[string]string{"Yes, go ahead!": "delete old\n\nYes, go ahead!", "yes, but keep a copy": "yes, but keep a copy"} {
		if got := session.Words(prompt, "!!override delete old"); got != want {
			t.Errorf("%q stands for %q", prompt, got)
		}
	}
}
