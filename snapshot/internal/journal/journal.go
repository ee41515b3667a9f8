// Package journal is an append-only, hash-chained log of opaque records.
//
// A frame is the magic, the payload's length (32 bits, little-endian), the hash
// of the frame before, the payload, and the BLAKE3 hash of all those.
package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/zeebo/blake3"
	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
)

const (
	magic      = "CLJ1"
	hashSize   = 32
	headerSize = len(magic) + 4 + hashSize
)

// Journal is an open log. It is safe for concurrent use.
type Journal struct {
	file   *os.File
	breaks int

	mu   sync.Mutex
	size int64
	last [hashSize]byte
}

// Open opens or creates the log at path, and calls visit with each intact
// record, oldest first.
//
// Nothing is ever cut from the file. Bytes that are no frame are stepped over:
// a write torn by a crash leaves the chain whole, since the next frame links to
// the last intact one, while a record damaged later shows as a break.
func Open(path string, visit func(payload []byte) error) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{file: file}
	if err := j.load(visit); err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", path, err), file.Close())
	}
	if j.size == 0 {
		if err := safefs.SyncDir(filepath.Dir(path)); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return j, nil
}

func (j *Journal) load(visit func([]byte) error) error {
	data, err := io.ReadAll(j.file)
	if err != nil {
		return err
	}
	j.size = int64(len(data))
	for {
		start := bytes.Index(data, []byte(magic))
		if start < 0 {
			return nil
		}
		data = data[start:]
		end, intact := frameEnd(data)
		if !intact {
			data = data[len(magic):]
			continue
		}
		if !bytes.Equal(data[headerSize-hashSize:headerSize], j.last[:]) {
			j.breaks++
		}
		if err := visit(data[headerSize:end]); err != nil {
			return err
		}
		j.last = [hashSize]byte(data[end:])
		data = data[end+hashSize:]
	}
}

// frameEnd returns where the payload of the frame at the start of data ends.
func frameEnd(data []byte) (end int, intact bool) {
	if len(data) < headerSize {
		return 0, false
	}
	end = headerSize + int(binary.LittleEndian.Uint32(data[len(magic):]))
	return end, end+hashSize <= len(data) && blake3.Sum256(data[:end]) == [hashSize]byte(data[end:])
}

// Breaks counts the places where Open found records missing from the chain.
func (j *Journal) Breaks() int { return j.breaks }

// Append adds a record. It survives the process at once, and the machine after Sync.
func (j *Journal) Append(payload []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	frame := append(make([]byte, 0, headerSize+len(payload)+hashSize), magic...)
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(payload)))
	frame = append(append(frame, j.last[:]...), payload...)
	hash := blake3.Sum256(frame)
	frame = append(frame, hash[:]...)
	if _, err := j.file.WriteAt(frame, j.size); err != nil {
		return err
	}
	j.size += int64(len(frame))
	j.last = hash
	return nil
}

// Sync makes every appended record durable.
func (j *Journal) Sync() error {
	return os.NewSyscallError("sync the journal", unix.Fdatasync(int(j.file.Fd())))
}

// Close syncs and closes the log.
func (j *Journal) Close() error { return errors.Join(j.Sync(), j.file.Close()) }
