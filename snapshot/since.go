package snapshot

import (
	"encoding/binary"
	"iter"

	"clawrun/snapshot/internal/history"
)

// Cursor says how far a reader has followed the history. It stays valid through a collection. An empty one is the start.
type Cursor []byte

func (c Cursor) decode() (place history.Cursor) {
	if _, err := binary.Decode(c, binary.BigEndian, &place); err != nil {
		return history.Cursor{}
	}
	return place
}

func encodeCursor(place history.Cursor) Cursor {
	return binary.BigEndian.AppendUint64(place.Origin[:], uint64(place.Position))
}

// Since yields the operations that have come to a new state after a cursor, oldest first, each with the cursor that follows it.
// One that is still running comes when it has ended. end follows them all. Everything before it is durable.
func (s *Store) Since(cursor Cursor) (ops iter.Seq2[Operation, Cursor], end Cursor, err error) {
	entries, last, err := s.history.Since(cursor.decode())
	if err == nil && len(entries) > 0 {
		// After a loss of power, other records would otherwise take places that the cursor has passed.
		err = s.history.Sync()
	}
	return func(yield func(Operation, Cursor) bool) {
		for _, entry := range entries {
			if entry.Marks&(history.Running|history.Applying) != 0 {
				continue
			}
			r, row, found := s.history.Get(entry.ID)
			if !found || row.Marks&(history.Running|history.Applying) != 0 {
				continue
			}
			op := r.operation()
			if op.RevertedBy = row.RevertedBy.String(); !yield(op, encodeCursor(entry.Next)) {
				return
			}
		}
	}, encodeCursor(last), err
}

// KeepSince makes collections keep what the cursors have not passed. Call it before any collection.
func (s *Store) KeepSince(cursors func() []Cursor) { s.cursors = cursors }

// unread returns the operations that a reader has yet to get.
func (s *Store) unread() (map[history.ID]bool, error) {
	ids := map[history.ID]bool{}
	if s.cursors == nil {
		return ids, nil
	}
	for _, cursor := range s.cursors() {
		entries, _, err := s.history.Since(cursor.decode())
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			ids[entry.ID] = true
		}
	}
	return ids, nil
}
