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
	ErrExpired     = errors.New("has expired")
)

func (s *Store) record(id string) (record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history.record(parseID(id))
}

func (s *Store) operation(id number) (Operation, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, found := s.history.record(id)
	op := r.operation()
	if found {
		op.RevertedBy = s.history.row(id).revertedBy.String()
	}
	return op, found
}

func (s *Store) having(wanted func(marks) bool) []number {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history.having(wanted)
}

// Operations yields the history, newest first.
func (s *Store) Operations() iter.Seq[Operation] {
	return s.newestFirst(func(marks) bool { return true })
}

// Notable is Operations without those that ended with no changes.
func (s *Store) Notable() iter.Seq[Operation] {
	return s.newestFirst(func(m marks) bool { return m&(markChanges|markRunning|markHeld) != 0 })
}

// Held returns those that wait for a decision, newest first.
func (s *Store) Held() []Operation {
	return slices.Collect(s.newestFirst(func(m marks) bool { return m.have(markHeld) }))
}

func (s *Store) newestFirst(wanted func(marks) bool) iter.Seq[Operation] {
	return func(yield func(Operation) bool) {
		s.mu.Lock()
		// Rows are only ever added, or left behind whole.
		rows, order := s.history.rows, slices.Clone(s.history.order)
		s.mu.Unlock()
		for _, slot := range slices.Backward(order) {
			s.mu.Lock()
			own := rows[slot]
			s.mu.Unlock()
			if !wanted(own.marks) {
				continue
			}
			if op, found := s.operation(own.id); found && !yield(op) {
				return
			}
		}
	}
}

// matcher returns the test for the IDs that start with prefix.
func matcher(prefix string) func(number) bool {
	if prefix == "" || len(prefix) > idDigits {
		return func(number) bool { return false }
	}
	missing := idDigits - len(prefix)
	first := parseID(strings.ToLower(prefix) + strings.Repeat("0", missing))
	return func(id number) bool { return id>>(4*missing) == first>>(4*missing) }
}

// Find returns the one operation whose ID starts with prefix. With scope, it
// sees only the operations that scope accepts.
func (s *Store) Find(prefix string, scope ...func(Operation) bool) (Operation, error) {
	matches, candidates := matcher(prefix), []number{parseID(prefix)}
	if candidates[0] == 0 {
		s.mu.Lock()
		for _, own := range s.history.rows {
			if matches(own.id) {
				candidates = append(candidates, own.id)
			}
		}
		s.mu.Unlock()
	}
	var found []Operation
	for _, id := range candidates {
		op, exists := s.operation(id)
		if exists && !slices.ContainsFunc(scope, func(accepts func(Operation) bool) bool { return !accepts(op) }) {
			if found = append(found, op); len(found) > 1 {
				return Operation{}, fmt.Errorf("%w %q (%s and %s among them)", ErrAmbiguousID, prefix, found[0].ID, found[1].ID)
			}
		}
	}
	if len(found) == 1 {
		return found[0], nil
	}
	if expired := s.expiredIDs(); slices.ContainsFunc(expired, matches) {
		return Operation{}, fmt.Errorf("operation %s %w", expired[slices.IndexFunc(expired, matches)], ErrExpired)
	}
	return Operation{}, fmt.Errorf("%w %q", ErrUnknownID, prefix)
}

// Changes returns what the operation with this full ID changed, or would have.
func (s *Store) Changes(id string) (ChangeSet, error) {
	r, found := s.record(id)
	if !found {
		_, err := s.Find(id)
		return ChangeSet{}, err
	}
	set := ChangeSet{workspace: r.Workspace, blobs: s.blobs}
	for _, stored := range r.parts() {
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
