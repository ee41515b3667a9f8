package api

// Route is the way by which the user answered a hold.
type Route string

// These are the routes. Only the first two have the user's terminal.
const (
	ByCommand Route = "command"
	ByInbox   Route = "inbox"
	ByChat    Route = "chat"   // The user typed the answer as a message to the agent.
	ByPrompt  Route = "prompt" // The user answered the agent's own permission prompt.
	ByButton  Route = "button" // The user clicked on a desktop notice.
	ByRemote  Route = "remote" // A lead signed the answer on another machine.
)

// HasTerminal reports whether the user can be shown more, and asked for a password, on this route.
func (r Route) HasTerminal() bool { return r == ByCommand || r == ByInbox }

// Answer is the user's decision on a held operation.
type Answer struct {
	Approved bool   `json:"approved"`
	Route    Route  `json:"by"`
	Reason   string `json:"reason,omitempty"`
	Proof    *Proof `json:"proof,omitempty"`
}

// Reject asks for a held operation to be discarded.
type Reject struct {
	Ref
	Route  Route
	Reason string // Reason is passed on to the agent.
	// Only the route ByRemote needs these, which are as in Approve.
	Profiles, Home string `cbor:",omitempty"`
	Proof          *Proof `cbor:",omitempty"`
}
