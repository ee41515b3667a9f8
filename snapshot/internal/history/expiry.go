package history

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/journal"
	"clawrun/snapshot/internal/tree"
)

const expiredSize, mostExpired = 6, 250_000

func (h *History[R]) expiredPath() string { return filepath.Join(h.dir, "expired") }

// Expired returns the IDs of the operations that expired last, oldest first.
func (h *History[R]) Expired() (ids []ID) {
	data, _ := os.ReadFile(h.expiredPath()) // Without the file, expired IDs are merely reported as unknown.
	for ; len(data) >= expiredSize; data = data[expiredSize:] {
		ids = append(ids, ID(binary.BigEndian.Uint16(data))<<32|ID(binary.BigEndian.Uint32(data[2:]))|idBit)
	}
	return ids
}

func (h *History[R]) noteExpired(ids []ID) error {
	ids = append(h.Expired(), ids...)
	var data []byte
	for _, id := range ids[max(0, len(ids)-mostExpired):] {
		data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(data, uint16(id>>32)), uint32(id))
	}
	return safefs.WriteDurably(h.expiredPath(), data)
}

// Expire writes the journal anew, with only the last record of each operation. A doomed operation
// is left out, unless it has got a record later than the one at the given offset. Expire fails if
// the journal has more gaps than the caller knows of.
//
// note makes the first record of the new journal from the last hash of the old one.
func (h *History[R]) Expire(doomed map[ID]int64, gaps int, note func(previous [32]byte) R, beforeStep func(step string) error) error {
	ids := slices.DeleteFunc(h.Having(Any), func(id ID) bool {
		_, goes := doomed[id]
		return !goes
	})
	err := beforeStep("note expired")
	if err == nil {
		err = h.noteExpired(ids)
	}
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.gaps) > gaps {
		return journal.ErrDamaged
	}
	next := table[R]{journal: h.journal, positions: map[ID]int32{}, intents: h.intents, unwritten: h.unwritten, unindexed: 1}
	var offsets []int64
	for _, position := range h.order {
		own := h.rows[position]
		if offset, goes := doomed[own.ID]; !goes || offset != own.Offset {
			next.add(own)
			offsets = append(offsets, own.Offset)
		}
	}
	renumbered := h.renumber(offsets)
	first, err := tree.Encoding.Marshal(note(h.journal.Head().Hash))
	if err = errors.Join(err, h.dropIndex()); err == nil {
		err = h.journal.Rewrite(first, offsets, beforeStep)
	}
	if err != nil {
		return err
	}
	for i, offset := range offsets {
		next.rows[i].Offset = offset
	}
	if h.table = next; beforeStep("journal sync") != nil || h.journal.Sync() != nil {
		return errors.New("the new journal could not be synced")
	}
	h.saveIndex()
	return renumbered()
}
