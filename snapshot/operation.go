package snapshot

import (
	"path"
	"slices"
	"time"
)

// Kind says what made an operation.
type Kind string

// The kinds of operation.
const (
	KindCommand  Kind = "command"
	KindRollback Kind = "rollback"
	KindEdit     Kind = "edit"    // by an agent's own file tool
	KindBrowser  Kind = "browser" // a change to the managed browser's profile, or a browser call that was held
)

// State says where an operation stands.
type State string

// The states of an operation.
const (
	StateRunning   State = "running"
	StateCommitted State = "committed" // its changes reached the workspace
	StateHeld      State = "held"      // its changes are saved, and wait for a decision
	StateDiscarded State = "discarded" // its changes will never be applied
	StateDenied    State = "denied"    // it was refused before it ran
)

// Mode says how a command saw its workspace.
type Mode string

// The modes of a command.
const (
	ModeStaged   Mode = "staged"
	ModeLive     Mode = "live"
	ModeReadOnly Mode = "read-only" // it had no workspace
)

// Operation is one entry of the history.
type Operation struct {
	ID        string
	Kind      Kind
	State     State
	Mode      Mode
	Workspace string
	Roots     []string // the other directories in which it changed something, or still may
	Profile   string
	Removed   []string // the variables that the command did not get
	Dir       string   // where the command ran
	Argv      []string
	Line      string // what an agent wrote, if Argv has more around it
	Request   string // the user's words that began its run
	Intent    string
	ExitCode  *int // nil until the command has ended, and if it was lost
	Started   time.Time
	Duration  time.Duration
	Ended     time.Time // when it came to its state
	Run       string    // the agent's run that it was part of
	Reverts   []string  // the operations that a rollback took back, newest first
	Partial   bool      // the rollback took back only some of their changes, or did so elsewhere
	Contacts  []string  // what the command connected to, outside the sandbox
	Places    []string  // the few paths that hold most of its changes; a directory ends in a slash
	SplitFrom string    // the command whose changes these were, before they were split off
	Job       string    // the command that went on to make these changes, after its own operation
	Continued bool      // its command went on, and may have more operations
	Reason    string    // why it was held or discarded
	Permit    string    // what approving it allows, if it was held before it ran
	User      string    // the account that the daemon ran for
	Verdict   Verdict
	Summary   Summary
	// Wrote is true also if its changes do not count, as when it only moved a directory's time.
	Wrote bool
	// RevertedBy is the rollback that has taken it back, unless that was taken back too.
	RevertedBy string
}

// Absolute returns the full path of one of the operation's effects or conflicts.
func (op Operation) Absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(op.Workspace, name)
}

// AllRoots returns the workspace, if it has one, and the other roots.
func (op Operation) AllRoots() []string { return rootsOf(op.Workspace, op.Roots) }

// MayTouch reports whether a path lies in one of the operation's roots, or around one.
func (op Operation) MayTouch(absolute string) bool {
	return slices.ContainsFunc(op.AllRoots(), func(root string) bool { return overlap(root, absolute) })
}

// Summary counts an operation's effects by kind.
type Summary struct{ Added, Modified, Deleted, Renamed, Metadata int }
