package private

import (
	"errors"
	"time"

	"clawrun/internal/base/layerdir"
	"clawrun/internal/format/shadow"
)

// Refresh drops what the host has changed since, and the copies of files that are now withheld. Call it before Shown.
func (l *Layer) Refresh(withheld shadow.Withheld) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.withheld = withheld
	if !l.exists {
		return nil
	}
	now := time.Now()
	if now.Sub(l.used) > time.Second {
		l.used = now
		layerdir.Touch(l.dir)
	}
	return l.dropStale(withheld, now)
}

func (l *Layer) dropStale(withheld shadow.Withheld, since time.Time) error {
	if l.copies == nil {
		l.copies, l.removals = shadow.Track(l.files(), l.owner.Home), shadow.Track(l.removedDir(), l.owner.Home)
	}
	copies, copiesErr := l.copies.Sync(withheld, since)
	removals, removalsErr := l.removals.Sync(withheld, since)
	if removals {
		l.removed = l.readRemoved()
	}
	if copies || removals {
		l.version++
	}
	return errors.Join(copiesErr, removalsErr)
}
