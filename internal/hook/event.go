// Package hook reads what agents tell their hooks, and words the answers. All use
// Claude Code's layout, or have a plugin of ours that does.
package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"strings"
)

// Agent is one that has hooks.
type Agent string

// The agents.
const (
	Claude   Agent = "claude"
	Codex    Agent = "codex"
	Gemini   Agent = "gemini"
	OpenClaw Agent = "openclaw"
	OpenCode Agent = "opencode"
)

// Agents lists them.
var Agents = []Agent{OpenClaw, Claude, Codex, Gemini, OpenCode}

// Moment says when a hook is called.
type Moment int

// The moments.
const (
	Other Moment = iota
	Prompt
	BeforeTool
	AfterTool
	ToolFailed
	TurnOver
)

var moments = map[string]Moment{
	"UserPromptSubmit": Prompt, "BeforeAgent": Prompt, "PreToolUse": BeforeTool, "BeforeTool": BeforeTool,
	"PostToolUse": AfterTool, "AfterTool": AfterTool, "PostToolUseFailure": ToolFailed, "Stop": TurnOver, "AfterAgent": TurnOver, "SessionEnd": TurnOver,
}

// Event is one call of a hook.
type Event struct {
	Agent    Agent                      `json:"-"`
	Name     string                     `json:"hook_event_name"`
	Session  string                     `json:"session_id"`
	Dir      string                     `json:"cwd"`
	Prompt   string                     `json:"prompt"`
	PromptID string                     `json:"prompt_id"`
	TurnID   string                     `json:"turn_id"`
	Tool     string                     `json:"tool_name"`
	Input    map[string]json.RawMessage `json:"-"`
	// Shell is the one that the agent will use, from our plugins.
	Shell  *string `json:"shell"`
	CallID string  `json:"tool_use_id"`
	// RawInput and Response are a tool's, in any shape.
	RawInput json.RawMessage `json:"tool_input"`
	Response json.RawMessage `json:"tool_response"`
}

// Read parses a hook's input.
func Read(agent Agent, input io.Reader) (Event, error) {
	var read Event
	err := json.NewDecoder(input).Decode(&read)
	if err == nil && read.Name == "" {
		err = errors.New("it has no hook_event_name")
	}
	if err != nil {
		return Event{}, fmt.Errorf("cannot read the hook's input (%w); it takes the JSON that %s sends, as `clawrun setup %[2]s` arranges", err, agent)
	}
	read.Agent = agent
	_ = json.Unmarshal(read.RawInput, &read.Input) // some tools take free text, and none of those is ours
	return read, nil
}

// Moment returns when the hook was called.
func (e Event) Moment() Moment { return moments[e.Name] }

// Run returns the agent's own ID for the request at hand, if it tells one.
func (e Event) Run() string { return cmp.Or(e.PromptID, e.TurnID) }

// IsUsers reports whether a prompt is the user's, and not the agent's note to itself of a job that has ended.
func (e Event) IsUsers() bool { return !strings.HasPrefix(e.Prompt, "<task-notification>") }

// Words returns what the user has asked for. A bare yes means their request before it, but not an override in that.
func (e Event) Words(earlier string) string {
	const longest = 32 << 10
	words := e.Prompt
	if regexp.MustCompile(`(?i)^((yes|yep|yeah|y|ok|okay|sure|please|go ahead|go on|do it|proceed|continue|好|好的|是|是的|可以|继续|确认)[\s,.!，。！]*){1,4}$`).MatchString(strings.TrimSpace(words)) {
		words = strings.TrimSpace(strings.ReplaceAll(earlier, "!!override", "") + "\n\n" + words)
	}
	return strings.ToValidUTF8(words[:min(len(words), longest)], "")
}

// Output returns the start of all the text in a tool's response, without the call's own line.
func (e Event) Output() string {
	const longest = 256 << 10
	var text strings.Builder
	for tokens := json.NewDecoder(bytes.NewReader(e.Response)); text.Len() < longest; {
		token, err := tokens.Token()
		if err != nil {
			break
		} else if part, isText := token.(string); isText {
			text.WriteString(part[:min(len(part), longest)] + "\n")
		}
	}
	return strings.TrimSpace(strings.ToValidUTF8(strings.Replace(text.String(), "Command: "+e.Line(), "", 1), ""))
}

// Call returns a tool's input without the words that only describe it, which differ from one try to the next.
func (e Event) Call() string {
	input := maps.Clone(e.Input)
	if delete(input, "description"); input == nil {
		return string(e.RawInput)
	}
	text, _ := json.Marshal(input)
	return string(text)
}

// text returns the first of these inputs that is a string.
func (e Event) text(keys ...string) (value string) {
	for _, key := range keys {
		if json.Unmarshal(e.Input[key], &value) == nil && value != "" {
			break
		}
	}
	return value
}

// Rewrite returns the reply that makes the agent use another value for an input.
func (e Event) Rewrite(key, value string) ([]byte, error) {
	var reply struct {
		Output struct {
			Event    string                     `json:"hookEventName"`
			Decision string                     `json:"permissionDecision,omitempty"`
			Reason   string                     `json:"permissionDecisionReason,omitempty"`
			Updated  map[string]json.RawMessage `json:"updatedInput,omitempty"`
			Input    map[string]json.RawMessage `json:"tool_input,omitempty"`
		} `json:"hookSpecificOutput"`
	}
	var err error
	e.Input[key], err = json.Marshal(value)
	switch reply.Output.Event = e.Name; e.Agent {
	case Gemini:
		reply.Output.Input = e.Input
	case Claude: // to allow it would pass the user's own rules
		reply.Output.Decision, reply.Output.Updated = "ask", e.Input
		reply.Output.Reason = "clawrun is no longer Claude Code's shell, so it wraps each command; run `clawrun setup claude`, and restart"
	default:
		reply.Output.Decision, reply.Output.Updated = "allow", e.Input
	}
	text, failure := json.Marshal(reply)
	return text, errors.Join(err, failure)
}
