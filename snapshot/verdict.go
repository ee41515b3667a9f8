package snapshot

import (
	"encoding/hex"

	"clawrun/snapshot/internal/tree"
)

// Verdict is what a judge made of an operation. The store keeps it, and does not read it.
type Verdict struct {
	Decision string `cbor:"1,keyasint"`
	Risk     string `cbor:"2,keyasint"`
	Reason   string `cbor:"3,keyasint"`
	AskedBy  string `cbor:"4,keyasint,omitempty"`
	Because  string `cbor:"5,keyasint,omitempty"`
	// Override is nil unless the user overrode the verdict.
	Override *Override `cbor:"60,keyasint,omitempty"`
}

// Override is what is kept for the review of an override.
type Override struct {
	Score    int       `cbor:"1,keyasint"`
	Messages []Message `cbor:"2,keyasint,omitempty"` // These came last in the conversation.
}

// Message is one message of a conversation with an agent.
type Message struct {
	From string `cbor:"1,keyasint"`
	Text string `cbor:"2,keyasint"`
}

// Judged gives the collected operation its verdict.
func (st *Stage) Judged(verdict Verdict) { st.record.Verdict = verdict }

// Amend journals another verdict for the operation with this full ID, which has ended.
func (s *Store) Amend(id string, verdict Verdict) (Operation, error) {
	s.amending.Lock() // A job's exit status may be added to the same record meanwhile.
	defer s.amending.Unlock()
	r, found := s.record(id)
	if !found || r.State == StateRunning {
		return Operation{}, ErrUnknownID
	}
	r.Verdict = verdict
	return r.operation(), s.writeDurably(r)
}

// Chain visits the journal's records, oldest first, each with its hash and that of the one before, in hex.
// An operation has a record for each state that it has been in. The record of a collection has no ID.
func (s *Store) Chain(visit func(op Operation, hash, previous string) error) error {
	frames, err := s.history.Frames()
	if err != nil {
		return err
	}
	return frames.Each(func(payload, hash, previous []byte) error {
		var r record
		if err := tree.Decoding.Unmarshal(payload, &r); err != nil {
			return err
		}
		return visit(r.operation(), hex.EncodeToString(hash), hex.EncodeToString(previous))
	})
}
