package api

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
