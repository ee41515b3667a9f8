package history

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/journal"
	"clawrun/snapshot/internal/tree"
)

// The index file is the history's table as it was at some end of the journal, so
// that a start reads only what came later. It can always be rebuilt.
type index struct {
	Size int64    `cbor:"1,keyasint"`
	Hash [32]byte `cbor:"2,keyasint"`
	Gaps []Gap    `cbor:"3,keyasint,omitempty"`
	Rows []byte   `cbor:"4,keyasint,omitempty"`
	// Known has the marks that its writer knew.
	Known Marks `cbor:"5,keyasint,omitempty"`
}

const (
	// RowSize is the number of bytes that the index takes for one operation.
	RowSize = 25
	// A shorter journal is read whole at once, which also finds any damage.
	worthIndexing = 256 << 10
	// After a crash, at most this many records are read.
	mostUnindexed = 4096
	knownMarks    = Step | (Step - 1)
)

func (h *History[R]) indexPath() string { return filepath.Join(h.dir, "index") }

func decodeIndex(data []byte) (saved index, intact bool) {
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) ||
		tree.Decoding.Unmarshal(data[:end], &saved) != nil || len(saved.Rows)%RowSize != 0 {
		return index{}, false
	}
	return saved, true
}

func (h *History[R]) loadIndex() error {
	data, _ := os.ReadFile(h.indexPath())
	saved, intact := decodeIndex(data)
	head := journal.Head{Size: saved.Size, Hash: saved.Hash}
	if !intact || saved.Known != knownMarks || saved.Size < worthIndexing || !h.journal.Continues(head) {
		return h.rebuild(head)
	}
	count := len(saved.Rows) / RowSize
	room := count + mostUnindexed
	h.rows, h.order, h.positions, h.gaps = make([]Row, 0, room), make([]int32, 0, room), make(map[ID]int32, room), saved.Gaps
	for rest, read := saved.Rows, binary.LittleEndian.Uint64; len(rest) > 0; rest = rest[RowSize:] {
		h.add(Row{ID(read(rest)), int64(read(rest[8:])), ID(read(rest[16:])), Marks(rest[24])})
	}
	for _, id := range h.having(func(m Marks) bool { return m.Have(Applying) }) {
		intent, err := h.load(id)
		if err != nil {
			return h.rebuild(head)
		}
		h.intents = append(h.intents, intent)
	}
	return h.journal.Replay(head, head, h.replay)
}

// saveIndex needs the lock, and a journal that has just been synced. A failure
// costs time at the next start, no more.
func (h *History[R]) saveIndex() {
	if h.unindexed == 0 || len(h.unwritten) > 0 {
		return
	}
	h.unindexed = 0
	head := h.journal.Head()
	saved := index{Size: head.Size, Hash: head.Hash, Gaps: h.gaps, Known: knownMarks, Rows: make([]byte, 0, RowSize*len(h.order))}
	for _, position := range h.order {
		r := h.rows[position]
		for _, field := range []uint64{uint64(r.ID), uint64(r.Offset), uint64(r.RevertedBy)} {
			saved.Rows = binary.LittleEndian.AppendUint64(saved.Rows, field)
		}
		saved.Rows = append(saved.Rows, byte(r.Marks))
	}
	if data, err := tree.Encoding.Marshal(saved); err == nil {
		_ = os.WriteFile(h.indexPath(), binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0o600)
	}
}

// dropIndex must run before the journal is replaced, or the new journal would look truncated.
func (h *History[R]) dropIndex() error {
	h.unindexed++
	if err := os.Remove(h.indexPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return safefs.SyncDir(h.dir)
}
