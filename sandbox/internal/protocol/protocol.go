// Package protocol is what the daemon and a task's init say to each other.
//
// Init connects once, gets a Setup and answers with Ready. After that, each
// message brings the socket of one command, on which the daemon sends Orders and
// init sends Reports. Init exits, and the task with it, when the daemon hangs up.
package protocol

import (
	"slices"
	"syscall"

	"clawrun/internal/base/safefs"
	"clawrun/sandbox/command"
)

// Version changes with any change to these messages.
const Version = 4

// Paths inside a task.
const (
	Root    = command.OwnDir
	Init    = command.InitPath
	Token   = Root + "/op"
	Control = Root + "/control"

	SocketName = "init.sock"
	InitName   = "clawrun-init"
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
	UID, GID  int               // Commands run under these IDs, which are the user's.
	GuardProc bool              // Commands run as root, so the kernel's settings in /proc need guarding.
	Tools     []string          // These become names for this program below command.ToolsDir.
	Files     map[string]string // Init writes these files in Root.
}

// Ready answers a Setup. It brings the task's mount and network namespaces.
type Ready struct {
	Error            string
	NoUserNamespaces bool
	Errno            int // This is the cause of Error, if a system call failed. CBOR cannot encode a syscall.Errno.
}

// Err returns the failure that init reported, which wraps its errno.
func (r Ready) Err() error { return initError{r} }

type initError struct{ ready Ready }

func (e initError) Error() string { return e.ready.Error }
func (e initError) Unwrap() error { return syscall.Errno(e.ready.Errno) }

// MountSource names a command's own mounts, which mark the processes that are its.
func MountSource(id string) string { return "clawrun-" + id }

// Launch starts a command. It brings the view's namespace, a mount for each of
// the places, the cgroup.procs file of each cgroup, and the descriptors of its Passed files.
type Launch struct {
	ID      string
	Command command.Spec
	Places  []Place
	Cgroups int
	Live    bool
	Reads   bool // A live command's opens for reading are trapped too.
	Appends bool // So are its calls that could get round O_APPEND.
	Reader  bool // A staged command starts on a read-only view.
	Alone   bool // No process may outlive the command.
}

// Place is where a mount goes.
type Place struct {
	Path string
	Root bool // The place is a root, whose mount point may have to be made first.
	Own  bool // Only this command mounts the filesystem, so it ends with the command's last process.
}

// Order is a message to init about one command. The first has Launch, unless a Standby comes before it.
type Order struct {
	// Standby brings a view's namespace, in a copy of which a child is to wait. Any order but a Launch ends that child.
	Standby bool           `cbor:",omitempty"`
	Launch  *Launch        `cbor:",omitempty"`
	Signal  syscall.Signal `cbor:",omitempty"` // SIGKILL reaches the command's whole tree, and other signals its process group.
}

// Report is a message from init about one command. The first says whether it
// started, and brings its seccomp listener, its root and its terminal's master. The next Exit is the
// command's, and if that is not the Last, another follows when its whole tree has ended.
type Report struct {
	Error   string        `cbor:",omitempty"`
	Exit    *command.Exit `cbor:",omitempty"`
	Last    bool          `cbor:",omitempty"`
	Stopped bool          `cbor:",omitempty"`
	// Empty marks an early copy of the Exit. The task has no process left, but the command's mounts stay until the next order.
	Empty bool `cbor:",omitempty"`
}
