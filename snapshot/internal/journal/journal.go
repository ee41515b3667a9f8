// Package journal is an append-only, hash-chained log of opaque records.
//
// A frame is the magic, the payload's length (32 bits, little-endian), the hash
// of the frame before, the payload, and the BLAKE3 hash of all those.
package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// ErrDamaged means that no intact frame is where one was.
var ErrDamaged = errors.New("a record of the journal is damaged")

// Journal is an open log. Sync may be called at any time; the rest, by one caller at a time.
type Journal struct {
	path string
	head Head

	swapping sync.RWMutex
	file     *os.File
	unnamed  atomic.Bool // The file's directory entry may not be durable yet.

	syncing sync.Mutex // Syncs take turns, since the kernel reports a failed write to only one of them.
	synced  int64      // Everything before this offset is durable.
	failed  bool       // The last sync failed.
}

func successor(path string) string { return path + ".new" }

// Open opens or creates the log at path. Replay must come next.
func Open(path string) (*Journal, error) {
	_ = os.Remove(successor(path)) // An interrupted Rewrite may have left it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	j := &Journal{path: path, file: file}
	j.unnamed.Store(true)
	return j, nil
}

// Head returns the log's present end.
func (j *Journal) Head() Head { return j.head }

// Continues reports whether the log still has the end that it once had.
func (j *Journal) Continues(earlier Head) bool {
	var hash [hashSize]byte
	_, err := j.file.ReadAt(hash[:], earlier.Size-hashSize)
	return err == nil && hash == earlier.Hash
}

// Replay visits the records after from, oldest first. If the log no longer holds
// the frame that ended at known, that is a last break, with no payload, and the
// chain goes on from that frame, so that the loss stays plain.
func (j *Journal) Replay(from, known Head, visit func(Record) error) error {
	info, err := j.file.Stat()
	if err != nil {
		return err
	}
	data := make([]byte, max(0, info.Size()-from.Size))
	if _, err := j.file.ReadAt(data, from.Size); err != nil {
		return err
	}
	met := known.Hash == from.Hash
	last, err := scan(data, from, func(record Record) error {
		met = met || record.hash == known.Hash || record.previous == known.Hash
		return visit(record)
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", j.path, err)
	}
	if j.head = (Head{info.Size(), last.Hash}); met {
		return nil
	}
	j.head.Hash = known.Hash
	return visit(Record{Offset: j.head.Size, Break: true, Debris: data[last.Size-from.Size:]})
}

// Read returns the payload of the record at an offset.
func (j *Journal) Read(offset int64) ([]byte, error) {
	const usual = 1024
	frame := make([]byte, usual)
	size, err := j.file.ReadAt(frame, offset)
	if frame = frame[:size]; size == usual && frameSize(frame) > usual && frameSize(frame) <= j.size()-offset {
		frame = make([]byte, frameSize(frame))
		_, err = j.file.ReadAt(frame, offset)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if payload, intact := payloadOf(frame); intact {
		return payload, nil
	}
	return nil, ErrDamaged
}

// Frames is a copy of a log.
type Frames []byte

// Copy reads the whole log.
func (j *Journal) Copy() (Frames, error) {
	data := make([]byte, j.head.Size)
	_, err := j.file.ReadAt(data, 0)
	return data, err
}

// Each visits the intact frames, oldest first.
func (f Frames) Each(visit func(payload, hash, previous []byte) error) error {
	_, err := scan(f, Head{}, func(record Record) error { return visit(record.Payload, record.hash[:], record.previous[:]) })
	return err
}

// size is the file's, since during a replay the head is not known yet.
func (j *Journal) size() int64 {
	if info, err := j.file.Stat(); err == nil {
		return info.Size()
	}
	return j.head.Size
}

// Append adds a record. It survives the process at once, and the machine after Sync.
func (j *Journal) Append(payload []byte) (offset int64, err error) {
	frame, next := j.head.frame(payload)
	if _, err := j.file.WriteAt(frame, j.head.Size); err != nil {
		return 0, err
	}
	offset, j.head = j.head.Size, next
	return offset, nil
}

// Rewrite replaces the log, in one rename, by one of the payload first and the
// records at offsets, which it updates. The new log is durable after Sync. It calls
// step before each change, which that can fail.
func (j *Journal) Rewrite(first []byte, offsets []int64, step func(name string) error) (err error) {
	if err := step("copy journal"); err != nil {
		return err
	}
	file, err := os.OpenFile(successor(j.path), os.O_CREATE|os.O_RDWR|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	head, err := j.copyTo(file, first, offsets)
	for _, next := range []func() error{
		func() error { return step("sync new journal") }, file.Sync,
		func() error { return step("replace journal") }, func() error { return os.Rename(file.Name(), j.path) },
	} {
		if err == nil {
			err = next()
		}
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	j.swapping.Lock()
	defer j.swapping.Unlock()
	_ = j.file.Close() // The new file has every record that is still needed.
	j.file, j.head, j.synced, j.failed = file, head, head.Size, false
	j.unnamed.Store(true)
	return nil
}

func (j *Journal) copyTo(file *os.File, first []byte, offsets []int64) (Head, error) {
	output := bufio.NewWriterSize(file, 1<<20)
	frame, head := Head{}.frame(first)
	_, _ = output.Write(frame) // Flush reports a failure.
	for i, offset := range offsets {
		payload, err := j.Read(offset)
		if err != nil {
			return head, err
		}
		offsets[i] = head.Size
		frame, head = head.frame(payload)
		_, _ = output.Write(frame)
	}
	return head, output.Flush()
}

// Sync makes every appended record durable.
func (j *Journal) Sync() error {
	j.swapping.RLock()
	defer j.swapping.RUnlock()
	if j.unnamed.Load() {
		if err := safefs.SyncDir(filepath.Dir(j.path)); err != nil {
			return err
		}
		j.unnamed.Store(false)
	}
	j.syncing.Lock()
	defer j.syncing.Unlock()
	info, err := j.file.Stat()
	if err == nil && j.failed {
		// After a failure the kernel calls the pages clean, and the next sync would succeed without them.
		_, err = io.Copy(io.NewOffsetWriter(j.file, j.synced), io.NewSectionReader(j.file, j.synced, info.Size()-j.synced))
	}
	if err == nil {
		err = os.NewSyscallError("sync the journal", unix.Fdatasync(int(j.file.Fd())))
	}
	if j.failed = err != nil; !j.failed {
		j.synced = info.Size()
	}
	return err
}

// Close closes the log, without syncing it.
func (j *Journal) Close() error { return j.file.Close() }
