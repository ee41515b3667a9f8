package hook

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"clawrun/internal/base/display"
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

// Decision is what a hook has to say. The zero value lets the agent go on.
type Decision struct {
	Rewrite Rewrite
	// Question is what the agent must ask the user before the tool runs.
	Question string
	// Notes tell the model, and the user, what a prompt has settled.
	Notes []string
}

// Answer returns the hook's output for what decide returns, which is nil if that has nothing to say.
// Agents run a tool whose hook has timed out, so a slow decision before a tool becomes a refusal.
func (e Event) Answer(patience time.Duration, decide func() (Decision, error)) ([]byte, error) {
	var decision Decision
	decided := make(chan error, 1)
	go func() {
		decided <- panics.Catch(func() (err error) {
			decision, err = decide()
			return err
		})
	}()
	var late <-chan time.Time
	if e.Moment() == BeforeTool {
		late = time.After(patience)
	}
	select {
	case err := <-decided:
		if err != nil || decision.Rewrite == nil && decision.Question == "" {
			return e.Outcome(decision.Notes), err
		}
		return e.reply(decision)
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
	return e.context(text, "")
}

// Outcome returns the output that tells the model and the user what a prompt has settled, or nil if there are no notes.
func (e Event) Outcome(notes []string) []byte {
	if len(notes) == 0 {
		return nil
	}
	text := display.Harmless("clawrun: " + strings.Join(notes, "; "))
	return e.context(text, text)
}

func (e Event) context(forModel, forUser string) []byte {
	var reply struct {
		Shown  string `json:"systemMessage,omitempty"`
		Output struct {
			Event   string `json:"hookEventName"`
			Context string `json:"additionalContext"`
		} `json:"hookSpecificOutput"`
	}
	reply.Output.Event, reply.Output.Context, reply.Shown = e.Name, forModel, forUser
	encoded, _ := json.Marshal(reply) // Encoding strings cannot fail.
	return encoded
}

func (e Event) reply(decision Decision) ([]byte, error) {
	var reply struct {
		// Gemini CLI reads a question from these two.
		Decision string `json:"decision,omitempty"`
		Shown    string `json:"systemMessage,omitempty"`
		Output   struct {
			Event    string  `json:"hookEventName"`
			Decision string  `json:"permissionDecision,omitempty"`
			Reason   string  `json:"permissionDecisionReason,omitempty"`
			Updated  Rewrite `json:"updatedInput,omitempty"`
			Input    Rewrite `json:"tool_input,omitempty"`
		} `json:"hookSpecificOutput"`
	}
	input, rewrite := Rewrite{}, decision.Rewrite
	maps.Copy(input, e.Input)
	maps.Copy(input, rewrite)
	switch reply.Output.Event = e.Name; {
	case decision.Question != "" && e.Agent == Gemini:
		reply.Decision, reply.Shown, reply.Output.Input = "ask", display.Harmless("clawrun: "+decision.Question), input
	case decision.Question != "":
		reply.Output.Decision, reply.Output.Reason = "ask", display.Harmless("clawrun: "+decision.Question)
		if rewrite != nil {
			reply.Output.Updated = input
		}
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
