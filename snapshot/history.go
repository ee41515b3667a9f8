package snapshot

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"clawrun/snapshot/internal/tree"
)

// Errors of Find.
var (
	ErrUnknownID   = errors.New("no operation has the ID")
	ErrAmbiguousID = errors.New("several operations match")
)

// history is the journal's content, in memory.
type history struct {
	order     []string // IDs, oldest first
	records   map[string]*record
	rollbacks map[string][]string // the committed rollbacks of each operation
	intents   []string            // the operations whose record is Applying
}

func (h *history) replay(payload []byte) error {
	var r record
	if err := tree.Decoding.Unmarshal(payload, &r); err != nil {
		return err
	}
	h.put(r)
	return nil
}

func (h *history) put(r record) {
	if h.records == nil {
		h.records, h.rollbacks = map[string]*record{}, map[string][]string{}
	}
	if earlier := h.records[r.ID]; earlier == nil {
		h.order = append(h.order, r.ID)
	} else if earlier.State != StateCommitted && r.landed() {
		h.moveBehindLanded(r.ID)
	}
	h.records[r.ID] = &r
	h.intents = slices.DeleteFunc(h.intents, func(id string) bool { return id == r.ID })
	if r.Applying {
		h.intents = append(h.intents, r.ID)
	}
	if r.State == StateCommitted {
		for _, id := range r.Reverts {
			h.rollbacks[id] = append(h.rollbacks[id], r.ID)
		}
	}
}

// moveBehindLanded keeps operations in the order in which they reached the disk,
// which is the order to roll them back in.
func (h *history) moveBehindLanded(id string) {
	overtaken := false
	for i, other := range slices.Backward(h.order) {
		if other == id && overtaken {
			h.order = append(slices.Delete(h.order, i, i+1), id)
		}
		if other == id {
			return
		}
		overtaken = overtaken || h.records[other].landed()
	}
}

// revertedBy looks at the last rollback alone: an operation cannot be rolled
// back again while an earlier rollback of it stands.
func (h *history) revertedBy(id string) string {
	rollbacks := h.rollbacks[id]
	if len(rollbacks) == 0 || h.revertedBy(rollbacks[len(rollbacks)-1]) != "" {
		return ""
	}
	return rollbacks[len(rollbacks)-1]
}

func (h *history) operation(id string) Operation {
	op := h.records[id].operation()
	op.RevertedBy = h.revertedBy(id)
	return op
}

// write appends a record, which survives this process but not yet the machine.
func (s *Store) write(r record) error {
	payload, err := tree.Encoding.Marshal(r)
	if err != nil {
		return err
	}
	if err := s.checkpoint("journal"); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.journal.Append(payload); err != nil {
		return err
	}
	s.history.put(r)
	return nil
}

func (s *Store) writeDurably(r record) error {
	if err := s.write(r); err != nil {
		return err
	}
	if err := s.checkpoint("journal sync"); err != nil {
		return err
	}
	return s.journal.Sync()
}

func (s *Store) record(id string) (record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.history.records[id]; r != nil {
		return *r, true
	}
	return record{}, false
}

func (s *Store) checkNewID(id string) error {
	if len(id) != 12 || strings.Trim(id, "0123456789abcdef") != "" {
		return fmt.Errorf("the operation ID %q is not 12 hex digits", id)
	}
	if _, taken := s.record(id); taken {
		return fmt.Errorf("the operation ID %s is taken; run the command again", id)
	}
	return nil
}

// Operations yields the history, newest first.
func (s *Store) Operations() iter.Seq[Operation] {
	return func(yield func(Operation) bool) {
		s.mu.Lock()
		order := slices.Clone(s.history.order)
		s.mu.Unlock()
		for _, id := range slices.Backward(order) {
			s.mu.Lock()
			op := s.history.operation(id)
			s.mu.Unlock()
			if !yield(op) {
				return
			}
		}
	}
}

// Find returns the one operation whose ID starts with prefix.
func (s *Store) Find(prefix string) (Operation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.history.records[prefix] != nil {
		return s.history.operation(prefix), nil
	}
	var matches []string
	for _, id := range s.history.order {
		if prefix != "" && strings.HasPrefix(id, strings.ToLower(prefix)) {
			matches = append(matches, id)
		}
	}
	switch len(matches) {
	case 0:
		return Operation{}, fmt.Errorf("%w %q", ErrUnknownID, prefix)
	case 1:
		return s.history.operation(matches[0]), nil
	default:
		return Operation{}, fmt.Errorf("%w %q (%s and %s among them)", ErrAmbiguousID, prefix, matches[0], matches[1])
	}
}

// Changes returns what the operation with this full ID changed, or would have.
func (s *Store) Changes(id string) (ChangeSet, error) {
	r, found := s.record(id)
	if !found {
		return ChangeSet{}, fmt.Errorf("%w %q", ErrUnknownID, id)
	}
	set := ChangeSet{workspace: r.Workspace, blobs: s.blobs}
	for _, stored := range append([]storedPart{{Root: r.Workspace, Manifest: r.Manifest}}, r.Others...) {
		if stored.Manifest.Size == 0 {
			continue
		}
		if _, err := s.blobs.Refresh(); err != nil {
			return ChangeSet{}, err
		}
		changes, err := tree.LoadManifest(s.blobs, stored.Manifest)
		if err != nil {
			return ChangeSet{}, err
		}
		set.parts = append(set.parts, part{stored.Root, stored.Transient, changes})
	}
	return set, nil
}
