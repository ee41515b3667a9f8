package snapshot

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"clawrun/snapshot/internal/tree"
)

// ProofRule is what an operation's profile asked of an approval when it began. The store keeps it, and does not read it.
type ProofRule struct {
	PasswordFrom  string `cbor:"1,keyasint,omitempty"`
	SignatureFrom string `cbor:"2,keyasint,omitempty"`
	Signers       string `cbor:"3,keyasint,omitempty"`
}

// Proof shows that an approval was the user's.
type Proof struct {
	Level string `cbor:"1,keyasint"`
	Hash  string `cbor:"2,keyasint"`
	// The hash covers these three, besides what the operation's record has.
	Changes string        `cbor:"3,keyasint"`
	Always  time.Duration `cbor:"4,keyasint,omitempty"`
	Merge   bool          `cbor:"5,keyasint,omitempty"`

	Checker   string   `cbor:"6,keyasint,omitempty"`
	Signature string   `cbor:"7,keyasint,omitempty"`
	Signer    string   `cbor:"8,keyasint,omitempty"`
	Key       string   `cbor:"9,keyasint,omitempty"`
	Signers   []string `cbor:"10,keyasint,omitempty"` // The key was in each of these files.
	// Statement is the answer that was signed on another machine. Hash is then the hash of that.
	Statement string `cbor:"11,keyasint,omitempty"`
}

var errOtherChanges = errors.New("its changes are no longer those that the proof was given for")

// digest stands for the record's exact changes, since blobs are named by their hashes and a manifest names the blobs of its files.
func (r *record) digest() string {
	sum := sha256.New()
	for _, p := range r.parts() {
		fmt.Fprintf(sum, "%q %d\n", p.Root, p.Manifest.Size)
		for _, chunk := range p.Manifest.Chunks {
			fmt.Fprintf(sum, "%d %x\n", chunk.Offset, chunk.ID[:])
		}
	}
	for _, stored := range r.Databases {
		fmt.Fprintf(sum, "%q %x\n", stored.URL, stored.Pairs.Blobs)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Digest returns a hash of the changes of the operation with this full ID.
func (s *Store) Digest(id string) string {
	r, _ := s.record(id)
	return r.digest()
}

// HeldDigests returns, by ID, the digest that each operation last had while it was held. A collection drops such records.
func (s *Store) HeldDigests() (map[string]string, error) {
	frames, err := s.history.Frames()
	if err != nil {
		return nil, err
	}
	digests := map[string]string{}
	err = frames.Each(func(payload, _, _ []byte) error {
		var r record
		err := tree.Decoding.Unmarshal(payload, &r)
		if r.State == StateHeld {
			digests[r.ID] = r.digest()
		}
		return err
	})
	return digests, err
}

// NoteApproved journals something that changes no file, with the answer that allowed it.
func (s *Store) NoteApproved(op Operation, answer Answer) error {
	if err := s.checkNewID(op.ID); err != nil {
		return err
	}
	r := newRecord(op)
	r = r.in(StateCommitted, "")
	r.Answer, r.ExitCode = &answer, new(0)
	return s.writeDurably(r)
}
