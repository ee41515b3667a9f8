package snapshot

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"clawrun/snapshot/internal/journal"
	"clawrun/snapshot/internal/tree"
)

// number is an operation's ID with a bit set above its digits, so that zero is none.
type number uint64

const idDigits, idBit = 12, 1 << 48

func parseID(id string) number {
	value, err := strconv.ParseUint(id, 16, 64)
	if err != nil || number(value|idBit).String() != id {
		return 0
	}
	return number(value | idBit)
}

func (n number) String() string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("%012x", uint64(n)%idBit)
}

// row is all that is held in memory of an operation. Its record is read when it is wanted.
type row struct {
	id         number
	offset     int64 // of its last record
	revertedBy number
	marks      marks
}

type marks uint8

const (
	markRunning marks = 1 << iota
	markApplying
	markHeld
	markCommitted
	markChanges
	markLanded = markCommitted | markChanges
)

func (m marks) have(all marks) bool { return m&all == all }

func (r *record) marks() (m marks) {
	m = map[State]marks{StateRunning: markRunning, StateHeld: markHeld, StateCommitted: markCommitted}[r.State]
	if r.Applying {
		m |= markApplying
	}
	if r.Summary != [5]int{} {
		m |= markChanges
	}
	return m
}

// history is a table of the journal's operations.
type history struct {
	journal *journal.Journal
	rows    []row
	slots   map[number]int32
	order   []int32  // of slots, oldest first
	intents []record // those that are Applying
	gaps    []gap
	// unwritten has the records that the journal could not take.
	unwritten map[number]record
	unindexed int // the records that are newer than the index file
}

// gap is a place where damage has taken records out of the journal.
type gap struct {
	_      struct{} `cbor:",toarray"`
	Offset int64
	// Time is when the next record was written, in Unix nanoseconds, or 0 if there is none.
	Time int64
	IDs  []string // as far as they can be made out
}

// recordStart is the key of the ID, the ID, and the next key.
var recordStart = regexp.MustCompile("\x01\x4c([0-9a-f]{12})\x02")

func (h *history) replay(found journal.Record) error {
	var r record
	if found.Payload != nil {
		if err := tree.Decoding.Unmarshal(found.Payload, &r); err != nil {
			return err
		}
	}
	if found.Break {
		lost := gap{Offset: found.Offset, Time: r.written()}
		for _, match := range recordStart.FindAllSubmatch(found.Debris, -1) {
			lost.IDs = append(lost.IDs, string(match[1]))
		}
		if last := len(h.gaps) - 1; last >= 0 && h.gaps[last].Offset == lost.Offset {
			h.gaps = h.gaps[:last]
		}
		h.gaps = append(h.gaps, lost)
	}
	switch {
	case found.Payload == nil, r.Expiry != nil:
	case parseID(r.ID) == 0:
		return fmt.Errorf("the record at byte %d has no ID", found.Offset)
	default:
		h.put(r, found.Offset)
	}
	return nil
}

func (h *history) row(id number) *row {
	if slot, found := h.slots[id]; found {
		return &h.rows[slot]
	}
	return nil
}

func (h *history) add(r row) {
	slot := int32(len(h.rows))
	h.rows, h.order, h.slots[r.id] = append(h.rows, r), append(h.order, slot), slot
}

func (h *history) put(r record, offset int64) {
	id, now := parseID(r.ID), r.marks()
	if h.row(id) == nil {
		h.add(row{id: id})
	}
	own := h.row(id)
	earlier := own.marks
	own.offset, own.marks = offset, now
	h.unindexed++
	delete(h.unwritten, id)
	h.intents = slices.DeleteFunc(h.intents, func(intent record) bool { return intent.ID == r.ID })
	if r.Applying {
		h.intents = append(h.intents, r)
	}
	if earlier.have(markCommitted) || !now.have(markCommitted) {
		return
	}
	if now.have(markLanded) {
		h.moveBehindLanded(h.slots[id])
	}
	h.stand(&r, len(h.rows))
}

// moveBehindLanded keeps operations in the order in which they reached the disk,
// which is the order to roll them back in.
func (h *history) moveBehindLanded(slot int32) {
	overtaken := false
	for i, other := range slices.Backward(h.order) {
		if other == slot && overtaken {
			h.order = append(slices.Delete(h.order, i, i+1), slot)
		}
		if other == slot {
			return
		}
		overtaken = overtaken || h.rows[other].marks.have(markLanded)
	}
}

// stand follows up that r's changes are in the workspace. If it is a rollback, its
// targets' are not, and so those of what they rolled back are there again.
func (h *history) stand(r *record, depth int) {
	for _, id := range r.Reverts { // newest first, as they were undone
		target, err := h.load(parseID(id))
		if err != nil || depth == 0 {
			continue
		}
		if !r.Partial {
			h.row(parseID(id)).revertedBy = parseID(r.ID)
		}
		for _, id := range slices.Backward(target.Reverts) {
			revived, err := h.load(parseID(id))
			if err != nil || target.Partial {
				continue
			}
			if h.row(parseID(id)).revertedBy = 0; !r.Partial {
				h.stand(&revived, depth-1)
			}
		}
	}
}

func (h *history) load(id number) (r record, err error) {
	own := h.row(id)
	if own == nil {
		return r, ErrUnknownID
	}
	if r, found := h.unwritten[id]; found {
		return r, nil
	}
	payload, err := h.journal.Read(own.offset)
	if err == nil && (tree.Decoding.Unmarshal(payload, &r) != nil || parseID(r.ID) != id) {
		err = journal.ErrDamaged
	}
	return r, err
}

// record reads the whole journal again if it has been damaged since the table was made.
func (h *history) record(id number) (record, bool) {
	r, err := h.load(id)
	if errors.Is(err, journal.ErrDamaged) && h.rebuild(h.journal.Head()) == nil {
		r, err = h.load(id)
	}
	return r, err == nil
}

// rebuild makes the table from the journal alone, which once ended at known.
func (h *history) rebuild(known journal.Head) error {
	fresh := history{journal: h.journal, slots: map[number]int32{}}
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
func (h *history) assume(r record) {
	if own := h.row(parseID(r.ID)); own != nil {
		if h.put(r, own.offset); h.unwritten == nil {
			h.unwritten = map[number]record{}
		}
		h.unwritten[own.id] = r
	}
}

// having returns the IDs of the operations whose marks pass, oldest first.
func (h *history) having(wanted func(marks) bool) (ids []number) {
	for _, slot := range h.order {
		if wanted(h.rows[slot].marks) {
			ids = append(ids, h.rows[slot].id)
		}
	}
	return ids
}
