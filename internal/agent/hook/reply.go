package hook

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"clawrun/internal/base/panics"
)

// These are the exit statuses of a hook that fails or refuses.
const (
	// ExitBlocks makes an agent refuse the tool call, and show stderr to its model.
	ExitBlocks = 2
	// ExitWarns is the only failing status that no agent treats as a denial.
	ExitWarns = 1

	exitFailed = 125
)

// FailureStatus returns the exit status that stops a tool, but neither erases
// the user's prompt nor keeps the agent from ending its turn.
func (e Event) FailureStatus() int {
	switch moment := e.Moment(); {
	case e.Name == "", moment == BeforeTool, moment == AfterTool, moment == ToolFailed:
		return ExitBlocks
	case e.Agent == Gemini:
		return ExitWarns
	default:
		return exitFailed
	}
}

// Rewrite is the inputs that a tool is to get in place of the model's.
type Rewrite map[string]json.RawMessage

func rewriteText(key, value string) Rewrite {
	text, _ := json.Marshal(value) // Encoding a string cannot fail.
	return Rewrite{key: text}
}

// Answer returns the hook's output for what decide returns, which is nil unless that is a rewrite.
// Agents run a tool whose hook has timed out, so a slow decision before a tool becomes a refusal.
func (e Event) Answer(patience time.Duration, decide func() (Rewrite, error)) ([]byte, error) {
	var rewrite Rewrite
	decided := make(chan error, 1)
	go func() {
		decided <- panics.Catch(func() (err error) {
			rewrite, err = decide()
			return err
		})
	}()
	var late <-chan time.Time
	if e.Moment() == BeforeTool {
		late = time.After(patience)
	}
	select {
	case err := <-decided:
		if err != nil || rewrite == nil {
			return nil, err
		}
		return e.reply(rewrite)
	case <-late:
		return nil, fmt.Errorf("refused %s, since it could not be checked in %v; try again, and if that fails too, the user can run `clawrun doctor`", e.Tool, patience)
	}
}

// Remark returns the output that adds text to a tool's result. It returns nil where the tool must fail
// instead: an edit that did not last, and any tool of an agent that has no such output.
func (e Event) Remark(text string) []byte {
	if e.Use() == Edits || e.Agent == OpenClaw || e.Agent == OpenCode {
		return nil
	}
	var reply struct {
		Output struct {
			Event   string `json:"hookEventName"`
			Context string `json:"additionalContext"`
		} `json:"hookSpecificOutput"`
	}
	reply.Output.Event, reply.Output.Context = e.Name, text
	encoded, _ := json.Marshal(reply) // Encoding strings cannot fail.
	return encoded
}

func (e Event) reply(rewrite Rewrite) ([]byte, error) {
	var reply struct {
		Output struct {
			Event    string  `json:"hookEventName"`
			Decision string  `json:"permissionDecision,omitempty"`
			Reason   string  `json:"permissionDecisionReason,omitempty"`
			Updated  Rewrite `json:"updatedInput,omitempty"`
			Input    Rewrite `json:"tool_input,omitempty"`
		} `json:"hookSpecificOutput"`
	}
	input := Rewrite{}
	maps.Copy(input, e.Input)
	maps.Copy(input, rewrite)
	switch reply.Output.Event = e.Name; {
	case e.Agent == Gemini:
		reply.Output.Input = input
	case e.Agent != Claude:
		reply.Output.Decision, reply.Output.Updated = "allow", input
	case rewrite["command"] == nil:
		reply.Output.Decision, reply.Output.Updated = "ask", input
		reply.Output.Reason = "clawrun confines this command, but cannot start inside Claude Code's own sandbox; " +
			"to be asked no more, the user runs `clawrun setup claude` in this project, which turns that one off"
	default: // An explicit "allow" would bypass the user's own permission rules.
		reply.Output.Decision, reply.Output.Updated = "ask", input
		reply.Output.Reason = "clawrun is no longer Claude Code's shell, so it wraps each command; run `clawrun setup claude`, and restart"
	}
	return json.Marshal(reply)
}
