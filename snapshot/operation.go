package snapshot

import (
	"path"
	"slices"
	"time"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/exchange"
	"clawrun/internal/format/gitchange"
)

// Kind says what made an operation.
type Kind string

// The kinds of operation.
const (
	KindCommand  Kind = "command"
	KindRollback Kind = "rollback"
	KindEdit     Kind = "edit"    // An agent's own file tool made the change.
	KindBrowser  Kind = "browser" // The managed browser's profile changed, or a browser call was held.
	KindAccess   Kind = "access"  // A command was kept from a domain or a port, which approval allows.
	KindStep     Kind = "step"    // A supervisor made an attempt, ran checks or asked for a fix.
)

// State says where an operation stands.
type State string

// The states of an operation.
const (
	StateRunning   State = "running"
	StateCommitted State = "committed" // The changes reached the workspace.
	StateHeld      State = "held"      // The changes are saved, and wait for a decision.
	StateDiscarded State = "discarded" // The changes will never be applied.
	StateDenied    State = "denied"    // The command was refused before it ran.
)

// Mode says how a command saw its workspace.
type Mode string

// The modes of a command.
const (
	ModeStaged   Mode = "staged"
	ModeLive     Mode = "live"
	ModeReadOnly Mode = "read-only" // The command had no workspace.
)

// Operation is one entry of the history.
type Operation struct {
	ID        string
	Kind      Kind
	State     State
	Mode      Mode
	Workspace string
	Roots     []string // The operation changed, or may still change, these other directories.
	Profile   string
	Removed   []string // The command did not get these variables.
	Dir       string   // The command ran in this directory.
	Argv      []string
	Line      string // This is what an agent wrote, if Argv wraps it in more.
	Request   string // These words of the user's began the run.
	Intent    string
	ExitCode  *int // This is nil until the command has ended, and if the status was lost.
	Started   time.Time
	Duration  time.Duration
	Ended     time.Time // The operation reached its state at this time.
	Run       string    // The operation was part of this run of an agent.
	Reverts   []string  // A rollback took these operations back, newest first.
	Partial   bool      // The rollback took back only some of their changes, or did so elsewhere.
	Contacts  []string  // The command connected to these outside the sandbox.
	Places    []string  // These few paths hold most of the changes. A directory ends in a slash.
	SplitFrom string    // The changes were split off from this command.
	Job       string    // This command made the changes after its own operation had ended.
	Continued bool      // The command went on, and may have more operations.
	Reason    string    // This says why the operation was held or discarded.
	Permit    string    // This is what approval allows, if the operation was held before it ran.
	User      string    // The daemon ran for this account.
	Verdict   Verdict
	ProofRule ProofRule
	Summary   Summary
	Git       gitchange.Account // This is what its changes do to git repositories.
	Settings  *Settings         // This is nil unless it changes some of the user's settings.
	Answer    *Answer           // This is nil unless it was held, and the user has decided.
	Sudo      *Sudo             // This is nil unless it asks the user to run a line with sudo.
	Step      *Step             // This is nil unless its kind is KindStep.
	// Databases has an entry for each database in history that it reached. Summary counts their effects too.
	Databases []dbimage.Summary
	// Requests are those that its command sent to the hosts that have a key or a rule.
	Requests exchange.List
	// Unsettled means that an interruption may have kept its databases from following its files.
	Unsettled bool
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
