package history

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/blake3"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// Cursor is a place among all the records that a journal has ever had. The zero Cursor comes before them all.
type Cursor struct {
	// Origin is the hash of the first record that the journal had when its positions began.
	Origin [32]byte
	// Position is the first that has not been passed. A record keeps its position when the journal is written anew.
	Position int64
}

// Entry is an operation's row, with the cursor that has just passed its last record.
type Entry struct {
	Row
	Next Cursor
}

// numbering gives each record its position. If its file is lost, positions start again, and so do the cursors.
type numbering struct {
	Origin [32]byte `cbor:"1,keyasint"`
	// Journal is the hash of the first record of the journal that this is about.
	Journal [32]byte `cbor:"2,keyasint"`
	// Base is added to the offset of a record that came after the last collection.
	Base int64 `cbor:"3,keyasint,omitempty"`
	// Offsets are those of the records that it kept, in order, and Positions are theirs.
	Offsets   []int64 `cbor:"4,keyasint,omitempty"`
	Positions []int64 `cbor:"5,keyasint,omitempty"`
}

func (n *numbering) position(offset int64) int64 {
	if last := len(n.Offsets) - 1; last >= 0 && offset <= n.Offsets[last] {
		if i, kept := slices.BinarySearch(n.Offsets, offset); kept {
			return n.Positions[i]
		}
	}
	return n.Base + offset
}

func (h *History[R]) numberingPath() string { return filepath.Join(h.dir, "positions") }

func (h *History[R]) firstHash() [32]byte {
	payload, _ := h.journal.Read(0) // An empty journal has a hash of its own.
	return blake3.Sum256(payload)
}

// loadNumbering needs the lock. saved is false if nobody has asked for a cursor in this journal.
func (h *History[R]) loadNumbering() (n *numbering, saved bool) {
	first := h.firstHash()
	if h.numbering == nil || h.numbering.Journal != first {
		data, err := os.ReadFile(h.numberingPath())
		n = &numbering{}
		if err != nil || tree.Decoding.Unmarshal(data, n) != nil || n.Journal != first || len(n.Offsets) != len(n.Positions) {
			return &numbering{Origin: first, Journal: first}, false
		}
		h.numbering = n
	}
	return h.numbering, true
}

func (h *History[R]) saveNumbering(n *numbering) error {
	data, err := tree.Encoding.Marshal(n)
	if err == nil {
		h.numbering, err = n, safefs.WriteDurably(h.numberingPath(), data)
	}
	return err
}

// renumber prepares for the journal to be written anew with the records at offsets. The function
// that it returns is called afterwards, when offsets has their new places. Both need the lock.
func (h *History[R]) renumber(offsets []int64) (finish func() error) {
	old, saved := h.loadNumbering()
	if !saved {
		return func() error { return nil }
	}
	next := &numbering{Origin: old.Origin, Base: old.Base + h.journal.Head().Size, Offsets: offsets}
	for _, offset := range offsets {
		next.Positions = append(next.Positions, old.position(offset))
	}
	return func() error {
		next.Journal = h.firstHash()
		return h.saveNumbering(next)
	}
}

// Since returns the operations whose last record the cursor has not passed, in the order of those records, and the cursor that has passed them all.
// It reads no record. A cursor of another journal counts as the zero one.
func (h *History[R]) Since(cursor Cursor) (entries []Entry, end Cursor, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	size := h.journal.Head().Size
	if size == 0 {
		return nil, Cursor{}, nil
	}
	n, saved := h.loadNumbering()
	if !saved {
		err = h.saveNumbering(n)
	}
	if end = (Cursor{n.Origin, n.Base + size}); cursor == end {
		return nil, end, err
	}
	if cursor.Origin != end.Origin || cursor.Position > end.Position {
		cursor.Position = 0
	}
	for _, row := range h.rows {
		// No record has a position above its offset from the base, so most rows need no search.
		if n.Base+row.Offset < cursor.Position {
			continue
		}
		if position := n.position(row.Offset); position >= cursor.Position {
			entries = append(entries, Entry{row, Cursor{n.Origin, position + 1}})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Next.Position, b.Next.Position) })
	return entries, end, err
}
