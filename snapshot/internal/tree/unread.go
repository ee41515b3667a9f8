package tree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

// Large is the size from which a file is not read for a change that leaves its bytes alone.
const Large = 16 << 20

// Unread is the start of a file that no change has destroyed, and that was therefore neither hashed nor saved.
// The content's first chunk stands in for it. That chunk's ID is the file's inode number and a hash of
// samples, and names no blob, so code that knows nothing of this finds the content missing and never takes it for zeros.
type Unread struct {
	Size int64 `cbor:"1,keyasint"`
	// Origin is the real path of a file that starts with these bytes, once a draft has found one.
	Origin string `cbor:"-"`
}

const (
	inodeBytes   = 8
	sampleSize   = 4 << 10
	sampleCount  = 16
	leastSampled = 1 << 20 // A smaller file is unread only among very many, where even opening each is too slow.
)

// SavedFrom returns the offset of the first byte that the chunks hold.
func (c Content) SavedFrom() int64 {
	if c.Unread == nil {
		return 0
	}
	return c.Unread.Size
}

// SavedChunks returns the chunks that name blobs.
func (c Content) SavedChunks() []Chunk {
	if c.Unread == nil || len(c.Chunks) == 0 {
		return c.Chunks
	}
	return c.Chunks[1:]
}

// IsUnread reports whether there is an entry, and the start of its content is unread.
func (e *Entry) IsUnread() bool {
	return e != nil && e.Content.Unread != nil && len(e.Content.Chunks) > 0
}

// Resizes reports whether a change only adds to or takes from the end of a file whose start is unread.
func (c Change) Resizes() bool {
	return c.Before.IsUnread() && c.After.IsUnread() && c.Before.Content.Chunks[0] == c.After.Content.Chunks[0] && !c.Before.SameData(c.After)
}

// NeedsWhole reports whether the store must have all of the content of both sides.
func (c Change) NeedsWhole() bool { return c.NeedsContent() && !c.Resizes() }

// inode returns the number in the stand-in chunk.
func (c Content) inode() uint64 { return binary.LittleEndian.Uint64(c.Chunks[0].ID[:]) }

// in returns the content with its unread start taken from another file.
func (c Content) in(inode uint64, origin string) Content {
	c.Unread, c.Chunks = &Unread{Size: c.Unread.Size, Origin: origin}, slices.Clone(c.Chunks)
	binary.LittleEndian.PutUint64(c.Chunks[0].ID[:], inode)
	return c
}

// sample hashes a few blocks, spread over the first size bytes of a file. Below leastSampled it does not use the file.
func sample(file io.ReaderAt, size int64) (blob.ID, error) {
	data := binary.LittleEndian.AppendUint64(nil, uint64(size))
	for i := int64(0); i < sampleCount && size >= leastSampled; i++ {
		data = append(data, make([]byte, sampleSize)...)
		if _, err := file.ReadAt(data[len(data)-sampleSize:], (size-sampleSize)/(sampleCount-1)*i); err != nil {
			return blob.ID{}, err
		}
	}
	return blob.Sum(data), nil
}

// chunksOf divides the bytes between two offsets, and saves them unless blobs is nil.
func chunksOf(blobs *blob.Store, file io.ReaderAt, from, to int64) (chunks []Chunk, err error) {
	if from >= to {
		return nil, nil
	}
	buffer := buffers.Get().(*[blob.MaxSize]byte)
	defer buffers.Put(buffer)
	for from < to {
		window := buffer[:min(blob.MaxSize, to-from)]
		if _, err := file.ReadAt(window, from); err != nil {
			return nil, err
		}
		piece := firstChunk(window, to-from <= blob.MaxSize)
		if piece == nil {
			from += blob.MaxSize
			continue
		}
		id, err := putOrSum(blobs, piece)
		if err != nil {
			return nil, err
		}
		chunks, from = append(chunks, Chunk{Offset: from, ID: id}), from+int64(len(piece))
	}
	return chunks, nil
}

// describeEnd returns the content of a file's first size bytes, of which it reads and saves only those from unread on.
func describeEnd(blobs *blob.Store, file io.ReaderAt, unread, size int64) (Content, error) {
	id, err := sample(file, unread)
	if err != nil {
		return Content{}, err
	}
	chunks, err := chunksOf(blobs, file, unread, size)
	return Content{Size: size, Unread: &Unread{Size: unread}, Chunks: append([]Chunk{{ID: id}}, chunks...)}, err
}

// startsLike reports whether two unread contents have the same samples.
func (c Content) startsLike(other Content) bool {
	return bytes.Equal(c.Chunks[0].ID[inodeBytes:], other.Chunks[0].ID[inodeBytes:])
}

// lazyFile opens its file at the first read, which most small files never get.
type lazyFile struct {
	open func() (*File, error)
	file *File
}

func realFile(cursor *safefs.Cursor, name string) *lazyFile {
	return &lazyFile{open: func() (*File, error) {
		node, err := cursor.Open(name, unix.S_IFREG)
		return &File{real: node}, err
	}}
}

func (l *lazyFile) ReadAt(buffer []byte, offset int64) (int, error) {
	if l.file == nil {
		file, err := l.open()
		if err != nil {
			return 0, err
		}
		l.file = file
	}
	return l.file.fill(buffer, offset)
}

func (l *lazyFile) close() {
	if l.file != nil {
		l.file.Close()
	}
}

// isElusive reports whether an error means only that a file has gone or shrunk, or may not be read.
func isElusive(err error) bool {
	return safefs.IsMissing(err) || errors.Is(err, io.EOF) || errors.Is(err, unix.EACCES)
}

// LeaveUnread fills in the content of the file at a path without reading its first unread bytes, and saves the rest
// unless blobs is nil. inode tells those bytes from any other file's. It reports false if the file could not be read as described.
func (e *Entry) LeaveUnread(blobs *blob.Store, cursor *safefs.Cursor, name string, unread int64, inode uint64) (bool, error) {
	file := realFile(cursor, name)
	defer file.close()
	content, err := describeEnd(blobs, file, unread, e.Content.Size)
	if isElusive(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	binary.LittleEndian.PutUint64(content.Chunks[0].ID[:], inode)
	e.Content, e.Hashed = content, true
	return true, nil
}

// UnreadBefore returns how much of a file of this size stays unread when it is appended to. The rest is the context of the diff.
func UnreadBefore(size int64) int64 { return size - 4<<10 }

// Moved sums up the files that an operation has moved, other than the large ones.
type Moved struct{ count, size int64 }

// Add counts a file.
func (m *Moved) Add(e *Entry) {
	if e.IsFile() && e.Content.Size < Large {
		m.count, m.size = m.count+1, m.size+e.Content.Size
	}
}

// Many reports whether they would take long to read. Fewer are hashed, so that a rollback can tell a later touch from an edit.
func (m Moved) Many() bool { return m.count > 1000 || m.size >= Large }
