package snapshot

import (
	"fmt"

	"clawrun/snapshot/internal/history"
)

// write appends a record, which survives this process but not yet the machine.
func (s *Store) write(r record) error {
	if err := s.beforeStep("journal"); err != nil {
		return err
	}
	err := s.history.Append(r)
	if r.State != StateRunning {
		s.announceChange()
	}
	return err
}

func (s *Store) writeDurably(r record) error {
	if err := s.write(r); err != nil {
		return err
	}
	if err := s.beforeStep("journal sync"); err != nil {
		return err
	}
	return s.history.Sync()
}

func (s *Store) checkNewID(id string) error {
	if history.ParseID(id) == 0 {
		return fmt.Errorf("the operation ID %q is not 12 hex digits", id)
	}
	if _, taken := s.record(id); taken {
		return fmt.Errorf("the operation ID %s is taken; run the command again", id)
	}
	return nil
}
