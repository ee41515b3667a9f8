package snapshot

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"clawrun/snapshot/internal/history"
	"clawrun/snapshot/internal/tree"
)

// Errors of Find.
var (
	ErrUnknownID   = errors.New("no operation has the ID")
	ErrAmbiguousID = errors.New("several operations match")
	ErrExpired     = errors.New("has expired")
)

func (s *Store) record(id string) (record, bool) {
	r, _, found := s.history.Get(history.ParseID(id))
	return r, found
}

func (s *Store) operation(id history.ID) (Operation, bool) {
	r, row, found := s.history.Get(id)
	op := r.operation()
	op.RevertedBy = row.RevertedBy.String()
	return op, found
}

// Operations yields the history, newest first.
func (s *Store) Operations() iter.Seq[Operation] {
	return s.newestFirst(history.Any)
}

const notable = history.Changes | history.Running | history.Held

// Notable is Operations without those that ended with no changes.
func (s *Store) Notable() iter.Seq[Operation] {
	return s.newestFirst(func(m history.Marks) bool { return m&notable != 0 })
}

// Held returns the operations that wait for a decision, newest first.
func (s *Store) Held() []Operation {
	return slices.Collect(s.newestFirst(func(m history.Marks) bool { return m.Have(history.Held) }))
}

func (s *Store) newestFirst(wanted func(history.Marks) bool) iter.Seq[Operation] {
	return func(yield func(Operation) bool) {
		for row := range s.history.NewestFirst {
			if !wanted(row.Marks) {
				continue
			}
			if op, found := s.operation(row.ID); found && !yield(op) {
				return
			}
		}
	}
}

// Find returns the one operation whose ID starts with prefix. With scope, it
// sees only the operations that scope accepts.
func (s *Store) Find(prefix string, scope ...func(Operation) bool) (Operation, error) {
	matches, candidates := history.Matcher(prefix), []history.ID{history.ParseID(prefix)}
	if candidates[0] == 0 {
		candidates = s.history.Matching(matches)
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
	if expired := s.history.Expired(); slices.ContainsFunc(expired, matches) {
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
	databases, err := s.loadDatabases(&r)
	if err != nil {
		return ChangeSet{}, err
	}
	set := ChangeSet{workspace: r.Workspace, blobs: s.blobs, databases: databases}
	for _, stored := range r.parts() {
		if _, err := s.blobs.Refresh(); err != nil {
			return ChangeSet{}, err
		}
		changes, err := tree.LoadManifest(s.blobs, stored.Manifest, s.paging)
		if err != nil {
			return ChangeSet{}, err
		}
		set.parts = append(set.parts, part{stored.Root, stored.Transient, changes})
	}
	return set, nil
}
