package operation

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/hostuse"
	"clawrun/snapshot"
)

// hostUseError is the conflict of a change that would take something from under the host.
type hostUseError struct{ *snapshot.ConflictError }

func (e hostUseError) Unwrap() error { return e.ConflictError }

// hostCheck finds what on the host depends on paths in some roots. It is safe for concurrent use.
type hostCheck struct {
	service *Service
	roots   []string
	begun   time.Time
	owners  sync.Map // the result of dirOwner, by directory
}

func (s *Service) newHostCheck(roots []string) *hostCheck {
	return &hostCheck{service: s, roots: roots, begun: time.Now()}
}

// use says what on the host depends on a path itself, or "".
func (h *hostCheck) use(absolute string) string {
	use := hostuse.Find(absolute, h.roots)
	if use.Record != "" && h.service.wroteInside(absolute, use.Record) {
		return ""
	}
	return use.Reason
}

// owner says which server on the host has a path in its data directory, or "".
func (h *hostCheck) owner(absolute string) string {
	if hostuse.IsSetting(absolute) {
		return ""
	}
	return h.dirOwner(path.Dir(absolute))
}

func (h *hostCheck) dirOwner(dir string) (reason string) {
	if known, is := h.owners.Load(dir); is || !safefs.WithinAny(dir, h.roots) {
		reason, _ = known.(string)
		return reason
	}
	for _, name := range hostuse.DirectoryLocks {
		reason = cmp.Or(reason, h.use(path.Join(dir, name)))
	}
	if reason == "" && dir != "/" {
		reason = h.dirOwner(path.Dir(dir))
	}
	h.owners.Store(dir, reason)
	return reason
}

// changes returns a hostUseError if applying them would take something from under the host.
func (h *hostCheck) changes(workspace string, changes snapshot.ChangeSet) error {
	op := snapshot.Operation{Workspace: workspace}
	var conflicts []snapshot.Conflict
	for effect := range changes.Effects() {
		name, gone := effect.Path, effect.Kind == snapshot.Deleted
		if effect.Kind == snapshot.Renamed {
			name, gone = effect.From, true
		} else if !gone && effect.Kind != snapshot.Modified {
			continue
		}
		reason := h.owner(op.Absolute(name))
		if reason == "" && (gone || !hostuse.IsWorktreeFile(name)) && hostuse.MayBeUsed(name, effect.Before.Mode()&syscall.S_IFMT) {
			reason = h.use(op.Absolute(name))
		}
		if reason != "" {
			conflicts = append(conflicts, snapshot.Conflict{Path: name, Reason: reason})
		}
	}
	if len(conflicts) == 0 {
		return nil
	}
	return hostUseError{&snapshot.ConflictError{Conflicts: conflicts}}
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

func (c *execution) hostCheck() *hostCheck {
	const fresh = time.Second
	check := c.host.check.Load()
	if check == nil || time.Since(check.begun) > fresh {
		check = c.service.newHostCheck(c.plan.Sandbox.Files.Roots)
		c.host.check.Store(check)
	}
	return check
}

func (c *execution) refuseFor(absolute, reason string) error {
	if reason == "" {
		return nil
	}
	c.tellOnce(fmt.Sprintf("refused to change %s, which %s", display.Word(absolute), reason))
	return syscall.EPERM
}

// spareOnRemoval refuses a live call that would take away what the host depends on.
func (c *execution) spareOnRemoval(absolute string) error {
	check := c.hostCheck()
	if err := c.refuseFor(absolute, cmp.Or(check.owner(absolute), check.use(absolute))); err != nil {
		return err
	}
	c.host.pidFiles.Delete(absolute)
	return nil
}

// spareOnWrite is spareOnRemoval for a call that makes a file, or opens it for writing.
// A lock file is opened so just to be locked, and a live command does see locks.
func (c *execution) spareOnWrite(absolute string, replaces bool) error {
	check := c.hostCheck()
	if reason := check.owner(absolute); reason != "" && safefs.FileType(absolute) != 0 {
		return c.refuseFor(absolute, reason)
	} else if !hostuse.NamesProcess(absolute) {
		return nil
	}
	reason := check.use(absolute)
	if reason == "" {
		c.host.pidFiles.Store(absolute, true)
	} else if replaces {
		return c.refuseFor(absolute, reason)
	}
	return nil
}

// spareOnMove is for both ends of a rename.
func (c *execution) spareOnMove(source, absolute string) error {
	if err := c.spareOnRemoval(source); err != nil {
		return err
	}
	switch {
	case safefs.FileType(source) == syscall.S_IFDIR:
		return c.refuseFor(source, c.hostCheck().dirOwner(source))
	case safefs.FileType(absolute) == syscall.S_IFSOCK:
		return c.spareOnRemoval(absolute)
	default:
		return c.spareOnWrite(absolute, true)
	}
}
