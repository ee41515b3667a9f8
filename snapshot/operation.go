package snapshot

import "time"

// Kind says what made an operation.
type Kind string

// The kinds of operation.
const (
	KindCommand  Kind = "command"
	KindRollback Kind = "rollback"
)

// State says where an operation stands.
type State string

// The states of an operation.
const (
	StateRunning   State = "running"
	StateCommitted State = "committed" // its changes reached the workspace
	StateHeld      State = "held"      // its changes are saved, and wait for a decision
	StateDiscarded State = "discarded" // its changes will never be applied
)

// Mode says how a command saw its workspace.
type Mode string

// The modes of a command.
const (
	ModeStaged   Mode = "staged"
	ModeReadOnly Mode = "read-only" // it had no workspace
)

// Operation is one entry of the history.
type Operation struct {
	ID        string
	Kind      Kind
	State     State
	Mode      Mode
	Workspace string
	Dir       string // where the command ran
	Argv      []string
	Intent    string
	ExitCode  *int // nil until the command has ended, and if it was lost
	Started   time.Time
	Duration  time.Duration
	Reverts   []string // the operations that a rollback took back
	Reason    string   // why it was held or discarded
	Summary   Summary
	// RevertedBy is the rollback that has taken it back, unless that was taken back too.
	RevertedBy string
}

// Summary counts an operation's effects by kind.
type Summary struct{ Added, Modified, Deleted, Renamed, Metadata int }
