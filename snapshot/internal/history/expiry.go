package snapshot

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/journal"
	"clawrun/snapshot/internal/tree"
)

// expiry is the first record of a journal that has been collected.
type expiry struct {
	// Until is when the newest change that has expired landed, in Unix nanoseconds.
	Until int64 `cbor:"1,keyasint,omitempty"`
	// Incomplete lists the runs and jobs of which only some changes are left.
	Incomplete []string `cbor:"2,keyasint,omitempty"`
	// Previous is the last hash of the journal that this one replaced.
	Previous [32]byte `cbor:"3,keyasint"`
}

func (s *Store) expiry() expiry {
	s.mu.Lock()
	defer s.mu.Unlock()
	var first record
	if payload, err := s.journal.Read(0); err == nil && tree.Decoding.Unmarshal(payload, &first) == nil && first.Expiry != nil {
		return *first.Expiry
	}
	return expiry{}
}

// WholeSince reports whether every change that landed after a time is still kept.
func (s *Store) WholeSince(t time.Time) bool { return s.expiry().Until <= t.UnixNano() }

// Whole reports whether none of the changes of a run, or of a job, has expired.
func (s *Store) Whole(runOrJob string) bool { return !slices.Contains(s.expiry().Incomplete, runOrJob) }

const expiredSize, mostExpired = 6, 250_000

func (s *Store) expiredPath() string { return filepath.Join(s.dir, "expired") }

// expiredIDs returns the latest that have, oldest first.
func (s *Store) expiredIDs() (ids []number) {
	data, _ := os.ReadFile(s.expiredPath()) // without it, they are merely unknown
	for ; len(data) >= expiredSize; data = data[expiredSize:] {
		ids = append(ids, number(binary.BigEndian.Uint16(data))<<32|number(binary.BigEndian.Uint32(data[2:]))|idBit)
	}
	return ids
}

func (s *Store) noteExpired(ids []number) error {
	ids = append(s.expiredIDs(), ids...)
	var data []byte
	for _, id := range ids[max(0, len(ids)-mostExpired):] {
		data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(data, uint16(id>>32)), uint32(id))
	}
	return safefs.WriteDurably(s.expiredPath(), data)
}

// expire writes the journal anew, with only the last record of each operation, and
// without the doomed ones, unless they have got a later record than that at their offset.
func (s *Store) expire(doomed map[number]int64, note expiry, gaps int) error {
	var ids []number
	for _, id := range s.having(func(marks) bool { return true }) {
		if _, goes := doomed[id]; goes {
			ids = append(ids, id)
		}
	}
	err := s.beforeStep("note expired")
	if err == nil {
		err = s.noteExpired(ids)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &s.history
	if len(h.gaps) > gaps {
		return journal.ErrDamaged
	}
	next := history{journal: s.journal, slots: map[number]int32{}, intents: h.intents, unwritten: h.unwritten, unindexed: 1}
	var offsets []int64
	for _, slot := range h.order {
		own := h.rows[slot]
		if offset, goes := doomed[own.id]; !goes || offset != own.offset {
			next.add(own)
			offsets = append(offsets, own.offset)
		}
	}
	note.Previous = s.journal.Head().Hash
	first, err := tree.Encoding.Marshal(record{Expiry: &note})
	if err = errors.Join(err, s.dropIndex()); err == nil {
		err = s.journal.Rewrite(first, offsets, s.beforeStep)
	}
	if err != nil {
		return err
	}
	for i, offset := range offsets {
		next.rows[i].offset = offset
	}
	if *h = next; s.beforeStep("journal sync") != nil || s.journal.Sync() != nil {
		return errors.New("the new journal could not be synced")
	}
	s.saveIndex()
	return nil
}
