package api

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"syscall"
	"time"

	"clawrun/browser/call"
	"clawrun/internal/base/ipc"
	"clawrun/internal/config/session"
	"clawrun/sandbox/command"
	"clawrun/sandbox/reach"
)

// Version grows with any change to these messages. Hello, and a request's Version and Built,
// must never change, since a client relies on them to replace an older daemon.
const Version = 19

// Built returns the modification time of a program, or 0.
func Built(program string) int64 {
	var stat syscall.Stat_t
	_ = syscall.Stat(program, &stat)
	return stat.Mtim.Nano()
}

// LiveVariable is set inside a live command.
const LiveVariable = "CLAWRUN_LIVE"

// RunVariable names the agent's run that a command is part of.
const RunVariable = "CLAWRUN_RUN"

// NewID returns an operation ID. The client picks it, so that it can be told to
// the user before the operation starts.
func NewID() string { return fmt.Sprintf("%012x", rand.Uint64()>>16) }

// Request is a client's first message, with one request set, or a later one with Signal.
type Request struct {
	Version  int       `cbor:",omitempty"`
	Built    int64     `cbor:",omitempty"` // Built is the modification time of the clawrund that the client would start.
	Run      *Run      `cbor:",omitempty"`
	Edit     *Edit     `cbor:",omitempty"`
	Tool     *Tool     `cbor:",omitempty"`
	Export   bool      `cbor:",omitempty"`
	Since    *Since    `cbor:",omitempty"`
	Browse   *Browse   `cbor:",omitempty"`
	As       *Run      `cbor:",omitempty"` // As limits the history in the answer to what this command may see.
	Log      *Log      `cbor:",omitempty"`
	Show     *Ref      `cbor:",omitempty"`
	Diff     *Diff     `cbor:",omitempty"`
	Rollback *Rollback `cbor:",omitempty"`
	Approve  *Approve  `cbor:",omitempty"`
	Reject   *Reject   `cbor:",omitempty"`
	FindHeld []Ref     `cbor:",omitempty"` // FindHeld asks for these operations, each once, and fails unless all are held.
	Watch    bool      `cbor:",omitempty"` // Watch asks for a reply with Changed at each change in history, until the client leaves.
	Wait     *Wait     `cbor:",omitempty"`
	Collect  *Collect  `cbor:",omitempty"`
	Check    bool      `cbor:",omitempty"`
	Allow    []Grant   `cbor:",omitempty"`
	Revoke   *Grant    `cbor:",omitempty"`
	Grants   bool      `cbor:",omitempty"`
	Jobs     bool      `cbor:",omitempty"`
	Status   bool      `cbor:",omitempty"`
	// Login goes with any request that may need a database.
	Login Login `cbor:",omitzero"`
	// SyncEnv has the caller's SyncVariables. A Run has them in its environment.
	SyncEnv []string `cbor:",omitempty"`
	// Keys goes with Allow, and has a value for each of its keys.
	Keys     []KeyValue `cbor:",omitempty"`
	NoteStep *NoteStep  `cbor:",omitempty"`
	EndRun   *EndRun    `cbor:",omitempty"`
	// Delegation goes with Allow.
	Delegation *Delegation `cbor:",omitempty"`
	// SudoEnded follows the approval of a line with sudo.
	SudoEnded *SudoEnded     `cbor:",omitempty"`
	Signal    syscall.Signal `cbor:",omitempty"`
	Input     *Input         `cbor:",omitempty"`
	Message   *Message       `cbor:",omitempty"`
	Foresee   *Run           `cbor:",omitempty"` // Foresee asks for a note on why this command would be held before it runs, if it would.
}

// Encode spares a command's client the time that the encoder takes to learn of all the other requests.
func (r Request) Encode() (ipc.Frame[Request], error) {
	if r.Run == nil {
		return ipc.Encode(r)
	}
	frame, err := ipc.Encode(struct {
		Version int
		Built   int64
		Run     *Run
	}{r.Version, r.Built, r.Run})
	return ipc.Frame[Request](frame), err
}

// OwnMounts identifies this process's mount namespace, or returns 0.
func OwnMounts() uint64 {
	var stat syscall.Stat_t
	_ = syscall.Stat("/proc/self/ns/mnt", &stat)
	return stat.Ino
}

