package history

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"clawrun/snapshot/internal/journal"
	"clawrun/snapshot/internal/tree"
)

// table is the state of a History, without its lock. It can always be rebuilt from the journal.
type table[R Record] struct {
	journal   *journal.Journal
	rows      []Row
	positions map[ID]int32 // This gives each operation's position in rows.
	order     []int32      // These are positions in rows, oldest operation first.
	intents   []R          // These records are marked Applying.
	gaps      []Gap
	// unwritten has the records that the journal could not take.
	unwritten map[ID]R
	unindexed int // This many records are newer than the index file.
}

var errUnknown = errors.New("the operation is not in the table")

// recordStart matches the CBOR with which a record begins: key 1, the ID, and key 2.
var recordStart = regexp.MustCompile("\x01\x4c([0-9a-f]{12})\x02")

func (h *table[R]) replay(found journal.Record) error {
	var r R
	if found.Payload != nil {
		if err := tree.Decoding.Unmarshal(found.Payload, &r); err != nil {
			return err
		}
	}
	if found.Break {
		lost := Gap{Offset: found.Offset, Time: r.Header().Written}
		for _, match := range recordStart.FindAllSubmatch(found.Debris, -1) {
			lost.IDs = append(lost.IDs, string(match[1]))
		}
		if last := len(h.gaps) - 1; last >= 0 && h.gaps[last].Offset == lost.Offset {
			h.gaps = h.gaps[:last]
		}
		h.gaps = append(h.gaps, lost)
	}
	switch {
	case found.Payload == nil, r.Header().IsNote:
	case ParseID(r.Header().ID) == 0:
		return fmt.Errorf("the record at byte %d has no ID", found.Offset)
	default:
		h.put(r, found.Offset)
	}
	return nil
}

func (h *table[R]) row(id ID) *Row {
	if position, found := h.positions[id]; found {
		return &h.rows[position]
	}
	return nil
}

func (h *table[R]) add(r Row) {
	position := int32(len(h.rows))
	h.rows, h.order, h.positions[r.ID] = append(h.rows, r), append(h.order, position), position
}

func (h *table[R]) put(r R, offset int64) {
	header := r.Header()
	id, now := ParseID(header.ID), header.Marks
	if h.row(id) == nil {
		h.add(Row{ID: id})
	}
	own := h.row(id)
	earlier := own.Marks
	own.Offset, own.Marks = offset, now
	h.unindexed++
	delete(h.unwritten, id)
	h.intents = slices.DeleteFunc(h.intents, func(intent R) bool { return intent.Header().ID == header.ID })
	if now.Have(Applying) {
		h.intents = append(h.intents, r)
	}
	if earlier.Have(Committed) || !now.Have(Committed) {
		return
	}
	if now.Have(Landed) {
		h.moveBehindLanded(h.positions[id])
	}
	h.noteApplied(header, len(h.rows))
}

// moveBehindLanded keeps operations in the order in which they reached the disk,
// which is the order to roll them back in.
func (h *table[R]) moveBehindLanded(position int32) {
	overtaken := false
	for i, other := range slices.Backward(h.order) {
		if other == position && overtaken {
			h.order = append(slices.Delete(h.order, i, i+1), position)
		}
		if other == position {
			return
		}
		overtaken = overtaken || h.rows[other].Marks.Have(Landed)
	}
}

// noteApplied updates RevertedBy now that r's changes are in the workspace. A rollback takes
// its targets' changes away, and so brings back whatever those targets had rolled back.
func (h *table[R]) noteApplied(r Header, depth int) {
	for _, id := range r.Reverts { // The newest comes first, which is the order in which they were undone.
		target, err := h.load(ParseID(id))
		if err != nil || depth == 0 {
			continue
		}
		if !r.Partial {
			h.row(ParseID(id)).RevertedBy = ParseID(r.ID)
		}
		for _, id := range slices.Backward(target.Header().Reverts) {
			revived, err := h.load(ParseID(id))
			if err != nil || target.Header().Partial {
				continue
			}
			if h.row(ParseID(id)).RevertedBy = 0; !r.Partial {
				h.noteApplied(revived.Header(), depth-1)
			}
		}
	}
}

func (h *table[R]) load(id ID) (r R, err error) {
	own := h.row(id)
	if own == nil {
		return r, errUnknown
	}
	if r, found := h.unwritten[id]; found {
		return r, nil
	}
	payload, err := h.journal.Read(own.Offset)
	if err == nil && (tree.Decoding.Unmarshal(payload, &r) != nil || ParseID(r.Header().ID) != id) {
		err = journal.ErrDamaged
	}
	return r, err
}

// record reads the whole journal again if it has been damaged since the table was made.
func (h *table[R]) record(id ID) (R, bool) {
	r, err := h.load(id)
	if errors.Is(err, journal.ErrDamaged) && h.rebuild(h.journal.Head()) == nil {
		r, err = h.load(id)
	}
	return r, err == nil
}

// rebuild makes the table from the journal alone, which once ended at known.
func (h *table[R]) rebuild(known journal.Head) error {
	fresh := table[R]{journal: h.journal, positions: map[ID]int32{}}
	if err := h.journal.Replay(journal.Head{}, known, fresh.replay); err != nil {
		return err
	}
	for _, r := range h.unwritten {
		fresh.assume(r)
	}
	*h = fresh
	return nil
}

// assume takes in a record that is not in the journal, of an operation that is.
func (h *table[R]) assume(r R) {
	if own := h.row(ParseID(r.Header().ID)); own != nil {
		if h.put(r, own.Offset); h.unwritten == nil {
			h.unwritten = map[ID]R{}
		}
		h.unwritten[own.ID] = r
	}
}

// having returns the IDs of the operations whose marks pass, oldest first.
func (h *table[R]) having(wanted func(Marks) bool) (ids []ID) {
	for _, position := range h.order {
		if wanted(h.rows[position].Marks) {
			ids = append(ids, h.rows[position].ID)
		}
	}
	return ids
}
