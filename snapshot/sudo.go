package snapshot

import (
	"errors"
	"time"
)

// Sudo is a command line that needs root, which the user runs outside the sandbox if they approve it.
type Sudo struct {
	Line string `cbor:"1,keyasint"`
	// Dir is where it runs, free of symlinks.
	Dir      string      `cbor:"2,keyasint"`
	Writable []string    `cbor:"3,keyasint,omitempty"` // The command could have changed the real files in these directories.
	Inputs   []SudoInput `cbor:"4,keyasint,omitempty"`
	Output   string      `cbor:"5,keyasint,omitempty"`
}

// SudoInput is a path or a pattern that the line may use, with a digest of what was there when it was held.
type SudoInput struct {
	Name   string `cbor:"1,keyasint"`
	Digest string `cbor:"2,keyasint"`
}

// EndSudo journals the outcome of the approved line with this full ID, once.
func (s *Store) EndSudo(id string, exitCode int, output, reason string) (Operation, error) {
	s.amending.Lock()
	defer s.amending.Unlock()
	r, _ := s.record(id)
	if r.Sudo == nil || r.State != StateCommitted || r.ExitCode != nil {
		return Operation{}, errors.New("it is not a line with sudo that has been approved and has yet to end")
	}
	r.Sudo = new(*r.Sudo)
	r.Sudo.Output, r.ExitCode, r.Reason, r.Duration = output, &exitCode, reason, time.Since(time.Unix(0, r.Ended))
	return r.operation(), s.writeDurably(r)
}
