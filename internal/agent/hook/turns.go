package hook

import (
	"encoding/json"
	"os"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
)

// Ending returns what a supervisor needs to know of the end of a turn, or nil for any other event, such as an interrupt.
func (e Event) Ending() *api.Ending {
	// Gemini CLI gives up on a hook after one minute, and the others after ten.
	ending := &api.Ending{Reply: e.Said(), Error: e.Problem(), Final: e.CannotContinue || e.Name == "StopFailure", Patience: 9 * time.Minute, Hook: os.Args[0]}
	switch {
	case e.Moment() != TurnOver, e.Name == "SessionEnd", e.Agent == OpenCode, e.Subagent != "":
		return nil
	case e.Agent == OpenClaw && e.SentBack == nil:
		return nil // An older plugin sends no reply, so every turn would look dead.
	case e.Agent == Gemini:
		ending.Patience = 50 * time.Second
	case e.Agent == Claude && ending.Final:
		// Its error is only a word, and the API's message stands in place of the reply.
		ending.Reply, ending.Error = "", ending.Reply+"\n"+ending.Error
	}
	return ending
}

// Verdict returns the output that sends the agent back, or tells the user, or nil if there is nothing to say.
func (e Event) Verdict(verdict api.TurnVerdict) []byte {
	var reply struct {
		Decision string `json:"decision,omitempty"`
		Reason   string `json:"reason,omitempty"`
		Shown    string `json:"systemMessage,omitempty"`
	}
	if verdict == (api.TurnVerdict{}) {
		return nil
	}
	if verdict.SendBack != "" {
		reply.Decision, reply.Reason = "block", api.SupervisorPrefix+verdict.SendBack
	}
	if verdict.Report != "" {
		reply.Shown = display.Harmless("clawrun: " + verdict.Report)
	}
	encoded, _ := json.Marshal(reply) // Encoding strings cannot fail.
	return encoded
}

// Supervised adds to the output for a prompt that its turn will be supervised. Only OpenClaw's plugin needs to know.
func (e Event) Supervised(output []byte) []byte {
	const member = `{"supervised":true`
	switch {
	case e.Agent != OpenClaw || e.Moment() != Prompt:
		return output
	case output == nil:
		return []byte(member + "}")
	}
	return append([]byte(member+","), output[1:]...)
}
