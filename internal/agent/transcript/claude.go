package transcript

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

func (r *Reader) claude(line []byte) (events []Event, err error) {
	var entry struct {
		Type, SessionID, Cwd                  string
		Timestamp                             time.Time
		IsSidechain, IsMeta, IsCompactSummary bool
		Message                               json.RawMessage
		Attachment                            struct {
			Type   string
			Prompt content
		}
		Rendered []struct{ Content content }
	}
	var message struct {
		Content    content
		StopReason string `json:"stop_reason"`
	}
	err = json.Unmarshal(line, &entry)
	if entry.Type == "user" || entry.Type == "assistant" {
		err = cmp.Or(err, json.Unmarshal(entry.Message, &message))
	} else if entry.Type != "attachment" {
		return nil, unlessMistyped(err)
	}
	r.session, r.dir, r.time = cmp.Or(entry.SessionID, r.session), cmp.Or(entry.Cwd, r.dir), entry.Timestamp
	speaker := Request
	if entry.IsMeta || entry.IsCompactSummary {
		speaker = Context
	} else if entry.IsSidechain {
		speaker = Delegation
	}
	switch {
	case entry.Type == "assistant":
		return message.Content.replies(message.StopReason == "end_turn"), err
	case entry.Attachment.Type == "queued_command": // The user typed this while the agent was working.
		return entry.Attachment.Prompt.prompts(speaker), err
	case entry.Attachment.Type == "instructions", entry.Attachment.Type == "file", entry.Attachment.Type == "nested_memory":
		for _, shown := range entry.Rendered {
			events = append(events, Event{Kind: Context, Text: shown.Content.text()})
		}
	}
	for _, b := range message.Content {
		if b.Type == "tool_result" {
			events, speaker = append(events, claudeResult(b)), Context
		}
	}
	return append(events, message.Content.prompts(speaker)...), err
}

func claudeResult(b block) Event {
	var output content
	_ = json.Unmarshal(b.Content, &output) // A result may have no content.
	result, code := Event{Kind: Result, CallID: b.CallID, Text: output.text()}, 0
	if b.IsError {
		_, _ = fmt.Sscanf(result.Text, "Exit code %d", &code) // Only a command has an exit code.
	}
	if result.Outcome = outcomeOf(code, b.IsError); b.IsError && strings.Contains(result.Text, "Command timed out") {
		result.Outcome = Killed
	}
	return result
}
