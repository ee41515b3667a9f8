package transcript

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

func (r *Reader) codex(line []byte) ([]Event, error) {
	var entry struct {
		Type      string
		Timestamp time.Time
		Payload   struct {
			Type, ID, Cwd, Role, Name, Namespace, Arguments, Input string
			CallID                                                 string `json:"call_id"`
			Content, Output                                        content
			Action, Source, Error                                  json.RawMessage
		}
	}
	err := json.Unmarshal(line, &entry)
	p := entry.Payload
	call := func(tool, input string) ([]Event, error) {
		return []Event{{Kind: Call, CallID: p.CallID, Use: useOf(tool, []byte(input))}}, err
	}
	switch r.time = entry.Timestamp; entry.Type + " " + p.Type {
	case "session_meta ":
		r.session, r.dir, r.delegated = p.ID, p.Cwd, bytes.Contains(p.Source, []byte(`"subagent"`))
	case "turn_context ":
		r.dir = cmp.Or(p.Cwd, r.dir)
	case "response_item message":
		switch {
		case p.Role == "assistant":
			return p.Content.replies(false), err
		case p.Role == "user" && r.delegated:
			return p.Content.prompts(Delegation), err
		case p.Role == "user":
			return p.Content.prompts(Request), err
		}
	case "response_item function_call", "response_item custom_tool_call":
		if p.Namespace != "" {
			p.Name = strings.TrimSuffix(p.Namespace, "__") + "__" + p.Name
		}
		return call(p.Name, cmp.Or(p.Arguments, p.Input))
	case "response_item local_shell_call":
		return call("local_shell", string(p.Action))
	case "response_item function_call_output", "response_item custom_tool_call_output":
		text, outcome := codexOutput(p.Output.text())
		return []Event{{Kind: Result, CallID: p.CallID, Text: text, Outcome: outcome}}, err
	case "event_msg task_complete":
		if p.Error == nil || string(p.Error) == "null" {
			return []Event{{Kind: Finish}}, err
		}
	}
	return nil, unlessMistyped(err)
}

// codexOutput removes the header of a tool's output, which holds the exit status and differs from call to call.
func codexOutput(output string) (string, Outcome) {
	var older struct {
		Output   string
		Metadata *struct {
			ExitCode int `json:"exit_code"`
		}
	}
	if strings.HasPrefix(output, `{"output":`) && json.Unmarshal([]byte(output), &older) == nil && older.Metadata != nil {
		return older.Output, outcomeOf(older.Metadata.ExitCode, false)
	}
	header, text, found := strings.Cut(output, "\nOutput:\n")
	if !found {
		first, _, _ := strings.Cut(output, "\n")
		return output, outcomeOf(0, strings.Contains(first, " blocked by ") || strings.Contains(first, " failed") || strings.HasPrefix(first, "aborted"))
	}
	code := 0
	for line := range strings.Lines(header) {
		for _, start := range []string{"Process exited with code ", "Exit code: "} {
			if number, found := strings.CutPrefix(line, start); found {
				code, _ = strconv.Atoi(strings.TrimSpace(number))
			}
		}
	}
	return text, outcomeOf(code, false)
}
