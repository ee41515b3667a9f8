package operation

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"clawrun/internal/patch"
	"clawrun/internal/safefs"
	"clawrun/internal/wire"
	"clawrun/snapshot"
)

func (s *Service) find(ref wire.Ref) (snapshot.Operation, error) {
	op, err := s.Store.Find(ref.Prefix)
	switch {
	case errors.Is(err, snapshot.ErrAmbiguousID):
		return op, wire.Fail(wire.UnknownID, "%v; give more digits of the ID", err)
	case err != nil:
		return op, wire.Fail(wire.UnknownID, "%v; `clawrun log` lists the IDs", err)
	}
	return op, nil
}

// Log lists operations, newest first.
func (s *Service) Log(query *wire.Log) (wire.Reply, error) {
	var reply wire.Reply
	if gaps := s.Store.Gaps(); gaps > 0 {
		reply.Notes = []string{fmt.Sprintf("the journal is damaged in %d places, so operations may be missing here; restore it from a backup to see them", gaps)}
	}
	for op := range s.Store.Operations() {
		if len(reply.Operations) == query.Limit {
			break
		}
		listed := query.All || op.Summary != snapshot.Summary{} || op.State == snapshot.StateRunning || op.State == snapshot.StateHeld
		if listed && len(query.Paths) > 0 {
			var err error
			if listed, err = s.touches(op, query.Paths); err != nil {
				return reply, err
			}
		}
		if listed {
			reply.Operations = append(reply.Operations, viewOf(op))
		}
	}
	return reply, nil
}

func (s *Service) touches(op snapshot.Operation, paths []string) (bool, error) {
	wanted := func(path string) bool {
		return slices.ContainsFunc(paths, func(asked string) bool { return safefs.Within(path, asked) })
	}
	if !slices.ContainsFunc(paths, op.MayTouch) {
		return false, nil
	}
	changes, err := s.changesOf(op)
	return slices.ContainsFunc(changes.Effects(), func(effect snapshot.Effect) bool {
		return wanted(op.Absolute(effect.Path)) || effect.From != "" && wanted(op.Absolute(effect.From))
	}), err
}

func (s *Service) changesOf(op snapshot.Operation) (snapshot.ChangeSet, error) {
	changes, err := s.Store.Changes(op.ID)
	return changes, unreadable(op, err)
}

func unreadable(op snapshot.Operation, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("cannot read the changes of %s (%w); %s", op.ID, cause, remedyFor(cause))
}

// Show returns one operation with its changes.
func (s *Service) Show(ref wire.Ref) (wire.Reply, error) {
	op, err := s.find(ref)
	if err != nil {
		return wire.Reply{}, err
	}
	view, err := s.detailedView(op)
	return wire.Reply{Operations: []wire.Operation{view}}, err
}

// Diff writes an operation's patch to output, or returns its sizes.
func (s *Service) Diff(request *wire.Diff, output io.Writer) (wire.Reply, error) {
	op, err := s.find(request.Ref)
	if err != nil {
		return wire.Reply{}, err
	}
	changes, err := s.changesOf(op)
	if err != nil {
		return wire.Reply{}, err
	}
	reply := wire.Reply{Operations: []wire.Operation{viewOf(op)}}
	if request.Stat {
		reply.Stats, err = statViews(changes.Effects())
	} else {
		err = patch.Write(output, changes.Effects())
	}
	if errors.Is(err, snapshot.ErrDamaged) && op.State == snapshot.StateDiscarded {
		return wire.Reply{}, fmt.Errorf("%[1]s was discarded (%[2]s) and its content was not kept; `clawrun show %[1]s` lists its paths", op.ID, op.Reason)
	}
	return reply, unreadable(op, err)
}
