package operation

import (
	"cmp"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"clawrun/internal/base/memo"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/hostuse"
	"clawrun/snapshot"
)

// hostUseError is the conflict of a change that would remove something that a program on the host is using.
type hostUseError struct{ *snapshot.ConflictError }

func (e hostUseError) Unwrap() error { return e.ConflictError }

// hostCheck finds what on the host depends on paths in some roots. It is safe for concurrent use.
type hostCheck struct {
	service *Service
	roots   []string
	begun   time.Time
	owners  sync.Map // owners caches dirOwner, by directory.
	stored  atomic.Int64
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
	if h.stored.Add(1)%memo.Most == 0 {
		h.owners.Clear()
	}
	h.owners.Store(dir, reason)
	return reason
}

// CheckHostUse returns a conflict if applying changes to these roots would take something from under a program on the host.
func (s *Service) CheckHostUse(roots []string, workspace string, changes snapshot.ChangeSet) error {
	h := s.newHostCheck(roots)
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
		if l, is := c.mode.(*live); is {
			if _, made := l.pidFiles.Load(absolute); made {
				return true
			}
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
		changes, _ := s.Store.Changes(op.ID) // If the changes cannot be read, the file counts as the host's.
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
