// Package wire is what a client and the daemon say to each other.
//
// A connection carries one request. The daemon says Hello before it reads it, so
// a client that is cut off without a Hello knows that nothing was done, and may
// try again. The last reply has either Failure or the request's answer.
package wire

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"clawrun/sandbox/command"
	"clawrun/sandbox/reach"
)

// Version changes with any change to these messages. Hello never changes.
const Version = 2

// LiveVariable is set inside a live command.
const LiveVariable = "CLAWRUN_LIVE"

// NewID returns an operation ID. The client picks it, so that it can be told to
// the user before the operation starts.
func NewID() string { return fmt.Sprintf("%012x", rand.Uint64()>>16) }

// Request is a client's first message, with one request set, or a later one with Signal.
type Request struct {
	Version  int            `cbor:",omitempty"`
	Run      *Run           `cbor:",omitempty"`
	Log      *Log           `cbor:",omitempty"`
	Show     *Ref           `cbor:",omitempty"`
	Diff     *Diff          `cbor:",omitempty"`
	Rollback *Rollback      `cbor:",omitempty"`
	Approve  *Ref           `cbor:",omitempty"`
	Reject   *Ref           `cbor:",omitempty"`
	Allow    []Grant        `cbor:",omitempty"`
	Revoke   *Grant         `cbor:",omitempty"`
	Grants   bool           `cbor:",omitempty"`
	Jobs     bool           `cbor:",omitempty"`
	Status   bool           `cbor:",omitempty"`
	Signal   syscall.Signal `cbor:",omitempty"`
}

// Run asks for a command to be run. Its descriptors come with it.
type Run struct {
	ID        string
	Command   command.Spec
	Workspace string // "" to run it read-only
	Profile   string // a name, an absolute path, or "" for the default
	Profiles  string // the directory of the user's own
	Intent    string
	DryRun    bool
	Live      bool
	Outputs   []uint64 // the inodes of the regular files that its output goes to
	Timeout   time.Duration
}

// Ref names an operation by any unique prefix of its ID.
type Ref struct{ Prefix string }

// Log asks for operations, newest first.
type Log struct {
	Limit int      // negative for all
	All   bool     // also commands that changed nothing
	Paths []string // absolute; only operations that changed something there
}

// Diff asks for an operation's changes as a patch, or for their sizes.
type Diff struct {
	Ref
	Stat bool
}

// Rollback asks for an operation to be taken back, as the new operation ID.
type Rollback struct {
	Ref
	ID     string
	Dir    string
	DryRun bool
}

// Reply is a message from the daemon.
type Reply struct {
	Hello      int         `cbor:",omitempty"` // the daemon's Version
	Terminal   bool        `cbor:",omitempty"` // its master comes with this
	Errand     *Errand     `cbor:",omitempty"` // the tool's connection comes with this, and then what it passed
	Output     []byte      `cbor:",omitempty"` // more of a patch
	Stopped    bool        `cbor:",omitempty"` // the command has been suspended
	Detached   bool        `cbor:",omitempty"` // it left something running
	Jobs       []Job       `cbor:",omitempty"`
	Done       bool        `cbor:",omitempty"`
	Failure    *Failure    `cbor:",omitempty"`
	Notes      []string    `cbor:",omitempty"` // for stderr, a line each
	Ran        *Ran        `cbor:",omitempty"`
	Operations []Operation `cbor:",omitempty"`
	Stats      []FileStat  `cbor:",omitempty"`
	RolledBack *RolledBack `cbor:",omitempty"`
	Grants     []Grant     `cbor:",omitempty"`
	Status     *Status     `cbor:",omitempty"`
}

// Ran is the end of a command that was started.
type Ran struct {
	Operation Operation // with Changes for a dry run
	Code      int
	TimedOut  bool
	Obstacles *Obstacles // if it failed
}

// Obstacles is what may have been in a failed command's way.
type Obstacles struct {
	Denials     []reach.Denial
	Mode        reach.Mode
	Processes   int  // its limit
	Signs       bool // signing was granted
	CouldBeLive bool // and was not
	// Shown paths are exceptions to the Hidden ones, and no grant shows a Sealed one.
	Roots, Sealed, Hidden, Shown, Redacted, Caches []string
}

// FailureKind decides a failure's exit status.
type FailureKind string

// The kinds of failure.
const (
	Failed    FailureKind = "failed"
	Misused   FailureKind = "usage"
	UnknownID FailureKind = "unknown_id"
	Conflicts FailureKind = "conflict"
	Held      FailureKind = "held"
	Denied    FailureKind = "denied"
)

// Failure is a request that was not carried out.
type Failure struct {
	Kind      FailureKind `json:"kind"`
	Message   string      `json:"message"` // one line: the cause, then the remedy
	Conflicts []Conflict  `json:"conflicts,omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// Fail makes a Failure.
func Fail(kind FailureKind, format string, args ...any) *Failure {
	return &Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}
