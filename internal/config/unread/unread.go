// Package unread keeps the user's reasons for rejecting operations, and the outcomes of lines with sudo, until an agent has read them.
// They are files, since the daemon may have left by the time the agent goes on.
package unread

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/internal/config/session"
)

// Dir has a directory for each workspace, and in that a file for each operation.
type Dir string

func (d Dir) of(workspace string) string { return filepath.Join(string(d), session.Key(workspace)) }

// About names the operation that a line is about. Its Run is empty if no agent is known to have begun it.
type About struct{ Workspace, Run, ID string }

func (d Dir) file(op About) string {
	if op.Run == "" {
		return filepath.Join(d.of(op.Workspace), op.ID)
	}
	return filepath.Join(d.of(op.Workspace), op.ID+"."+session.Key(op.Run))
}

// Leave keeps the reason for rejecting an operation, for the next reader in its conversation.
func (d Dir) Leave(op About, reason string) error {
	return d.LeaveLine(op, fmt.Sprintf("the user rejected %s, and said: %s", op.ID, reason))
}

// LeaveLine is like Leave, for a whole line about the operation.
func (d Dir) LeaveLine(op About, line string) error {
	if err := os.MkdirAll(d.of(op.Workspace), 0o700); err != nil {
		return err
	}
	// The file is written beside the directory, so that no reader finds half of it.
	draft := filepath.Join(string(d), op.ID)
	if err := safefs.WriteDurably(draft, []byte(line)); err != nil {
		return err
	}
	if err := os.Rename(draft, d.file(op)); err != nil {
		return errors.Join(err, os.Remove(draft))
	}
	return nil
}

// Forget drops a reason that the agent has got in another way.
func (d Dir) Forget(op About) { _ = os.Remove(d.file(op)) }

// Take returns the lines that wait in a workspace for the conversation of a run, or for anyone. Of several readers at once, one gets each line.
func (d Dir) Take(workspace, run string, sessions session.Dir) (lines []string) {
	const (
		most = 10             // The rest wait for the next reader.
		kept = 24 * time.Hour // A conversation that has ended never comes for its lines.
	)
	dir := d.of(workspace)
	entries, _ := os.ReadDir(dir)
	var own []string
	if len(entries) > 0 && run != "" {
		for _, each := range append(sessions.Before(run), run) {
			own = append(own, session.Key(each))
		}
	}
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		if _, owner, owned := strings.Cut(entry.Name(), "."); owned && !slices.Contains(own, owner) {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > kept {
				_ = os.Remove(name) // The record still has it.
			}
		} else if line, err := os.ReadFile(name); err == nil && len(lines) < most && os.Remove(name) == nil {
			lines = append(lines, string(line))
		}
	}
	return lines
}
