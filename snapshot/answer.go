package snapshot

// Answer is the user's decision on a held operation. It is journaled in the same record as its effect.
type Answer struct {
	Approved bool   `cbor:"1,keyasint"`
	Route    string `cbor:"2,keyasint,omitempty"` // The answer came this way.
	Reason   string `cbor:"3,keyasint,omitempty"`
	Risk     string `cbor:"52,keyasint,omitempty"` // This risk decided which proof an approval needed.
	Proof    *Proof `cbor:"53,keyasint,omitempty"`
}

// Answered ends the wait of the operation with this full ID, without applying anything. An approval
// is for one that was held before it ran, and reason says what follows from it.
func (s *Store) Answered(id string, answer Answer, reason string) (Operation, error) {
	if answer.Approved {
		return s.permit(id, reason, &answer)
	}
	return s.discardAnswered(id, reason, &answer)
}

// Changed returns a channel that is closed once any operation has ended, or has reached another state.
func (s *Store) Changed() <-chan struct{} {
	fresh := make(chan struct{})
	for !s.changed.CompareAndSwap(nil, &fresh) {
		if shared := s.changed.Load(); shared != nil {
			return *shared
		}
	}
	return fresh
}

func (s *Store) announceChange() {
	if waiting := s.changed.Swap(nil); waiting != nil {
		close(*waiting)
	}
}
