package grants

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
)

// Opened returns the directories that approvals have made writable for a workspace. Unlike a path that the user allowed, they show nothing hidden.
func (s *Store) Opened(workspace string) (dirs []string) {
	for _, grant := range s.All() {
		if grant.Workspace == workspace && grant.OpenedBy != "" {
			dirs = append(dirs, grant.Value)
		}
	}
	return dirs
}

// IsReplaced reports whether the directory that an approval opened is no longer there. One that someone
// has made at its path since, or a symlink, is not what was approved.
func IsReplaced(grant api.Grant) bool {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, grant.Value, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_BTIME, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return true
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)).After(grant.Since) || safefs.Resolve(grant.Value, safefs.FileType).Path != grant.Value
}

// Standing is what has become of a grant that an approval made.
type Standing uint8

// A grant is Active while it counts, Closed while a rollback could bring it back, and else Gone. Unchanged leaves it as it is.
const (
	Unchanged Standing = iota
	Active
	Closed
	Gone
)

// Review asks for the standing of each grant that an approval made, and returns those that it thereby opened or closed.
func (s *Store) Review(standing func(api.Grant) Standing) (changed []api.Grant, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var kept []api.Grant
	all := s.current()
	for _, grant := range all {
		if grant.OpenedBy != "" {
			now := standing(grant)
			if now == Active && IsReplaced(grant) {
				grant.Since = time.Now() // A rollback has made the directory anew.
			}
			if closed := now != Active; now != Unchanged && closed != grant.Closed {
				grant.Closed = closed
				changed = append(changed, grant)
			}
			if now == Gone {
				continue
			}
		}
		kept = append(kept, grant)
	}
	if slices.Equal(kept, all) {
		return nil, nil
	}
	return changed, s.save(kept)
}
