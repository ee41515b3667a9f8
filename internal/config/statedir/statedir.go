// Package statedir says where clawrun keeps its state.
package statedir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Dir is a state directory, which has one daemon.
type Dir string

// Find returns CLAWRUN_HOME, or else the default.
func Find() (Dir, error) {
	if named := os.Getenv("CLAWRUN_HOME"); named != "" {
		absolute, err := filepath.Abs(named)
		return Dir(absolute), err
	}
	return Default()
}

// Default returns the XDG state directory. The socket lives there too, not in
// XDG_RUNTIME_DIR: agents often start without that variable, and must still find
// the one daemon that owns the history.
func Default() (Dir, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return Dir(filepath.Join(state, "clawrun")), nil
	}
	if user := os.Getenv("HOME"); filepath.IsAbs(user) {
		return Dir(filepath.Join(user, ".local", "state", "clawrun")), nil
	}
	return "", errors.New("there is nowhere to keep history, since HOME is not set; set HOME or CLAWRUN_HOME")
}

// Store returns the directory of the history.
func (d Dir) Store() string { return filepath.Join(string(d), "store") }

// Run returns the directory of all that only a running daemon needs.
func (d Dir) Run() string { return filepath.Join(string(d), "run") }

// Private returns the directory of the workspaces' private layers over home.
func (d Dir) Private() string { return filepath.Join(string(d), "private") }

// Caches returns the directory of the overlay layers that keep package caches between commands.
func (d Dir) Caches() string { return filepath.Join(string(d), "caches") }

// Databases holds the latest image of each granted database.
func (d Dir) Databases() string { return filepath.Join(string(d), "databases") }

// Browser returns the directory of the managed browser.
func (d Dir) Browser() string { return filepath.Join(string(d), "browser") }

// LiveCommands returns the file that remembers which commands to start live.
func (d Dir) LiveCommands() string { return filepath.Join(string(d), "live-commands") }

// Chains returns the directory of this machine's signed records, with one directory for each bucket.
func (d Dir) Chains() string { return filepath.Join(string(d), "team", "chains") }

// Grants returns the file that holds the user's grants.
func (d Dir) Grants() string { return filepath.Join(string(d), "grants.json") }

// Collected returns the file whose modification time marks the last background garbage collection.
func (d Dir) Collected() string { return filepath.Join(d.Run(), "collected") }

func (d Dir) configuration() string {
	dir, err := os.UserConfigDir()
	if err != nil || os.Getenv("CLAWRUN_HOME") != "" {
		return string(d)
	}
	return filepath.Join(dir, "clawrun")
}

// Profiles returns the directory of the user's own profiles.
func (d Dir) Profiles() string { return filepath.Join(d.configuration(), "profiles") }

// Settings returns the file that says how much history to keep.
func (d Dir) Settings() string { return filepath.Join(d.configuration(), "settings.toml") }

// AgentsDir lies beside the settings, and holds the shell and plugins that agents are pointed at.
const AgentsDir = "agents"

// Agents returns the path of AgentsDir.
func (d Dir) Agents() string { return filepath.Join(d.configuration(), AgentsDir) }

// Roots returns the directory of the files that list the agents' projects.
func (d Dir) Roots() string { return filepath.Join(d.Agents(), "roots") }

// Setups returns the directory of the agents' files as they were before their set-up.
func (d Dir) Setups() string { return filepath.Join(string(d), "setup") }

// Reports returns the directory of the reports that are written when a delegation ends.
func (d Dir) Reports() string { return filepath.Join(string(d), "reports") }

// HeldCount returns the file in which a daemon that exits leaves the number of held operations.
func (d Dir) HeldCount() string { return filepath.Join(d.Run(), "held") }

// Sessions returns the directory of what hooks leave for commands.
func (d Dir) Sessions() string { return filepath.Join(d.Run(), "sessions") }

// SudoLock returns the file that a client keeps locked while it runs an operation's line with sudo.
func (d Dir) SudoLock(id string) string { return filepath.Join(d.Run(), "sudo-"+id+".lock") }

// Unread returns the directory of the reasons for rejections, and outcomes of sudo, that no agent has read yet.
func (d Dir) Unread() string { return filepath.Join(d.Run(), "unread") }

// Notices returns the directory of the notices that are on their way to the desktop.
func (d Dir) Notices() string { return filepath.Join(d.Run(), "notices") }

// TmpCopies returns the list of the files in the host's /tmp that are only copies of a task's.
func (d Dir) TmpCopies() string { return filepath.Join(d.Run(), "tmp-copies") }

// Socket returns the daemon's address.
func (d Dir) Socket() string { return filepath.Join(d.Run(), "daemon.sock") }

// Log returns the daemon's log.
func (d Dir) Log() string { return filepath.Join(d.Run(), "daemon.log") }

// OlderLog returns the file that the log became when it was last rotated.
func (d Dir) OlderLog() string { return d.Log() + ".1" }

// Prepare creates the directory, checks that it is this user's to write, and
// returns its path without symlinks.
func (d Dir) Prepare() (Dir, error) {
	for _, dir := range []string{string(d), d.Run(), d.Store()} {
		err := os.MkdirAll(dir, 0o700)
		if err == nil {
			err = unix.Access(dir, unix.W_OK|unix.X_OK)
		}
		if err != nil {
			return "", d.Unwritable(err)
		}
		if info, err := os.Stat(dir); err == nil && dir != string(d) && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			return "", d.Unwritable(errors.New("it holds another user's history"))
		}
	}
	resolved, err := filepath.EvalSymlinks(string(d))
	return Dir(resolved), err
}

// Unwritable explains a failure to write to the directory.
func (d Dir) Unwritable(cause error) error {
	return fmt.Errorf("cannot write to the state directory %s (%w); make it writable, or set CLAWRUN_HOME to a directory of your own", d, cause)
}
