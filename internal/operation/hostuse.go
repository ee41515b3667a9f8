package operation

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"clawrun/internal/display"
	"clawrun/internal/hostuse"
	"clawrun/internal/safefs"
	"clawrun/snapshot"
)

// hostUse says what on the host depends on a path, or "".
func (c *execution) hostUse(absolute string) string {
	use := hostuse.Find(absolute, c.plan.Sandbox.Files.Roots)
	if use.Record != "" && c.service.wroteInside(absolute, use.Record) {
		return ""
	}
	return use.Reason
}

// wroteInside reports whether a command wrote a file's content, so that the PID there is a task's.
func (s *Service) wroteInside(absolute, record string) bool {
	for _, c := range s.executions() {
		if _, made := c.host.pidFiles.Load(absolute); made {
			return true
		}
	}
	info, err := os.Lstat(absolute)
	if err != nil {
		return false
	}
	for op := range s.Store.Notable() {
		if op.State != snapshot.StateCommitted || op.Ended.Before(info.ModTime()) || op.Started.Add(-longestLive).After(info.ModTime()) || !op.MayTouch(absolute) {
			continue
		}
		changes, _ := s.Store.Changes(op.ID) // without them, the file counts as the host's
		for effect := range changes.Effects() {
			if op.Absolute(effect.Path) == absolute && holdsRecord(effect.After, record) {
				return true
			}
		}
	}
	return false
}

func holdsRecord(version snapshot.Version, record string) bool {
	switch version.Mode() & syscall.S_IFMT {
	case syscall.S_IFLNK:
		return version.Target() == record
	case syscall.S_IFREG:
		var content strings.Builder
		return version.Size() == int64(len(record)) && version.Copy(&content) == nil && content.String() == record
	default:
		return false
	}
}

// hostConflicts returns the staged changes that would take something from under the host.
func (c *execution) hostConflicts(changes snapshot.ChangeSet) (conflicts []snapshot.Conflict) {
	op := snapshot.Operation{Workspace: c.request.Workspace}
	for effect := range changes.Effects() {
		name, gone := effect.Path, effect.Kind == snapshot.Deleted
		if effect.Kind == snapshot.Renamed {
			name, gone = effect.From, true
		}
		if !gone && (effect.Kind != snapshot.Modified || hostuse.IsWorktreeFile(name)) || !hostuse.MayBeUsed(name, effect.Before.Mode()&syscall.S_IFMT) {
			continue
		}
		if reason := c.hostUse(op.Absolute(name)); reason != "" {
			conflicts = append(conflicts, snapshot.Conflict{Path: name, Reason: reason})
		}
	}
	return conflicts
}

// spareOnRemoval refuses a live call that would take away what the host depends on.
func (c *execution) spareOnRemoval(absolute string) error {
	if reason := c.hostUse(absolute); reason != "" {
		c.tellOnce(fmt.Sprintf("refused to change %s, which %s", display.Word(absolute), reason))
		return syscall.EPERM
	}
	c.host.pidFiles.Delete(absolute)
	return nil
}

// spareOnWrite is spareOnRemoval for a call that makes a file, or opens it for writing.
// A lock file is opened so just to be locked, and a live command does see locks.
func (c *execution) spareOnWrite(absolute string, replaces bool) error {
	if !hostuse.NamesProcess(absolute) {
		return nil
	}
	if c.hostUse(absolute) == "" {
		c.host.pidFiles.Store(absolute, true)
		return nil
	}
	if replaces {
		return c.spareOnRemoval(absolute)
	}
	return nil
}

// spareOnMove is for both ends of a rename.
func (c *execution) spareOnMove(source, absolute string) error {
	if err := c.spareOnRemoval(source); err != nil {
		return err
	}
	if safefs.FileType(absolute) == syscall.S_IFSOCK {
		return c.spareOnRemoval(absolute)
	}
	return c.spareOnWrite(absolute, true)
}
