// Package unread keeps the user's reasons for rejecting operations, and the outcomes of lines with sudo, until an agent has read them.
// They are files, since the daemon may have left by the time the agent goes on.
package unread

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"clawrun/internal/base/safefs"
	"clawrun/internal/config/session"
)

// Dir has a directory for each workspace, and in that a file for each operation.
type Dir string

func (d Dir) of(workspace string) string { return filepath.Join(string(d), session.Key(workspace)) }

// Leave keeps the reason for rejecting an operation, for the next reader in its workspace.
func (d Dir) Leave(workspace, id, reason string) error {
	return d.LeaveLine(workspace, id, fmt.Sprintf("the user rejected %s, and said: %s", id, reason))
}

// LeaveLine is like Leave, for a whole line about the operation.
func (d Dir) LeaveLine(workspace, id, line string) error {
	if err := os.MkdirAll(d.of(workspace), 0o700); err != nil {
		return err
	}
	// The file is written beside the directory, so that no reader finds half of it.
	draft := filepath.Join(string(d), id)
	if err := safefs.WriteDurably(draft, []byte(line)); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(d.of(workspace), id)); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return nil
}

// Forget drops a reason that the agent has got in another way.
func (d Dir) Forget(workspace, id string) { _ = os.Remove(filepath.Join(d.of(workspace), id)) }

// Take returns a line for each reason that waits in a workspace. Of several readers at once, one gets each line.
func (d Dir) Take(workspace string) (lines []string) {
	const most = 10 // The rest wait for the next reader.
	dir := d.of(workspace)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries[:min(most, len(entries))] {
		name := filepath.Join(dir, entry.Name())
		if line, err := os.ReadFile(name); err == nil && os.Remove(name) == nil {
			lines = append(lines, string(line))
		}
	}
	return lines
}
