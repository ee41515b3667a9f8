// Package blob is a content-addressed store of zstd-compressed byte strings,
// kept in append-only pack files.
package blob

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/blake3"
)

// MaxSize is the size of the largest blob.
const MaxSize = 1 << 20

// ErrUnavailable means that a blob is missing or damaged.
var ErrUnavailable = errors.New("saved content is missing or damaged")

// ID is the BLAKE3 hash of a blob's content.
type ID [32]byte

// Sum returns the ID that data has.
func Sum(data []byte) ID { return blake3.Sum256(data) }

type location struct {
	pack   *pack
	offset uint32 // of the compressed bytes
	length uint32
}

// Store is safe for concurrent use. Call Refresh before each batch of work.
type Store struct {
	dir     string
	encoder *zstd.Encoder
	decoder *zstd.Decoder

	mu    sync.RWMutex
	packs []*pack // oldest first; only the last grows
	index map[ID]location
	lost  int // how often saved blobs went missing or failed to sync
}

// Open prepares the store in dir. Packs are read on the first Refresh.
func Open(dir string) (*Store, error) {
	// A blob's ID already checks its content, so zstd's own checksum is off.
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithWindowSize(MaxSize), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxSize), zstd.WithDecoderConcurrency(0))
	if err != nil {
		return nil, err
	}
	return &Store{dir: dir, encoder: encoder, decoder: decoder}, nil
}

// Epoch marks the start of a batch of work.
type Epoch int

// Refresh checks that the packs on disk are the ones in memory, and reads them
// again if not. Without it, a blob could be taken as saved in a pack that
// someone has since removed.
func (s *Store) Refresh() (Epoch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	numbers, err := packNumbers(s.dir)
	if err != nil {
		return 0, err
	}
	if s.index != nil && slices.EqualFunc(s.packs, numbers, (*pack).isCurrent) {
		return Epoch(s.lost), nil
	}
	s.forget()
	if err = s.load(numbers); err != nil {
		s.forget()
	}
	return Epoch(s.lost), err
}

// Current is Refresh for a caller that cannot afford a look at the disk each time.
func (s *Store) Current() (Epoch, error) {
	s.mu.RLock()
	loaded, epoch := s.index != nil, Epoch(s.lost)
	s.mu.RUnlock()
	if loaded {
		return epoch, nil
	}
	return s.Refresh()
}

// Settle keeps the blobs put since the epoch, although they are not durable yet,
// from being dropped when another batch fails.
func (s *Store) Settle(since Epoch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pack := range s.packs {
		pack.settled, pack.settledEntries = pack.size, len(pack.unsynced)
	}
	return s.checkEpoch(since)
}

func (s *Store) checkEpoch(since Epoch) error {
	if Epoch(s.lost) != since {
		return fmt.Errorf("%w: %s changed while it was being written", ErrUnavailable, s.dir)
	}
	return nil
}

func (s *Store) forget() {
	for _, pack := range s.packs {
		_ = pack.file.Close() // whatever was not synced is given up, and lost says so
	}
	s.packs, s.index = nil, nil
	s.lost++
}

func (s *Store) load(numbers []int64) error {
	s.index = map[ID]location{}
	for _, number := range numbers {
		pack, err := openPack(s.dir, number, s.index, s.verify)
		if err != nil {
			return err
		}
		s.packs = append(s.packs, pack)
	}
	return nil
}

func (s *Store) verify(id ID, compressed []byte) bool {
	data, err := s.decoder.DecodeAll(compressed, nil)
	return err == nil && Sum(data) == id
}

// Has reports whether the store holds a blob.
func (s *Store) Has(id ID) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, found := s.index[id]
	return found
}

var records = sync.Pool{New: func() any { return new([]byte) }}

// Put saves data unless the store has it. It is durable after Sync.
func (s *Store) Put(data []byte) (ID, error) {
	id := Sum(data)
	if s.Has(id) {
		return id, nil
	}
	record := records.Get().(*[]byte)
	defer records.Put(record)
	*record = s.encoder.EncodeAll(data, append((*record)[:0], make([]byte, recordHeaderSize)...))

	s.mu.Lock()
	defer s.mu.Unlock()
	if _, found := s.index[id]; found {
		return id, nil
	}
	pack, err := s.growingPack()
	if err != nil {
		return id, err
	}
	saved, err := pack.append(id, *record)
	if err != nil {
		s.dropUnsynced()
		return id, err
	}
	s.index[id] = saved
	return id, nil
}

// dropUnsynced gives back the space of the batches under way, which all fail. A
// change that did not fit must not leave the disk full.
func (s *Store) dropUnsynced() {
	for _, pack := range s.packs {
		pack.dropUnsynced()
	}
	maps.DeleteFunc(s.index, func(_ ID, saved location) bool { return int64(saved.offset) > saved.pack.size })
	s.lost++
}

func (s *Store) growingPack() (*pack, error) {
	if s.index == nil {
		return nil, ErrUnavailable
	}
	// Numbered by the clock, packs restored from a backup do not collide with newer ones.
	number := time.Now().Unix()
	if len(s.packs) > 0 {
		last := s.packs[len(s.packs)-1]
		if last.hasRoom() {
			return last, nil
		}
		number = max(number, last.number+1)
	}
	pack, err := createPack(s.dir, number)
	if err == nil {
		s.packs = append(s.packs, pack)
	}
	return pack, err
}

// Get returns a blob, checked against its ID. It may reuse buffer.
func (s *Store) Get(id ID, buffer []byte) ([]byte, error) {
	s.mu.RLock()
	saved, found := s.index[id]
	s.mu.RUnlock()
	if !found {
		return nil, fmt.Errorf("%w: blob %x is not in %s", ErrUnavailable, id[:6], s.dir)
	}
	record := records.Get().(*[]byte)
	defer records.Put(record)
	*record = append((*record)[:0], make([]byte, saved.length)...)
	_, err := saved.pack.file.ReadAt(*record, int64(saved.offset))
	if err == nil {
		buffer, err = s.decoder.DecodeAll(*record, buffer[:0])
	}
	if err != nil || Sum(buffer) != id {
		// Forgotten, the blob is saved afresh the next time its content is seen.
		s.mu.Lock()
		delete(s.index, id)
		s.mu.Unlock()
		return nil, fmt.Errorf("%w: blob %x in %s fails its check", ErrUnavailable, id[:6], saved.pack.file.Name())
	}
	return buffer, nil
}

// Sync makes every blob put or found since the epoch durable.
func (s *Store) Sync(since Epoch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkEpoch(since); err != nil {
		return err
	}
	for _, pack := range s.packs {
		if err := pack.sync(); err != nil {
			// After a failed sync the kernel may have dropped the pages.
			s.forget()
			return err
		}
	}
	return nil
}

// Close releases the store.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget()
	s.decoder.Close()
}