// Run asks for a command to be run. Its descriptors come with it.
type Run struct {
	ID        string
	Command   command.Spec
	Workspace string // If Workspace is "", the command runs read-only.
	Profile   string // Profile is a name, an absolute path, or "" for the default.
	Profiles  string // Profiles is the directory of the user's own profiles.
	Intent    string
	Run       string
	Request   string         // Request is the start of the prompt that began the run.
	Words     string         // Words is the whole prompt. If that is a bare yes, the earlier prompt comes first.
	Override  string         // Override is a person's reason to bypass policy.
	Asking    session.Asking `cbor:",omitempty"`
	// Background has the session keys of the lines that the agent does not wait for.
	Background []string
	// Directories are what the user gave the agent besides its workspace, as with `claude --add-dir`. They are absolute, and unresolved.
	Directories []string
	// Worktrees are the directories in a whole agent's state where it keeps git worktrees. They are recorded as the workspace is.
	Worktrees []string `cbor:",omitempty"`
	// Memory has the patterns of the agent's own memory files, which its file tools may write and its rollbacks may restore.
	Memory []string
	// OwnDir is a directory that an agent's start-up script may write directly, with no overlay and no history.
	OwnDir  string
	DryRun  bool
	Live    bool
	Outputs []uint64 // Outputs has the inodes of the regular files that the output goes to.
	Mounts  uint64   // Mounts is the caller's OwnMounts.
	Timeout time.Duration
	Debug   bool // Debug has the daemon report its steps as notes.
	// Sealed makes the command a check: a dry run in a task of its own, which reaches nothing and leaves nothing behind.
	Sealed bool `cbor:",omitempty"`
	// WantsResult asks for a Result in the last reply.
	WantsResult bool `cbor:",omitempty"`
	// Agent is set if the command is a whole agent.
	Agent *Agent `cbor:",omitempty"`
	// Origin is set by the daemon for a command of such an agent, to the agent's own command.
	Origin *command.Spec `cbor:"-"`
}

// Reply is a message from the daemon.
type Reply struct {
	Hello        int                `cbor:",omitempty"`       // Hello is the daemon's Version.
	Terminal     bool               `cbor:",omitempty"`       // The terminal's master descriptor comes with this reply.
	BrokeredCall *BrokeredCall      `cbor:"Errand,omitempty"` // The descriptors are the tool's connection, and then those that it passed.
	Output       []byte             `cbor:",omitempty"`       // Output is the next part of a patch.
	Stopped      bool               `cbor:",omitempty"`       // The command has been suspended.
	Detached     bool               `cbor:",omitempty"`       // The command left something running.
	Changed      bool               `cbor:",omitempty"`
	Jobs         []Job              `cbor:",omitempty"`
	Done         bool               `cbor:",omitempty"`
	Failure      *Failure           `cbor:",omitempty"`
	Notes        []string           `cbor:",omitempty"` // Each note is a line for stderr.
	Result       *Result            `cbor:",omitempty"`
	Ran          *Ran               `cbor:",omitempty"`
	Operations   []Operation        `cbor:",omitempty"`
	Changes      []Change           `cbor:",omitempty"` // Changes come in batches, which the client gathers in the last reply.
	Stats        []FileStat         `cbor:",omitempty"` // Stats come in batches too.
	Progress     *Progress          `cbor:",omitempty"`
	Collected    *Collected         `cbor:",omitempty"`
	Checked      *Checked           `cbor:",omitempty"`
	RolledBack   *RolledBack        `cbor:",omitempty"`
	Merged       []string           `cbor:",omitempty"` // Merged lists the files in which an approval kept other edits.
	Grants       []Grant            `cbor:",omitempty"`
	Prompts      map[string]Prompts `cbor:",omitempty"` // Prompts is keyed by workspace.
	Notice       *Notice            `cbor:",omitempty"`
	Browsed      *call.Answer       `cbor:",omitempty"`
	Updates      *Updates           `cbor:",omitempty"`
	Status       *Status            `cbor:",omitempty"`
	TurnEnd      *TurnEnd           `cbor:",omitempty"` // TurnEnd goes to a whole agent's client, which answers with an Input.
	Verdict      *TurnVerdict       `cbor:",omitempty"` // Verdict goes to its hook. At a prompt, an empty one says that a supervisor is on.
}

// Last returns the reply as the last of its request, with err as its Failure.
func (r Reply) Last(err error) Reply {
	if err != nil {
		r = Reply{Failure: AsFailure(err), Notes: r.Notes, Detached: r.Detached, Result: r.Result}
	}
	r.Done = true
	return r
}

