// Package history is the table of a store's operations. It keeps one small row for each in
// memory, reads whole records from the journal on demand, and saves an index for a quick start.
package history

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"clawrun/snapshot/internal/journal"
	"clawrun/snapshot/internal/tree"
)

// Record is one state of an operation, as the journal holds it in CBOR, with its ID under key 1.
// The last record with an ID replaces those before.
type Record interface{ Header() Header }

// Header is all that the table has to know of a record.
type Header struct {
	ID      string
	Marks   Marks
	Written int64 // The time is in Unix nanoseconds.
	// Reverts lists the operations that a rollback took back, newest first.
	Reverts []string
	// Partial means that the rollback took back only some of their changes.
	Partial bool
	// IsNote means that the record is about the journal itself, and gets no row.
	IsNote bool
}

// Marks are the facts about an operation that can be searched without reading its record.
type Marks uint8

// The values of the marks are part of the index file.
const (
	Running Marks = 1 << iota
	Applying
	Held
	Committed
	Changes
	Unsettled
	Reached
	Step
	Landed = Committed | Changes
)

// Have reports whether all the given marks are set.
func (m Marks) Have(all Marks) bool { return m&all == all }

// Any accepts every operation.
func Any(Marks) bool { return true }

// Row is what is kept in memory of an operation.
type Row struct {
	ID         ID
	Offset     int64 // The operation's last record is at this offset in the journal.
	RevertedBy ID
	Marks      Marks
}

// Gap is a place where damage has taken records out of the journal.
type Gap struct {
	_      struct{} `cbor:",toarray"`
	Offset int64
	// Time is when the next record was written, in Unix nanoseconds, or 0 if there is none.
	Time int64
	IDs  []string // These are the lost operations, as far as their IDs can be read.
}

// History is the operations of one journal. It is safe for concurrent use.
type History[R Record] struct {
	dir string
	// log is the table's journal. Sync needs it without the lock, while the table may be replaced.
	log *journal.Journal
	mu  sync.Mutex
	table[R]
	// numbering is nil until a cursor needs it.
	numbering *numbering
}

// Open reads the history whose files are in dir.
func Open[R Record](dir string) (*History[R], error) {
	log, err := journal.Open(filepath.Join(dir, "journal"))
	if err != nil {
		return nil, err
	}
	h := &History[R]{dir: dir, log: log, table: table[R]{journal: log}}
	if err := h.loadIndex(); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	_ = os.Remove(h.expiredPath() + ".new") // An interrupted collection may have left it.
	return h, nil
}

// Close syncs the journal, saves the index, and closes the journal.
func (h *History[R]) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	err := h.journal.Sync()
	if err == nil {
		h.saveIndex()
	}
	return errors.Join(err, h.journal.Close())
}

// Append adds a record, which survives this process but not yet the machine.
func (h *History[R]) Append(r R) error {
	payload, err := tree.Encoding.Marshal(r)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	offset, err := h.journal.Append(payload)
	if err != nil {
		return err
	}
	h.put(r, offset)
	if h.unindexed >= max(mostUnindexed, len(h.rows)/32) {
		if err := h.journal.Sync(); err == nil {
			h.saveIndex()
		} else {
			slog.Warn("could not sync the journal", "op", r.Header().ID, "error", err)
		}
	}
	return nil
}

// Sync makes every appended record durable.
func (h *History[R]) Sync() error { return h.log.Sync() }

// Assume updates a known operation in memory, with a record that could not be written to the journal.
func (h *History[R]) Assume(r R) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.assume(r)
}

// Get returns the last record of an operation, and its row.
func (h *History[R]) Get(id ID) (r R, row Row, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r, found = h.record(id); found {
		row = *h.row(id)
	}
	return r, row, found
}

// First returns the record with which the journal begins.
func (h *History[R]) First() (r R, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	payload, err := h.journal.Read(0)
	found = err == nil && tree.Decoding.Unmarshal(payload, &r) == nil
	return r, found
}

// Having returns the IDs of the operations whose marks pass, oldest first.
func (h *History[R]) Having(wanted func(Marks) bool) []ID {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.having(wanted)
}

// Matching returns the IDs that pass.
func (h *History[R]) Matching(matches func(ID) bool) (ids []ID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, row := range h.rows {
		if matches(row.ID) {
			ids = append(ids, row.ID)
		}
	}
	return ids
}

// NewestFirst yields the rows, and holds no lock while the caller looks at one.
func (h *History[R]) NewestFirst(yield func(Row) bool) {
	h.mu.Lock()
	// The slice stays usable: rows are only ever appended, and a new table gets a new slice.
	rows, order := h.rows, slices.Clone(h.order)
	h.mu.Unlock()
	for _, position := range slices.Backward(order) {
		h.mu.Lock()
		row := rows[position]
		h.mu.Unlock()
		if !yield(row) {
			return
		}
	}
}

// Intents returns the records that are marked Applying.
func (h *History[R]) Intents() []R {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.intents)
}

// Gaps returns the damaged places that are known.
func (h *History[R]) Gaps() []Gap {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.gaps)
}

// Reread makes the table anew from the whole journal, which finds any damage.
func (h *History[R]) Reread() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.rebuild(h.journal.Head())
}

// Frames returns the journal as it is now, for reading while others append.
func (h *History[R]) Frames() (journal.Frames, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.journal.Copy()
}

// Size returns the bytes that the history's files take.
func (h *History[R]) Size() (size int64) {
	for _, name := range []string{filepath.Join(h.dir, "journal"), h.indexPath(), h.expiredPath()} {
		if info, err := os.Stat(name); err == nil {
			size += info.Size()
		}
	}
	return size
}
