// Package blob is a content-addressed store of zstd-compressed byte strings,
// kept in append-only pack files.
package blob

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/go-units"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/blake3"
	"golang.org/x/sys/unix"
)

// MaxSize is the size of the largest blob.
const MaxSize = 1 << 20

// ErrUnavailable means that a blob is missing or damaged.
var ErrUnavailable = errors.New("saved content is missing or damaged")

// ID is the BLAKE3 hash of a blob's content.
type ID [32]byte

// Sum returns the ID that data has.
func Sum(data []byte) ID { return blake3.Sum256(data) }

// key is enough of an ID that nobody can make two blobs share it.
type key [16]byte

func (id ID) key() key { return key(id[:]) }

type location struct {
	packNumber uint32
	offset     uint32 // The compressed bytes start here in the pack.
	length     uint32
}

func (l location) recordSize() int64 { return int64(recordHeaderSize) + int64(l.length) }

// Store is safe for concurrent use. Call Refresh before each batch of work.
type Store struct {
	*shelf
	reserve func(volume int64) int64
	counter *atomic.Int64

	prepared     *Prepared
	onlyPrepares bool
}

// shelf is what all handles on one directory share.
type shelf struct {
	dir     string
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	// mostInMemory bounds the entries that the index, or a set of marks, keeps in memory.
	mostInMemory int

	mu       sync.RWMutex
	packs    []*pack // The oldest pack comes first, and only the last one grows.
	byNumber map[uint32]*pack
	issued   uint32 // This is the last pack number that was used.
	index    *table
	lost     int    // This counts the times that saved blobs went missing or failed to sync.
	pins     *Marks // This collects every blob that is used before and during a sweep.
}

// ErrReserve means that saving a blob would leave too little free space.
var ErrReserve = errors.New("the disk is down to its free-space reserve")

// Sparing returns a handle that leaves free, on a volume of a given size, what reserve says.
func (s *Store) Sparing(reserve func(volume int64) int64) *Store {
	handle := *s
	handle.reserve = reserve
	return &handle
}

// Counting returns a handle that adds the size of each blob that it puts or gets to counter.
func (s *Store) Counting(counter *atomic.Int64) *Store {
	handle := *s
	handle.counter = counter
	return &handle
}

func (s *Store) count(size int) {
	if s.counter != nil {
		s.counter.Add(int64(size))
	}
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
	removeLeftovers(dir)
	return &Store{shelf: &shelf{dir: dir, encoder: encoder, decoder: decoder, mostInMemory: mostInMemory}}, nil
}

// SetMostInMemory sets how many entries of the index stay in memory. Call it before any other method.
func (s *Store) SetMostInMemory(entries int) { s.mostInMemory = entries }

func (s *Store) verify(id ID, compressed []byte) bool {
	data, err := s.decoder.DecodeAll(compressed, nil)
	return err == nil && Sum(data) == id
}

// Has reports whether the store lists a blob.
func (s *Store) Has(id ID) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, found := s.find(id.key())
	return found
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Intact reports whether the store has a blob, and can give it back.
func (s *Store) Intact(id ID) bool {
	_, intact := s.check(id.key())
	return intact
}

func (s *Store) check(k key) (saved location, intact bool) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	data, saved, err := s.read(k, *buffer)
	if err != nil {
		return saved, false
	}
	*buffer = data
	return saved, Sum(data).key() == k
}

// Put saves data unless the store has it intact: the caller may be about to
// remove the only other copy. It is durable after Sync.
func (s *Store) Put(data []byte) (ID, error) {
	defer s.count(len(data))
	id := Sum(data)
	if s.onlyPrepares {
		return id, s.prepare(id, data)
	}
	damaged, intact := s.check(id.key())
	if intact {
		return id, nil
	}
	record := buffers.Get().(*[]byte)
	defer buffers.Put(record)
	*record = s.compress(id, data, append((*record)[:0], make([]byte, recordHeaderSize)...))

	s.mu.Lock()
	defer s.mu.Unlock()
	if saved, found := s.find(id.key()); found && saved != damaged {
		return id, nil
	}
	pack, err := s.growingPack()
	var saved location
	if err == nil {
		err = s.checkReserve(pack, len(*record))
	}
	if err == nil {
		saved, err = pack.append(id[:], *record)
	}
	if err != nil {
		s.dropUnsynced()
		return id, err
	}
	s.index.set(id.key(), saved)
	return id, nil
}

func (s *Store) checkReserve(p *pack, size int) error {
	if s.reserve == nil {
		return nil
	}
	var volume unix.Statfs_t
	if err := unix.Fstatfs(int(p.file.Fd()), &volume); err != nil || volume.Blocks == 0 {
		return err
	}
	if reserve := s.reserve(int64(volume.Blocks) * volume.Bsize); int64(volume.Bavail)*volume.Bsize-int64(size) < reserve {
		return fmt.Errorf("%w of %s", ErrReserve, units.BytesSize(float64(reserve)))
	}
	return nil
}

// dropUnsynced gives back the space of the batches under way, which all fail. A
// change that did not fit must not leave the disk full.
func (s *Store) dropUnsynced() {
	shrunk := map[uint32]int64{}
	for _, pack := range s.packs {
		before := pack.size
		if pack.dropUnsettled(); pack.size < before {
			shrunk[pack.packNumber] = pack.size
		}
	}
	if len(shrunk) > 0 {
		if err := s.index.deleteFunc(func(saved listing) bool {
			size, did := shrunk[saved.packNumber]
			return did && int64(saved.offset) > size
		}); err != nil {
			s.forget()
		}
		s.lost++
	}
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
		s.shelve(pack)
	}
	return pack, err
}

// Get returns a blob, checked against its ID. It may reuse buffer.
func (s *Store) Get(id ID, buffer []byte) ([]byte, error) {
	data, saved, err := s.read(id.key(), buffer)
	switch {
	case saved == location{}:
		return nil, fmt.Errorf("%w: blob %x is not in %s", ErrUnavailable, id[:6], s.dir)
	case err != nil || Sum(data) != id:
		return nil, fmt.Errorf("%w: blob %x in %s fails its check", ErrUnavailable, id[:6], s.dir)
	}
	s.count(len(data))
	return data, nil
}

// read returns the zero location for a blob that is not listed.
func (s *Store) read(k key, buffer []byte) (data []byte, saved location, err error) {
	record := buffers.Get().(*[]byte)
	defer buffers.Put(record)
	s.mu.RLock()
	saved, found := s.find(k)
	if err = ErrUnavailable; found {
		*record = slices.Grow((*record)[:0], int(saved.length))[:saved.length]
		_, err = s.byNumber[saved.packNumber].file.ReadAt(*record, int64(saved.offset))
	}
	s.mu.RUnlock()
	if err == nil {
		data, err = s.decoder.DecodeAll(*record, buffer[:0])
	}
	return data, saved, err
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
