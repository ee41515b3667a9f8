package snapshot

import (
	"slices"
	"time"
)

// expiry is the first record of a journal that has been collected.
type expiry struct {
	// Until is when the newest change that has expired landed, in Unix nanoseconds.
	Until int64 `cbor:"1,keyasint,omitempty"`
	// Incomplete lists the runs and jobs of which only some changes are left.
	Incomplete []string `cbor:"2,keyasint,omitempty"`
	// Previous is the last hash of the journal that this one replaced.
	Previous [32]byte `cbor:"3,keyasint"`
}

func (s *Store) expiry() expiry {
	if first, found := s.history.First(); found && first.Expiry != nil {
		return *first.Expiry
	}
	return expiry{}
}

// WholeSince reports whether every change that landed after a time is still kept.
func (s *Store) WholeSince(t time.Time) bool { return s.expiry().Until <= t.UnixNano() }

// Whole reports whether none of the changes of a run, or of a job, has expired.
func (s *Store) Whole(runOrJob string) bool { return !slices.Contains(s.expiry().Incomplete, runOrJob) }