// Ran is the end of a command that was started.
type Ran struct {
	Operation Operation
	Code      int
	TimedOut  bool
	Obstacles *Obstacles // Obstacles is set if the command failed.
}

// Obstacles is what may have been in a failed command's way.
type Obstacles struct {
	Denials      []reach.Denial
	Mode         reach.Mode
	Processes    int      // Processes is the command's limit on processes.
	Debugging    []uint16 // Debugging has the managed browsers' ports.
	Devices      []string // Devices has the paths and patterns of the granted devices.
	Signs        bool     // Signs means that signing was granted.
	Docker       bool     // Docker means that a container engine was granted.
	DockerLogins string   // DockerLogins is the file whose credentials for registries were kept from the command.
	HomeReadOnly bool     // The profile keeps home read-only outside the roots.
	Live         bool     // The command was live, and is no whole agent.
	NoWorkspace  bool
	CouldBeLive  bool // The command was not live, but could have been.
	Home         string
	Bounds       *Bounds `cbor:",omitempty"` // Bounds is nil unless the machine has a ceiling.
	// Held has the ID of the operation that waits for each blocked domain or port.
	Held map[string]string `cbor:",omitempty"`
	// Shown paths are exceptions to the Hidden ones, and no grant shows a Sealed one.
	Roots, Sealed, Hidden, Shown, Redacted, Caches []string
}

// Hides reports whether a path is hidden. The nearest Hidden or Shown path at or above it decides.
func (o Obstacles) Hides(name string) bool {
	for dir := name; dir != "/"; dir = path.Dir(dir) {
		if slices.Contains(o.Shown, dir) {
			return false
		}
		if slices.Contains(o.Hidden, dir) {
			return true
		}
	}
	return false
}

// FailureKind decides a failure's exit status.
type FailureKind string

// These are the kinds of failure.
const (
	Failed    FailureKind = "failed"
	Misused   FailureKind = "usage"
	UnknownID FailureKind = "unknown_id"
	Expired   FailureKind = "expired"
	Conflicts FailureKind = "conflict"
	Held      FailureKind = "held"
	Denied    FailureKind = "denied"
)

// Failure is a request that was refused, or that failed.
type Failure struct {
	Kind      FailureKind `json:"kind"`
	Message   string      `json:"message"` // Message is one line that gives the cause and then the remedy.
	Conflicts []Conflict  `json:"conflicts,omitempty"`
	Remedies  []Remedy    `json:"remedies,omitempty"`
	// Port is the debugging port that is in use, on Host if that is set.
	Port   *call.PortError `json:"port_in_use,omitempty"`
	Host   string          `json:"host,omitempty"`
	Notice *Notice         `json:"-" cbor:"notice,omitempty"`
	// Hold is the ID of the operation that waits, for a command that was held.
	Hold string `json:"-" cbor:"hold,omitempty"`
	// Sudo is what the user has yet to confirm.
	Sudo *SudoPlan `json:"-" cbor:"sudo,omitempty"`
	// NeedsTerminal means that the operation stays held until `clawrun approve` runs on the user's terminal.
	NeedsTerminal bool       `json:"needs_terminal,omitempty"`
	Challenge     *Challenge `json:"-" cbor:"challenge,omitempty"`
}

// Notice asks the client to tell the user of a held operation.
type Notice struct {
	ID, Workspace, Text string
	Command             string   // Command is a line for sh, or "" for a notification on the desktop.
	Untrusted           []string // Untrusted has the directories that commands can write to.
}

// PortFailure returns the failure for a debugging port that is in use.
func PortFailure(inUse *call.PortError) *Failure {
	return &Failure{Kind: Failed, Message: inUse.Error(), Port: inUse}
}

// Remedy is something that the user can do about a failure.
type Remedy struct {
	Command string `json:"command"`
	Effect  string `json:"effect"`
}

// AsFailure returns the Failure that err is, or else one of the kind Failed.
func AsFailure(err error) *Failure {
	if failure, is := errors.AsType[*Failure](err); is {
		return failure
	}
	return Fail(Failed, "%v", err)
}

func (f *Failure) Error() string { return f.Message }

// Fail makes a Failure.
func Fail(kind FailureKind, format string, args ...any) *Failure {
	return &Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}
