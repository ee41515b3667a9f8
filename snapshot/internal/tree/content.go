package tree

import (
	"cmp"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

// Content is the bytes of a file; what no chunk covers is zero. Equal bytes give
// equal chunks, wherever the holes lie.
type Content struct {
	Size   int64   `cbor:"1,keyasint,omitempty"`
	Chunks []Chunk `cbor:"2,keyasint,omitempty"`
	Sparse *[]Span `cbor:"3,keyasint,omitempty"` // A pointer saves room, since most files have no holes.
	Unread *Unread `cbor:"4,keyasint,omitempty"`
}

// Holes returns the spans that take no space on disk.
func (c Content) Holes() []Span {
	if c.Sparse == nil {
		return nil
	}
	return *c.Sparse
}

// Chunk is a blob and the offset at which it belongs.
type Chunk struct {
	_      struct{} `cbor:",toarray"`
	Offset int64
	ID     blob.ID
}

// Span is the bytes from Start up to End.
type Span struct {
	_     struct{} `cbor:",toarray"`
	Start int64
	End   int64
}

var buffers = sync.Pool{New: func() any { return new([blob.MaxSize]byte) }}

// SavedIn reports whether blobs holds all of the content.
func (c Content) SavedIn(blobs *blob.Store) bool {
	return !slices.ContainsFunc(c.Chunks, func(chunk Chunk) bool { return !blobs.Has(chunk.ID) })
}

// IntactIn is SavedIn, and reads all of it to be sure.
func (c Content) IntactIn(blobs *blob.Store) bool {
	if len(c.Chunks) <= 1 {
		return len(c.Chunks) == 0 || blobs.Intact(c.Chunks[0].ID)
	} else if !c.SavedIn(blobs) {
		return false
	}
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	for _, chunk := range c.Chunks {
		checks.Go(func() (err error) {
			defer panics.Recover(&err)
			if !blobs.Intact(chunk.ID) {
				return blob.ErrUnavailable
			}
			return nil
		})
	}
	return checks.Wait() == nil
}

// search returns the index of the first chunk from offset on, and whether it starts just there.
func (c Content) search(offset int64) (int, bool) {
	return slices.BinarySearchFunc(c.Chunks, offset, func(chunk Chunk, offset int64) int { return cmp.Compare(chunk.Offset, offset) })
}

// data returns the spans between the holes.
func (c Content) data() []Span {
	var spans []Span
	var start int64
	for _, hole := range append(slices.Clip(c.Holes()), Span{Start: c.Size, End: c.Size}) {
		if hole.Start > start {
			spans = append(spans, Span{Start: start, End: hole.Start})
		}
		start = hole.End
	}
	return spans
}

// WriteFile fills the empty file with the content, and leaves the holes unwritten.
func (c Content) WriteFile(file *safefs.Node, blobs *blob.Store) error {
	reader := c.Reader(blobs)
	defer reader.Close()
	for _, span := range c.data() {
		for offset := span.Start; offset < span.End; {
			piece, err := reader.at(offset)
			if err != nil {
				return err
			}
			written, err := file.WriteAt(piece[:min(int64(len(piece)), span.End-offset)], offset)
			if err != nil {
				return err
			}
			offset += int64(written)
		}
	}
	if len(c.Holes()) == 0 {
		return nil
	}
	return file.Truncate(c.Size)
}

// WriteOver takes a file from the content old to c, and writes only the chunks that differ.
// The size changes first, so that what another program appends meanwhile stays.
func (c Content) WriteOver(file *safefs.Node, old Content, blobs *blob.Store) error {
	if err := file.Truncate(c.Size); err != nil {
		return err
	}
	reader := c.Reader(blobs)
	defer reader.Close()
	for offset := c.SavedFrom(); offset < c.Size; {
		piece, err := reader.at(offset)
		i, saved := c.search(offset)
		j, was := old.search(offset)
		if err == nil && (!saved || !was || c.Chunks[i] != old.Chunks[j]) {
			_, err = file.WriteAt(piece, offset)
		}
		if err != nil {
			return err
		}
		offset += int64(len(piece))
	}
	return nil
}

// Reader streams saved content, holding one chunk at a time.
type Reader struct {
	content Content
	blobs   *blob.Store
	buffer  *[blob.MaxSize]byte
	piece   []byte
	start   int64 // piece starts at this offset in the content.
	offset  int64 // The next Read starts here.
}

// Reader opens the content. Close it after use.
func (c Content) Reader(blobs *blob.Store) *Reader {
	return &Reader{content: c, blobs: blobs, buffer: buffers.Get().(*[blob.MaxSize]byte)}
}

// Close releases the reader's buffer.
func (r *Reader) Close() { buffers.Put(r.buffer) }

// at returns at least one byte from offset on, which must be inside the content.
func (r *Reader) at(offset int64) ([]byte, error) {
	if offset < r.start || offset >= r.start+int64(len(r.piece)) {
		if err := r.load(offset); err != nil {
			return nil, err
		}
	}
	return r.piece[offset-r.start:], nil
}

func (r *Reader) load(offset int64) (err error) {
	if offset < r.content.SavedFrom() {
		return blob.ErrUnavailable
	}
	chunks, end := r.content.SavedChunks(), r.content.Size
	next, _ := Content{Chunks: chunks}.search(offset + 1)
	if next < len(chunks) {
		end = min(end, chunks[next].Offset)
	}
	if next > 0 && offset-chunks[next-1].Offset < blob.MaxSize {
		r.start = chunks[next-1].Offset
		r.piece, err = r.blobs.Get(chunks[next-1].ID, r.buffer[:])
		if reached := r.start + int64(len(r.piece)); err != nil || reached > end || r.start < 0 {
			r.piece = nil
			return cmp.Or(err, blob.ErrUnavailable)
		} else if offset < reached {
			return nil
		}
	}
	r.start, r.piece = offset, r.buffer[:min(blob.MaxSize, end-offset)]
	clear(r.piece)
	return nil
}

func (r *Reader) Read(buffer []byte) (int, error) {
	if r.offset >= r.content.Size {
		return 0, io.EOF
	}
	piece, err := r.at(r.offset)
	n := copy(buffer, piece)
	r.offset += int64(n)
	return n, err
}
