package blob

import (
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"
)

// mostPrepared bounds the memory that one command's compressed blobs take.
const mostPrepared = 64 << 20

// ErrNoMore means that a Prepared takes no more blobs.
var ErrNoMore = errors.New("no more blobs can be prepared")

// quickEncoder leaves more of the processors to the command: it takes 40% less time, for 7% more bytes.
var quickEncoder = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, // These options are valid.
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(MaxSize), zstd.WithLowerEncoderMem(true), zstd.WithEncoderConcurrency(1))
	return encoder
})

// Prepared holds blobs that were compressed before it was known whether they would be saved. None of
// them is in the store. Its zero value is ready, and it is safe for concurrent use.
type Prepared struct {
	mu     sync.RWMutex
	file   *os.File // The frames are outside the heap, so that Close gives their memory back at once.
	size   uint32
	frames map[key]location
	sealed bool
}

// Preparing returns a handle whose Put only compresses into p, and saves nothing.
func (s *Store) Preparing(p *Prepared) *Store {
	handle := s.Using(p)
	handle.onlyPrepares = true
	return handle
}

// Using returns a handle whose Put does not compress again what p has.
func (s *Store) Using(p *Prepared) *Store {
	handle := *s
	handle.prepared = p
	return &handle
}

func (s *Store) prepare(id ID, data []byte) error {
	p := s.prepared
	p.mu.RLock()
	_, has := p.frames[id.key()]
	sealed := p.sealed
	p.mu.RUnlock()
	if sealed {
		return ErrNoMore
	} else if has || s.Has(id) {
		return nil
	}
	frame := buffers.Get().(*[]byte)
	defer buffers.Put(frame)
	*frame = quickEncoder().EncodeAll(data, (*frame)[:0])
	return p.add(id, *frame)
}

func (p *Prepared) add(id ID, frame []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sealed = p.sealed || int(p.size)+len(frame) > mostPrepared; p.sealed {
		return ErrNoMore
	}
	if p.file == nil {
		fd, err := unix.MemfdCreate("prepared", unix.MFD_CLOEXEC)
		if err != nil {
			return err
		}
		p.file, p.frames = os.NewFile(uintptr(fd), "prepared"), map[key]location{}
	}
	if _, err := p.file.WriteAt(frame, int64(p.size)); err != nil {
		return err
	}
	p.frames[id.key()] = location{offset: p.size, length: uint32(len(frame))}
	p.size += uint32(len(frame))
	return nil
}

// compress appends a blob's frame to record.
func (s *Store) compress(id ID, data, record []byte) []byte {
	if p := s.prepared; p != nil {
		p.mu.RLock()
		defer p.mu.RUnlock()
		if at, has := p.frames[id.key()]; has {
			whole := slices.Grow(record, int(at.length))[:len(record)+int(at.length)]
			if _, err := p.file.ReadAt(whole[len(record):], int64(at.offset)); err == nil {
				return whole
			}
		}
	}
	return s.encoder.EncodeAll(data, record)
}

// Seal makes each further attempt to prepare a blob fail.
func (p *Prepared) Seal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sealed = true
}

// Close drops the blobs.
func (p *Prepared) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file != nil {
		_ = p.file.Close() // The file is only memory.
	}
	p.file, p.frames, p.sealed = nil, nil, true
}
