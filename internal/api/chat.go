package api

// Asking says how the user can answer a hold from an agent's own interface. It is "" where that is not known.
type Asking string

// These are the ways to ask.
const (
	AskNobody  Asking = "nobody"  // The run is scheduled, or ends without another message.
	AskMessage Asking = "message" // The user's next message can answer.
	AskPrompt  Asking = "prompt"  // So can the agent's permission prompt, before a command.
)

// Message is a prompt that reads as an answer to a hold. It comes from the hook of an agent that is outside the sandbox.
type Message struct {
	// As has the workspace, and the run that the prompt follows. Runs has all the conversation's runs.
	As   Run
	Runs []string
	Next string // Next is the run that the prompt begins.
	Text string
	Sent int64 // Sent is when the user sent it, in Unix milliseconds, if the agent tells.
	// Doubt says why the user may not have typed it.
	Doubt string
}
