package tree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

// Capture fills in the content of file entries. One goroutine reads, in the
// order given, while the others hash and compress. Many small files are read in parallel too.
type Capture struct {
	blobs   *blob.Store
	workers *errgroup.Group
	failed  context.Context
	lenient bool

	serial     bool
	err        error // This is a serial capture's failure.
	smallFiles int
	batch      batch
	names      map[linkedFile][]*Entry
}

// NewCapture starts a capture that saves into blobs, or only hashes if it is nil.
func NewCapture(blobs *blob.Store) *Capture {
	workers, failed := errgroup.WithContext(context.Background())
	workers.SetLimit(runtime.GOMAXPROCS(0) + 1)
	return &Capture{blobs: blobs, workers: workers, failed: failed}
}

// Lenient makes the capture take a file that is being written as it finds it, up
// to the size that was described. The writer's next change brings the rest.
func (c *Capture) Lenient() *Capture {
	c.lenient = true
	return c
}

// CaptureLatest describes and leniently captures one path.
func (o Owners) CaptureLatest(blobs *blob.Store, root *safefs.Dir, path string) (*Entry, error) {
	cursor := root.Cursor()
	defer cursor.Close()
	entry, err := o.DescribePath(cursor, path)
	if err != nil {
		return nil, err
	}
	capture := NewCapture(blobs).Lenient()
	capture.Add(cursor, path, entry)
	return entry, capture.Wait()
}

// Wait finishes the capture. Only then are the entries complete.
func (c *Capture) Wait() error {
	c.startBatch()
	defer c.fillOtherNames()
	return cmp.Or(c.workers.Wait(), c.err)
}

// Add captures the entry at path, unless it is no file or needs no more work.
// One that no longer matches its description is marked Torn. The cursor's root must stay open until Wait.
func (c *Capture) Add(cursor *safefs.Cursor, path string, entry *Entry) {
	if !entry.IsFile() || c.hasFailed() || entry.Hashed && c.blobs == nil {
		return
	} else if c.isOtherName(entry) || c.postpone(cursor.Root(), path, entry) || entry.Hashed && entry.Content.IntactIn(c.blobs) {
		return
	}
	err := c.read(cursor, path, entry)
	// After any failure the read may have stopped short, and a retry must repeat it.
	entry.Hashed = err == nil && !c.hasFailed()
	switch {
	case err == nil:
	case errors.Is(err, unix.EACCES):
		entry.Foreign = true
	case c.lenient && (safefs.IsMissing(err) || errors.Is(err, io.EOF)):
		// The file was truncated or removed. What was read is kept, with zeros for the rest.
		entry.Hashed = true
	case safefs.IsMissing(err), errors.Is(err, io.EOF), errors.Is(err, unix.ENXIO):
		entry.Torn = true
	default:
		c.start(func() error { return err })
	}
}

func (c *Capture) read(cursor *safefs.Cursor, path string, entry *Entry) error {
	content := &entry.Content
	content.Chunks, content.Sparse, content.Unread = nil, nil, nil
	if content.Size == 0 {
		return nil
	}
	file, err := cursor.Open(path, unix.S_IFREG)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := c.checkUntouched(file, entry); err != nil {
		return err
	}
	if holes, err := findHoles(file, content.Size); err != nil {
		return err
	} else if holes != nil {
		content.Sparse = new(holes)
	}
	// Workers write through pointers into Chunks, so it must never be reallocated.
	content.Chunks = make([]Chunk, 0, content.mostChunks())
	for start, spans := int64(0), content.data(); len(spans) > 0; {
		if start >= spans[0].End {
			spans = spans[1:]
			continue
		}
		start += max(0, spans[0].Start-start) / blob.MaxSize * blob.MaxSize // Skipping whole chunks keeps the boundaries where reading the hole would put them.
		buffer := buffers.Get().(*[blob.MaxSize]byte)
		window := buffer[:min(blob.MaxSize, content.Size-start)]
		if _, err := file.ReadAt(window, start); err != nil || c.hasFailed() {
			return err
		}
		piece := firstChunk(window, content.Size-start <= blob.MaxSize)
		if piece == nil {
			buffers.Put(buffer)
			start += blob.MaxSize
			continue
		}
		content.Chunks = append(content.Chunks, Chunk{Offset: start})
		start += int64(len(piece))
		chunk := &content.Chunks[len(content.Chunks)-1]
		c.start(func() (err error) {
			defer panics.Recover(&err)
			defer buffers.Put(buffer)
			if c.blobs == nil {
				chunk.ID = blob.Sum(piece)
				return nil
			}
			chunk.ID, err = c.blobs.Put(piece)
			return err
		})
	}
	return c.checkUntouched(file, entry)
}

// checkUntouched returns io.EOF, as a short read would, if file has changed.
func (c *Capture) checkUntouched(file *safefs.Node, entry *Entry) error {
	stat, err := file.Info()
	if err == nil && !c.lenient && !entry.Untouched(&stat) {
		return io.EOF
	}
	return err
}

func findHoles(file *safefs.Node, size int64) ([]Span, error) {
	var holes []Span
	for offset := int64(0); offset < size; {
		start, end, err := file.NextData(offset)
		if errors.Is(err, io.EOF) {
			start, end = size, size
		} else if err != nil {
			return nil, err
		}
		if start > offset {
			holes = append(holes, Span{Start: offset, End: min(start, size)})
		}
		offset = end
	}
	return holes, nil
}
