package overlay

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// takeLocks gets the real locks that the command took on its overlay, and keeps them until
// its changes have landed. It returns those that someone else has, or had when the command asked.
func (l *Layer) takeLocks(lower *safefs.Cursor) (conflicts []tree.Conflict) {
	for _, name := range slices.Sorted(maps.Keys(l.Locks)) {
		if l.Contended[name] || !l.takeLock(lower, name) {
			conflicts = append(conflicts, tree.Conflict{Path: name, Reason: tree.ReasonLocked})
		}
	}
	return conflicts
}

func (l *Layer) takeLock(lower *safefs.Cursor, name string) bool {
	const mostKept = 256
	entry, _ := l.Owners.DescribePath(lower, name)
	if !entry.IsFile() && !entry.IsDir() {
		return true
	}
	file, err := lower.Open(name, entry.Type())
	if err != nil {
		return true // Nobody else can lock a file that cannot be opened.
	}
	kind := unix.LOCK_SH
	if l.Locks[name] {
		kind = unix.LOCK_EX
	}
	if len(l.locked) < mostKept {
		l.locked = append(l.locked, file)
	} else {
		defer file.Close()
	}
	return unix.Flock(file.FD(), kind|unix.LOCK_NB) != unix.EWOULDBLOCK //nolint:errorlint // Flock returns a bare errno.
}

// ReleaseLocks releases the locks that Collect took.
func (l *Layer) ReleaseLocks() {
	for _, file := range l.locked {
		_ = unix.Flock(file.FD(), unix.LOCK_UN) // Closing is not enough, since a child that is being started may share the descriptor.
		file.Close()
	}
	l.locked = nil
}

// isLockInUse reports whether the command opened a file for writing and left its content, as one does
// for a record lock, while another program has the real file locked.
func (l *Layer) isLockInUse(c candidate, changed bool, lower *safefs.Cursor) bool {
	if !c.Before.IsFile() || !c.After.IsFile() || c.origin != "" || changed && (c.Before.Content.Size > 0 || c.After.Content.Size > 0) {
		return false
	}
	file, err := lower.Open(c.Path, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.HasRecordLock()
}
