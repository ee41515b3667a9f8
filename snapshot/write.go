package snapshot

import (
	"fmt"

	"clawrun/snapshot/internal/tree"
)

// write appends a record, which survives this process but not yet the machine.
func (s *Store) write(r record) error {
	payload, err := tree.Encoding.Marshal(r)
	if err != nil {
		return err
	}
	if err := s.beforeStep("journal"); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	offset, err := s.journal.Append(payload)
	if err != nil {
		return err
	}
	s.history.put(r, offset)
	if s.history.unindexed >= max(mostUnindexed, len(s.history.rows)/32) {
		if err := s.journal.Sync(); err == nil {
			s.saveIndex()
		} else {
			warn("sync the journal", r.ID, err)
		}
	}
	return nil
}

func (s *Store) writeDurably(r record) error {
	if err := s.write(r); err != nil {
		return err
	}
	if err := s.beforeStep("journal sync"); err != nil {
		return err
	}
	return s.journal.Sync()
}

func (s *Store) checkNewID(id string) error {
	if parseID(id) == 0 {
		return fmt.Errorf("the operation ID %q is not 12 hex digits", id)
	}
	if _, taken := s.record(id); taken {
		return fmt.Errorf("the operation ID %s is taken; run the command again", id)
	}
	return nil
}
