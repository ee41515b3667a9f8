package api

import "time"

// Ref names an operation by any unique prefix of its ID.
type Ref struct{ Prefix string }

// Approve asks for a held operation to be applied.
type Approve struct {
	Ref
	Route Route
	// Always is how long the same command, or a change in the same directories outside the workspace, may then pass without approval.
	Always time.Duration
	// Confirmed is the line with sudo that the user has agreed to, which the client will run.
	Confirmed *SudoPlan
	// Merge keeps what has changed since in other lines of the same files.
	Merge bool
	// Profiles is the directory of the user's own profiles.
	Profiles string
	// Home and SearchPath are the user's HOME and PATH, which decide what may be opened.
	Home, SearchPath string
	// Proof answers the Challenge with which the same request was refused.
	Proof *Proof
}

// Log asks for operations, newest first.
type Log struct {
	Limit   int       // A negative Limit lists all operations.
	All     bool      // All includes the commands that changed nothing.
	Paths   []Path    // Paths selects the operations that changed something at these paths, or a table of that name.
	Since   time.Time // Since selects those that ended after this time.
	Until   time.Time // Until selects those that began before this time.
	User    string    // User selects those of the user with this name.
	Risk    string    // Risk selects those that policy found this risky, or more.
	Text    string    // Text selects those whose command, intent or changed tables contain it, ignoring case.
	Deleted bool      // Deleted selects those that deleted something, at Paths if there are any.
	Held    bool      // Held selects those that wait for a decision.
	Run     string    // Run selects those of one run, by any unique prefix of its ID.
	Before  string    // Before selects those that came before the operation with this ID, in its workspace.
}

// Diff asks for an operation's changes as a patch, or for their sizes.
type Diff struct {
	Ref
	// Home is set for a person to read: it is shown as ~, and moves outside the workspace are summed up.
	Home string
	Stat bool
	// NoFiles asks only for the part about databases.
	NoFiles bool
	Paths   []Path // Paths limits the diff to the changes at these paths.
}

// Path is a path as the user wrote it. If their directory is not in the
// operation's workspace, a relative one starts from that workspace.
type Path struct{ Written, Absolute, Dir string }

// Selection says which operations a rollback is about.
type Selection string

// These are the ways to select operations.
const (
	ByID        Selection = "id"       // The arguments are prefixes of IDs.
	After       Selection = "to"       // The argument is the last operation to keep.
	OfRun       Selection = "run"      // The argument is a run.
	OfJob       Selection = "job"      // The argument is any operation of the command.
	LastCommand Selection = "undo"     // The argument is a workspace.
	LastRun     Selection = "undo-run" // The argument is a workspace.
	LastUndo    Selection = "redo"     // The argument is a workspace.
)

// Rollback asks for operations to be taken back, as the new operation ID.
type Rollback struct {
	ID, Dir, Run string
	Select       Selection
	Args         []string
	Only, Except []Path
	Into         string // Into is a directory to change instead of the operations' workspace.
	DryRun       bool
	Force, Merge bool
	KeepTimes    bool // KeepTimes restores old times even if a later build stays.
	List         bool // List asks for the changes to be sent.
	// Profile and Profiles are as in a Run. If Profile is "", the operations' own says what is rebuildable.
	Profile, Profiles string
	// Yes lets undo pass commands that cannot be undone. Agreed does so only if undo picks the operation with that ID.
	Yes    bool
	Agreed string
}

// These are the reasons for undo to pass an operation over.
const (
	SkippedRebuildable  SkipReason = "rebuildable"  // It changed only what tools make again.
	SkippedIrreversible SkipReason = "irreversible" // It changed no work in files, but reached something outside.
	SkippedOtherRun     SkipReason = "other_run"    // It is not part of the caller's run.
	SkippedHeld         SkipReason = "held"
	SkippedJob          SkipReason = "job"       // It is what a job wrote after its command.
	SkippedSequences    SkipReason = "sequences" // In databases, it only moved sequences.
)

// RollbackUnconfirmed means that undo has done nothing, since it would pass a command that cannot be undone. The client asks first.
const RollbackUnconfirmed RollbackResult = "unconfirmed"

// Collect asks for old operations to expire. What is not set comes from the settings.
type Collect struct {
	OlderThan     *time.Duration
	MaxSize       *int64
	ForgetDamaged bool
	DryRun        bool
	// ResetLayers, if set, is done in place of a collection.
	ResetLayers *ResetLayers
}

// Progress is how far some long work has come. Total is 0 if that is not known.
type Progress struct {
	Step        string
	Done, Total int64 // Both count bytes.
}

// Collected is the answer to Collect.
type Collected struct {
	DryRun  bool  `json:"dry_run"`
	Expired int   `json:"expired"`
	Kept    int   `json:"kept"`
	Freed   int64 `json:"freed_bytes"`
	Size    int64 `json:"size_bytes"`
	// The figures above are of history, and these of the private layers.
	FreedLayers []Layers `json:"freed_layers"`
	LayersSize  int64    `json:"layers_bytes"`
}

// Checked is the outcome of checking the store.
type Checked struct {
	OK         bool       `json:"ok"`
	Operations int        `json:"operations"`
	Blobs      int        `json:"blobs"`
	BadBlobs   int        `json:"damaged_blobs"`
	Gaps       int        `json:"journal_gaps"`
	Damage     []Damage   `json:"damaged_operations"`
	Proofs     int        `json:"valid_proofs,omitempty"`
	BadProofs  []BadProof `json:"bad_proofs,omitempty"`
}

// Damage is what is lost of one operation.
type Damage struct {
	ID      string   `json:"id"`
	Lost    string   `json:"lost"`
	Command string   `json:"command,omitempty"`
	Paths   []string `json:"paths,omitempty"`
}
