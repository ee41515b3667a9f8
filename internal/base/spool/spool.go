// Package spool keeps data out of memory, in a file that has no name and so never outlives the process.
package spool

import (
	"bytes"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// File takes pieces of data. It is safe for concurrent use. Its space is freed by Close, or once no piece is reachable.
type File struct {
	dir  string
	mu   sync.Mutex
	file *os.File
	size int64
}

// New returns a spool on the volume of dir. The file is made when the first piece is added.
func New(dir string) *File { return &File{dir: dir} }

// Piece is data that was added to a spool.
type Piece struct {
	file   *os.File
	offset int64
	size   int
	kept   []byte // This has the data if the disk would not take it.
}

// Add copies data. It never fails: on a full disk the data stays in memory, so that work which frees space can go on.
func (f *File) Add(data []byte) Piece {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.write(data); err != nil {
		return Piece{size: len(data), kept: bytes.Clone(data)}
	}
	f.size += int64(len(data))
	return Piece{file: f.file, offset: f.size - int64(len(data)), size: len(data)}
}

func (f *File) write(data []byte) (err error) {
	if f.file == nil {
		if f.file, err = createUnnamed(f.dir); err != nil {
			return err
		}
	}
	if _, err = f.file.WriteAt(data, f.size); err != nil {
		err = errors.Join(err, f.file.Truncate(f.size))
	}
	return err
}

func createUnnamed(dir string) (*os.File, error) {
	file, err := os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
	if !errors.Is(err, unix.EOPNOTSUPP) {
		return file, err
	}
	if file, err = os.CreateTemp(dir, "spool-*.new"); err == nil {
		_ = os.Remove(file.Name()) // The name marks the file as garbage, should it stay.
	}
	return file, err
}

// Close frees the space. The pieces must not be read afterwards.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil {
		_ = f.file.Close() // Nothing in it is needed any more.
	}
}

// Size returns the length of the data.
func (p Piece) Size() int { return p.size }

// Read fills into with the data from an offset on, which must lie within the piece.
func (p Piece) Read(into []byte, offset int) error {
	if p.file == nil {
		copy(into, p.kept[offset:])
		return nil
	}
	_, err := p.file.ReadAt(into, p.offset+int64(offset))
	return err
}
