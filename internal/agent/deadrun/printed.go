package deadrun

import (
	"cmp"
	"encoding/json"
	"strings"
)

// report is what an agent's output says of its run.
type report struct {
	reply, problem string
	refused        bool
}

// event has the fields that matter in the JSON of Claude Code, Codex and OpenClaw.
type event struct {
	Type, Subtype, Status, Summary string
	IsError                        bool   `json:"is_error"`
	StopReason                     string `json:"stop_reason"`
	RunID                          string
	Errors                         []string
	Result, Message, Error         json.RawMessage
	Item                           struct{ Type, Text string }
	Payloads                       []struct {
		Text, MediaURL string
		IsError        bool
	}
	Meta *struct {
		DurationMs *int
		Aborted    bool
		StopReason string
		Error      json.RawMessage
	}
}

// read takes any output that is not a known agent's JSON as the reply itself. Lines of a log may stand around the JSON.
func read(stdout string) report {
	var r report
	known := false
	for rest := strings.TrimPrefix(stdout, "\ufeff"); rest != ""; {
		if rest[0] == '{' || rest[0] == '[' {
			var value json.RawMessage
			decoder := json.NewDecoder(strings.NewReader(rest))
			if decoder.Decode(&value) == nil {
				for _, e := range events(value) {
					// An error alone may be one that an answer quotes.
					known = r.take(e) && e.Type != "error" || known
				}
				rest = rest[decoder.InputOffset():]
			}
		} else if !known && strings.HasPrefix(rest, "```") {
			break // An answer quotes what follows.
		}
		_, rest, _ = strings.Cut(rest, "\n")
	}
	if !known {
		return report{reply: stdout}
	}
	return r
}

// events decodes an object, or a list of them. A field of another type is left empty.
func events(value json.RawMessage) []event {
	if len(value) > 0 && value[0] == '[' {
		var list []event
		_ = json.Unmarshal(value, &list)
		return list
	}
	var e event
	_ = json.Unmarshal(value, &e)
	return []event{e}
}

// take adds an event to the report, and reports whether it is an agent's.
func (r *report) take(e event) bool {
	switch {
	case e.Type == "result" && e.Subtype != "":
		*r = report{reply: textOf(e.Result), refused: e.StopReason == "refusal"}
		if e.IsError || e.Subtype != "success" {
			name := strings.Replace(e.Subtype, "error_during_execution", "Execution error", 1)
			r.problem = cmp.Or(r.reply, strings.Join(e.Errors, "\n"), name)
		}
	case e.Type == "system" && e.Subtype == "init", e.Type == "thread.started", e.Type == "turn.started":
		*r = report{}
	case e.Type == "item.completed":
		if e.Item.Type == "agent_message" {
			r.reply = e.Item.Text
		}
	case e.Type == "turn.completed":
		r.problem = ""
	case e.Type == "turn.failed", e.Type == "error":
		r.problem = cmp.Or(textOf(e.Error), textOf(e.Message), "the turn failed")
	case e.RunID != "" && e.Status != "":
		r.takePayloads(events(e.Result)[0])
		switch e.Status {
		case "timeout":
			r.problem = "the run timed out"
		case "error":
			r.problem = cmp.Or(r.problem, textOf(e.Error), e.Summary, "the run failed")
		}
	case e.Meta != nil && e.Meta.DurationMs != nil:
		r.takePayloads(e)
	default:
		return false
	}
	return true
}

// takePayloads reads OpenClaw's result. An error beside a reply is only a tool's.
func (r *report) takePayloads(e event) {
	*r = report{}
	for _, payload := range e.Payloads {
		if payload.IsError {
			r.problem = payload.Text
		} else {
			r.reply = cmp.Or(payload.Text, payload.MediaURL, r.reply)
		}
	}
	if r.reply != "" && stock(plain(r.problem)) == "" {
		r.problem = ""
	}
	if e.Meta != nil {
		r.problem, r.refused = cmp.Or(r.problem, textOf(e.Meta.Error)), e.Meta.StopReason == "refusal"
		if e.Meta.Aborted {
			r.problem = cmp.Or(r.problem, "the run was aborted")
		}
	}
}

// textOf returns a string, or the message of an object.
func textOf(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var object struct{ Message string }
	_ = json.Unmarshal(value, &object)
	return object.Message
}
