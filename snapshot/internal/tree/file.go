package tree

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

// File is a regular file of a draft, open for reading at any offset.
type File struct {
	Size   int64
	real   *safefs.Node
	saved  *Reader
	blocks map[int64][]byte
}

// Open opens a regular file. For anything else, the error is fs.ErrNotExist.
func (d *Draft) Open(name string) (*File, error) {
	cursor := d.Root.Cursor()
	defer cursor.Close()
	entry, err := d.at(cursor, name)
	if err != nil || !entry.IsFile() {
		return nil, errors.Join(err, fs.ErrNotExist)
	}
	file := &File{Size: entry.Content.Size, blocks: map[int64][]byte{}}
	if d.Changed(name) {
		if entry.Content.SavedIn(d.Blobs) {
			file.saved = entry.Content.Reader(d.Blobs)
			return file, nil
		}
		if name = d.origin(entry); name == "" {
			return nil, blob.ErrUnavailable
		}
	}
	if file.real, err = cursor.Open(name, unix.S_IFREG); err != nil {
		return nil, err
	}
	if entry.IsUnread() {
		file.saved = entry.Content.Reader(d.Blobs)
	}
	return file, nil
}

// origin returns the real path of a file that is only moved or adjusted, and so is not saved.
func (d *Draft) origin(entry *Entry) string {
	if entry.IsUnread() && entry.Content.Unread.Origin != "" {
		return entry.Content.Unread.Origin
	}
	fingerprint := func(entry *Entry) (sum blob.ID) {
		for _, chunk := range entry.Content.Chunks {
			sum = blob.Sum(append(sum[:], chunk.ID[:]...))
		}
		return sum
	}
	if d.origins == nil {
		d.origins = map[blob.ID]string{}
		for change := range All(d.Changes) {
			if change.Before.IsFile() {
				d.origins[fingerprint(change.Before)] = change.Path
			}
		}
	}
	return d.origins[fingerprint(entry)]
}

// ErrTooLarge means that a file is larger than its reader allows.
var ErrTooLarge = errors.New("the file is too large")

// ReadFile returns the whole of a regular file of at most largest bytes.
func (d *Draft) ReadFile(name string, largest int64) ([]byte, error) {
	file, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	return file.readAll(largest)
}

// readAll closes the file.
func (f *File) readAll(largest int64) (data []byte, err error) {
	defer f.Close()
	if f.Size > largest {
		return nil, ErrTooLarge
	}
	data = make([]byte, f.Size)
	_, err = f.fill(data, 0)
	return data, err
}

// fill is ReadAt without the cache.
func (f *File) fill(buffer []byte, offset int64) (int, error) {
	if f.saved == nil {
		return f.real.ReadAt(buffer, offset)
	}
	return joined{f.real, f.saved}.ReadAt(buffer, offset)
}

// Bytes returns the whole content of a file of at most largest bytes, and nil for no entry.
func (e *Entry) Bytes(blobs *blob.Store, largest int64) ([]byte, error) {
	if e == nil {
		return nil, nil
	}
	if e.Content.Size > largest || e.IsUnread() {
		return nil, ErrTooLarge
	}
	reader, data := e.Content.Reader(blobs), make([]byte, e.Content.Size)
	defer reader.Close()
	_, err := io.ReadFull(reader, data)
	return data, err
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(buffer []byte, offset int64) (done int, err error) {
	for done < len(buffer) {
		if offset < 0 || offset >= f.Size {
			return done, io.EOF
		}
		rest, err := f.from(offset)
		if err != nil {
			return done, err
		}
		copied := copy(buffer[done:], rest)
		done, offset = done+copied, offset+int64(copied)
	}
	return done, nil
}

func (f *File) from(offset int64) (_ []byte, err error) {
	const cached = 16 << 20
	size := int64(16 << 10)
	if f.real == nil {
		size = blob.MaxSize
	}
	start := offset - offset%size
	if f.blocks[start] == nil {
		if int64(len(f.blocks))*size >= cached {
			clear(f.blocks)
		}
		block := make([]byte, min(size, f.Size-start))
		if _, err = f.fill(block, start); err != nil {
			return nil, err
		}
		f.blocks[start] = block
	}
	return f.blocks[start][offset-start:], nil
}

// Close releases the file.
func (f *File) Close() {
	if f.saved != nil {
		f.saved.Close()
	}
	if f.real != nil {
		f.real.Close()
	}
}

// SaveBytes stores data as the content of a file.
func SaveBytes(blobs *blob.Store, data []byte) (Content, error) {
	chunks, err := chunksOf(blobs, bytes.NewReader(data), 0, int64(len(data)))
	return Content{Size: int64(len(data)), Chunks: chunks}, err
}

// putOrSum only hashes the piece if blobs is nil.
func putOrSum(blobs *blob.Store, piece []byte) (blob.ID, error) {
	if blobs == nil {
		return blob.Sum(piece), nil
	}
	return blobs.Put(piece)
}
