// Package protocol is what the daemon and a task's init say to each other.
//
// Init connects once, gets a Setup and answers with Ready. After that, each
// message brings the socket of one command, on which the daemon sends Orders and
// init sends Reports. Init exits, and the task with it, when the daemon hangs up.
package protocol

import (
	"slices"
	"syscall"

	"clawrun/internal/safefs"
	"clawrun/sandbox/command"
)

// Version changes with any change to these messages.
const Version = 1

// Paths inside a task. Init covers Private before any command runs.
const (
	Root      = "/run/clawrun"
	Init      = command.InitPath
	Token     = Root + "/op"
	Private   = Root + "/private"
	Control   = Private + "/control"
	Layers    = Private + "/layers"
	Workspace = Private + "/workspace"
	Home      = Private + "/home"

	SocketName = "init.sock"
)

// ScratchDirs are the directories that a task has its own of, innermost first.
var ScratchDirs = []string{"/dev/shm", "/var/tmp", "/tmp", "/run"}

// ScratchDirOf returns the scratch directory that holds path, or "".
func ScratchDirOf(path string) string {
	if i := slices.IndexFunc(ScratchDirs, func(dir string) bool { return safefs.Within(path, dir) }); i >= 0 {
		return ScratchDirs[i]
	}
	return ""
}

// Setup is what init must do before the first command.
type Setup struct {
	Version   int
	UID, GID  int      // the user's, to map back to
	Workspace string   // "" for a task without one
	Home      string   // where to show Private's home, which a scratch directory hides; or ""
	Hidden    []string // directories to cover
	GuardProc bool     // commands have the uid that owns the kernel's settings
}

// Ready answers a Setup.
type Ready struct {
	Error            string
	NoUserNamespaces bool
}

// Overlay is the layer to mount over the workspace. Its paths are below Layers.
type Overlay struct {
	Upper, Work string
	UserXattr   bool
}

// Launch starts a command.
type Launch struct {
	ID      string
	Command command.Spec
	Overlay Overlay
}

// Order is a message to init about one command. The first has Launch.
type Order struct {
	Launch *Launch        `cbor:",omitempty"`
	Signal syscall.Signal `cbor:",omitempty"` // SIGKILL reaches its whole tree, others its process group
}

// Report is a message from init about one command. The first says whether it
// started, and brings the terminal's master; the second has Exit.
type Report struct {
	Error string        `cbor:",omitempty"`
	Exit  *command.Exit `cbor:",omitempty"`
}
