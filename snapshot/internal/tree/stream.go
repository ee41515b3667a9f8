package tree

import (
	"io"

	"clawrun/internal/format/dbimage"
	"clawrun/snapshot/internal/blob"
)

// Streams keeps content that comes from no file, with the same boundaries as a file's. It implements dbimage.Blobs.
type Streams struct{ Blobs *blob.Store }

// Save stores what write writes. It is durable after the next sync of the blobs.
func (s Streams) Save(write func(io.Writer) error) (dbimage.Content, error) {
	window := buffers.Get().(*[blob.MaxSize]byte)
	defer buffers.Put(window)
	w := &streamWriter{blobs: s.Blobs, window: window[:0]}
	err := write(w)
	if err == nil && len(w.window) > 0 {
		err = w.put(w.window)
	}
	return w.content, err
}

type streamWriter struct {
	blobs   *blob.Store
	window  []byte
	content dbimage.Content
}

func (w *streamWriter) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		n := min(len(data)-written, blob.MaxSize-len(w.window))
		w.window, written = append(w.window, data[written:written+n]...), written+n
		if len(w.window) < blob.MaxSize {
			break
		} else if chunk := firstChunk(w.window, false); chunk != nil {
			err = w.put(chunk)
		} else {
			err = w.put(w.window) // A stream has no holes, so zeros are saved too.
		}
	}
	return written, err
}

func (w *streamWriter) put(chunk []byte) error {
	id, err := w.blobs.Put(chunk)
	w.content.Blobs, w.content.Size = append(w.content.Blobs, id), w.content.Size+int64(len(chunk))
	w.window = w.window[:copy(w.window, w.window[len(chunk):])]
	return err
}

// Open reads saved content, one blob at a time.
func (s Streams) Open(content dbimage.Content) io.Reader {
	return &streamReader{blobs: s.Blobs, rest: content.Blobs}
}

type streamReader struct {
	blobs         *blob.Store
	rest          [][32]byte
	buffer, piece []byte
}

func (r *streamReader) Read(into []byte) (_ int, err error) {
	for len(r.piece) == 0 {
		if len(r.rest) == 0 {
			return 0, io.EOF
		} else if r.buffer, err = r.blobs.Get(r.rest[0], r.buffer); err != nil {
			return 0, err
		}
		r.piece, r.rest = r.buffer, r.rest[1:]
	}
	n := copy(into, r.piece)
	r.piece = r.piece[n:]
	return n, nil
}

// SavePairs stores pairs in the store's CBOR.
func (s Streams) SavePairs(pairs []dbimage.Pair) (dbimage.Content, error) {
	return s.Save(func(w io.Writer) error { return Encoding.NewEncoder(w).Encode(pairs) })
}

// LoadPairs reads them back.
func (s Streams) LoadPairs(content dbimage.Content, pairs *[]dbimage.Pair) error {
	return Decoding.NewDecoder(s.Open(content)).Decode(pairs)
}
