// Package transcript reads what OpenClaw, Claude Code and Codex have recorded of their conversations,
// one event at a time. It writes nothing.
package transcript

import (
	"encoding/json"
	"strings"
	"time"
)

// Kind says what happened.
type Kind int

// These are the kinds of event.
const (
	Request    Kind = iota // The user wrote something.
	Delegation             // Another agent gave this one a task.
	Context                // The agent was shown a text, such as a file of instructions.
	Call                   // The model called a tool.
	Result                 // A tool answered a call.
	Reply                  // The model wrote something.
	Finish                 // The agent marked its work as complete.
)

// Outcome says how a call ended.
type Outcome string

// These are the ways in which a call can end.
const (
	Succeeded  Outcome = "ok"
	Failed     Outcome = "failed"
	Killed     Outcome = "killed" // This includes a timeout.
	Unanswered Outcome = "unanswered"
)

// Event is one step of a conversation.
type Event struct {
	Kind         Kind
	Time         time.Time
	Session, Dir string
	Text         string
	// CallID ties a Result to its Call.
	CallID  string
	Use     Use
	Outcome Outcome
}

// content is a string, or a list of blocks.
type content []block

type block struct {
	Type, Text, ID, Name string
	Input, Arguments     json.RawMessage
	CallID               string `json:"tool_use_id"`
	IsError              bool   `json:"is_error"`
	Content              json.RawMessage
}

func (c *content) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		*c = content{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	case '[':
		return json.Unmarshal(data, (*[]block)(c))
	}
	return nil
}

func (c content) text() string {
	var texts []string
	for _, b := range c {
		if b.Text != "" {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// injected lists the prefixes of the texts that an agent itself inserts among the user's messages.
var injected = []string{
	"<system-reminder>", "<task-notification>", "<local-command-", "<bash-", "[Request interrupted", "# AGENTS.md instructions", "<environment_context>",
	"<user_instructions>", "<user_shell_command>", "<turn_aborted>", "<skill>", "<subagent_notification>",
}

// prompts splits a message with the user's role into events of the given kind, and Context events for injected text.
func (c content) prompts(kind Kind) (events []Event) {
	var own content
blocks:
	for _, b := range c {
		for _, start := range injected {
			if strings.HasPrefix(strings.TrimSpace(b.Text), start) {
				events = append(events, Event{Kind: Context, Text: b.Text})
				continue blocks
			}
		}
		own = append(own, b)
	}
	if text := own.text(); text != "" {
		events = append(events, Event{Kind: kind, Text: text})
	}
	return events
}

// replies turns a message from the model into events.
func (c content) replies(finished bool) (events []Event) {
	for _, b := range c {
		switch {
		case b.Type == "tool_use":
			events = append(events, Event{Kind: Call, CallID: b.ID, Use: useOf(b.Name, b.Input)})
		case b.Type == "toolCall":
			events = append(events, Event{Kind: Call, CallID: b.ID, Use: useOf(b.Name, b.Arguments)})
		case strings.TrimSpace(b.Text) != "":
			events = append(events, Event{Kind: Reply, Text: b.Text})
		}
	}
	if finished {
		events = append(events, Event{Kind: Finish})
	}
	return events
}

func outcomeOf(exitCode int, failed bool) Outcome {
	const timedOut, signalled, sigpipe, lastSignal = 124, 128, 141, 159
	switch {
	case exitCode == timedOut, exitCode > signalled && exitCode <= lastSignal && exitCode != sigpipe:
		return Killed
	case exitCode != 0, failed:
		return Failed
	}
	return Succeeded
}
