package snapshot

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/apply"
)

const (
	asideTime = 10 * time.Second
	// The list of the changes stays in memory meanwhile.
	mostAside = 100_000
)

// aside is the last large removal, as it was renamed out of its root. For a moment,
// a rollback can rename it back instead of building it from the blobs.
type aside struct {
	*apply.Aside
	root    string
	scratch scratch
	expiry  *time.Timer
}

type asideKeeper struct {
	mu   sync.Mutex
	kept *aside
}

// clearScratch ends a scratch directory in the store, which was for one part. Only a stage knows
// which of the files that it has replaced are open, so only what it has committed can be kept.
func (s *Store) clearScratch(used scratch, p part, committed bool) {
	var kept *apply.Aside
	if committed && len(p.changes) > fewChanges && len(p.changes) <= mostAside && s.hasRoomFor(p) {
		kept = apply.SetAside(used.dir, p.changes)
	}
	if kept == nil || isWorkedIn(filepath.Join(s.layersDir(), used.name)) {
		used.dir.Close()
		s.removeLayer(used.name, p)
		return
	}
	s.aside.mu.Lock()
	defer s.aside.mu.Unlock()
	s.removeAsideLater(s.aside.kept)
	next := &aside{Aside: kept, root: p.root, scratch: used}
	s.aside.kept, next.expiry = next, time.AfterFunc(asideTime, func() {
		s.aside.mu.Lock()
		defer s.aside.mu.Unlock()
		if s.aside.kept == next {
			s.aside.kept = nil
			s.removeAsideLater(next)
		}
	})
}

// hasRoomFor reports whether nobody will miss the space of what a part replaces.
func (s *Store) hasRoomFor(p part) bool {
	var volume unix.Statfs_t
	const share = 20
	return unix.Fstatfs(s.layers.FD(), &volume) == nil &&
		uint64(sizeOf([]part{p}, oldSide)/volume.Bsize)+uint64(len(p.changes)) < volume.Bavail/share &&
		(volume.Files == 0 || uint64(len(p.changes)) < volume.Ffree/share)
}

// isWorkedIn reports whether a process's directory is in dir. Only root's daemon can
// tell, and only root's processes could write there.
func isWorkedIn(dir string) bool {
	links, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range links {
		if cwd, err := os.Readlink(process + "/cwd"); err == nil && safefs.Within(cwd, dir) {
			return true
		}
	}
	return false
}

// takeAside returns the one of a root, or with "" of any, or nil. The caller removes it.
func (s *Store) takeAside(root string) *aside {
	s.aside.mu.Lock()
	defer s.aside.mu.Unlock()
	kept := s.aside.kept
	if kept == nil || root != "" && kept.root != root {
		return nil
	}
	s.aside.kept = nil
	return kept
}

func (s *Store) removeAside(a *aside) {
	if a != nil {
		a.expiry.Stop()
		a.scratch.dir.Close()
		s.removeOrWarn(a.scratch.name)
	}
}

func (s *Store) removeAsideLater(a *aside) {
	if a != nil {
		s.cleaning.Go(func() { s.removeAside(a) })
	}
}
