package api

import "clawrun/internal/format/fileedit"

// HookMoment says what a whole agent's hook reports.
type HookMoment string

// These are the moments that a hook reports.
const (
	HookPrompt     HookMoment = "prompt"
	HookBeforeTool HookMoment = "before"
	HookAfterTool  HookMoment = "after"
	HookTurnOver   HookMoment = "over"
)

// Hook is an event from inside a whole agent's task. The agent could have made it up, so it only names and groups changes.
type Hook struct {
	Moment  HookMoment
	Session string
	Prompt  string
	// Call tells one call of the Tool from the others under way, and Input is the key of what the tool was given.
	Tool, Call, Input string
	Output            string
	Failed            bool
	// Problem is the error of a tool that failed in Dir, and Paths are the files that it was given.
	Problem, Dir string
	Paths        []string
	// Changes are what an edit tool would do, if its input tells that exactly and one of its files is read-only.
	Changes []fileedit.Change `cbor:",omitempty"`
	// Commands is set if the tool runs commands, which are counted and recorded on their own. Reads is set if it changes nothing.
	Commands, Reads bool
	// Background has the session key of a line that the agent does not wait for.
	Background []string
	// Ending is set at the end of a turn that can be supervised.
	Ending *Ending `cbor:",omitempty"`
}
