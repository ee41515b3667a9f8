// Package hook parses the events that agents send to their hooks, and writes the answers. Every agent
// uses Claude Code's format, either natively or through a plugin of clawrun's.
package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"clawrun/internal/api"
)

// Agent names an agent that has hooks.
type Agent string

// These are the agents that have hooks.
const (
	Claude   Agent = "claude"
	Codex    Agent = "codex"
	Gemini   Agent = "gemini"
	OpenClaw Agent = "openclaw"
	OpenCode Agent = "opencode"
)

// Agents lists every agent that has hooks.
var Agents = []Agent{OpenClaw, Claude, Codex, Gemini, OpenCode}

// Moment says when a hook is called.
type Moment int

// These are the moments at which a hook is called.
const (
	Other Moment = iota
	Prompt
	BeforeTool
	AfterTool
	ToolFailed
	TurnOver
	DirectoryAdded
)

var moments = map[string]Moment{
	"UserPromptSubmit": Prompt, "BeforeAgent": Prompt, "PreToolUse": BeforeTool, "BeforeTool": BeforeTool,
	"PostToolUse": AfterTool, "AfterTool": AfterTool, "PostToolUseFailure": ToolFailed, "Stop": TurnOver, "AfterAgent": TurnOver, "SessionEnd": TurnOver,
	"StopFailure": TurnOver, "DirectoryAdded": DirectoryAdded,
}

// Event is one call of a hook.
type Event struct {
	Agent   Agent  `json:"-"`
	Name    string `json:"hook_event_name"`
	Session string `json:"session_id"`
	Dir     string `json:"cwd"`
	// StartDir is where the agent was started. It is set for the agents whose model can change Dir.
	StartDir string                     `json:"workspace_cwd"`
	Prompt   string                     `json:"prompt"`
	PromptID string                     `json:"prompt_id"`
	TurnID   string                     `json:"turn_id"`
	Tool     string                     `json:"tool_name"`
	Input    map[string]json.RawMessage `json:"-"`
	// Typed is the user's message alone, and Sent is when it came, in Unix milliseconds. Only OpenClaw's plugin sends them.
	Typed    string `json:"typed"`
	Sent     int64  `json:"sent"`
	Subagent string `json:"agent_id"`
	Mode     string `json:"permission_mode"`
	// LastMessage is the agent's reply at the end of a turn, which Gemini CLI calls PromptResponse.
	LastMessage    string `json:"last_assistant_message"`
	PromptResponse string `json:"prompt_response"`
	// SentBack says whether a hook has continued this turn already. An older plugin for OpenClaw leaves it out.
	SentBack *bool `json:"stop_hook_active"`
	// CannotContinue means that the agent cannot be sent back. Only OpenClaw's plugin sends it.
	CannotContinue bool `json:"cannot_continue"`
	// Shell is the shell that the agent will use. Only clawrun's plugins send it.
	Shell  *string `json:"shell"`
	CallID string  `json:"tool_use_id"`
	// Directory is what Claude Code has added to its working directories, and Source says on whose word that, or a prompt, came.
	Directory string `json:"directory"`
	Source    string `json:"source"`
	// RawInput and Response are the tool's input and output, which may be any JSON.
	RawInput json.RawMessage `json:"tool_input"`
	Response json.RawMessage `json:"tool_response"`
	// Error says why a tool failed, where that is not in Response.
	Error json.RawMessage `json:"error"`
}

// Read parses a hook's input. With an error, the event has what could be read.
func Read(agent Agent, input io.Reader) (Event, error) {
	read := Event{Agent: agent}
	err := json.NewDecoder(input).Decode(&read)
	if err == nil && read.Name == "" {
		err = errors.New("it has no hook_event_name")
	}
	if err != nil {
		return read, fmt.Errorf("cannot read the hook's input (%w); it takes the JSON that %s sends, as `clawrun setup %[2]s` arranges", err, agent)
	}
	if agent == Claude {
		read.StartDir = os.Getenv("CLAUDE_PROJECT_DIR")
	}
	_ = json.Unmarshal(read.RawInput, &read.Input) // Some tools take free text, but clawrun checks none of those.
	return read, nil
}

// Moment returns when the hook was called.
func (e Event) Moment() Moment { return moments[e.Name] }

// Run returns the agent's own ID for the request at hand, if it tells one.
func (e Event) Run() string { return cmp.Or(e.PromptID, e.TurnID) }

// IsUsers reports whether the user wrote a prompt. An agent also prompts itself when a background job ends, or a supervisor sends it back.
func (e Event) IsUsers() bool {
	return !strings.HasPrefix(e.Prompt, "<task-notification>") && !strings.HasPrefix(e.Message(), api.SupervisorPrefix)
}

// Said returns the agent's reply, if the event ends a turn and tells it.
func (e Event) Said() string {
	if e.Moment() != TurnOver {
		return ""
	}
	return cmp.Or(e.LastMessage, e.PromptResponse)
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

// Problem returns why a tool failed, or "".
func (e Event) Problem() string {
	var response struct {
		Error json.RawMessage `json:"error"`
	}
	_ = json.Unmarshal(e.Response, &response) // A response of any other shape tells of no error.
	if e.Response = e.Error; !isGiven(e.Error) {
		e.Response = response.Error
	}
	return e.Output()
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

// text returns an input that is a string, or "".
func (e Event) text(key string) (value string) {
	_ = json.Unmarshal(e.Input[key], &value) // A value of any other type leaves it empty.
	return value
}

// has reports whether an input is given.
func (e Event) has(key string) bool { return isGiven(e.Input[key]) }

func isGiven(value json.RawMessage) bool {
	return len(value) > 0 && string(value) != "null" && string(value) != `""`
}

// texts returns a JSON string, or the strings of a list, without the empty ones. It also reports whether the value held only strings.
func texts(value json.RawMessage) (found []string, only bool) {
	var one string
	if !isGiven(value) {
		return nil, true
	} else if json.Unmarshal(value, &one) == nil {
		return []string{one}, true
	}
	err := json.Unmarshal(value, &found)
	return slices.DeleteFunc(found, func(text string) bool { return text == "" }), err == nil
}

// walk visits the members of the objects in a value, as deep as tools' inputs go.
func walk(value json.RawMessage, depth int, visit func(key string, value json.RawMessage)) {
	const deepest = 8
	var object map[string]json.RawMessage
	var list []json.RawMessage
	if depth > deepest || json.Unmarshal(value, &object) != nil && json.Unmarshal(value, &list) != nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		visit(key, object[key])
		list = append(list, object[key])
	}
	for _, item := range list {
		walk(item, depth+1, visit)
	}
}
