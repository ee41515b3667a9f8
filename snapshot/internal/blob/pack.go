package blob

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// A pack, NUMBER.pack, is a run of records: a blob's ID, its compressed length
// (32 bits, little-endian) and one zstd frame.
//
// NUMBER.idx repeats each record's header, followed by a CRC-32 of that
// header and the record's offset. An entry is written only once its record is
// durable, so what the index lists can be trusted unread, and what lies beyond
// is checked before it is believed. The index can always be rebuilt.
const (
	recordHeaderSize = len(ID{}) + 4
	indexEntrySize   = recordHeaderSize + 4
	// Collecting a pack needs this much free space at most.
	packTargetSize = 64 << 20
	// Collecting a pack holds a list of its records in memory.
	packTargetRecords = 1 << 18
	maxCompressed     = 2 * MaxSize
	zstdMagic         = "\x28\xb5\x2f\xfd"
)

type pack struct {
	number     int64
	packNumber uint32
	path       string
	file       *os.File
	identity   fs.FileInfo
	size       int64 // This is the length of the unbroken run of records at the pack's start.
	sealed     bool  // No more records are appended to the pack.
	settled    int64 // Operations may depend on the records up to this offset.
	synced     int64 // The records up to this offset are durable and indexed.
	records    int   // This many records were added to that run, though some may have been dropped since.
	listed     int64 // The index has this many records.
}

func packPath(dir string, number int64) string {
	return filepath.Join(dir, fmt.Sprintf("%010d.pack", number))
}

func (p *pack) indexPath() string { return strings.TrimSuffix(p.path, ".pack") + ".idx" }

// packNumbers lists the packs in dir, oldest first.
func packNumbers(dir string) ([]int64, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var numbers []int64
	for _, file := range files {
		number, err := strconv.ParseInt(strings.TrimSuffix(file.Name(), ".pack"), 10, 64)
		if err == nil && filepath.Base(packPath(dir, number)) == file.Name() {
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}

func openPack(path string, number int64, flags int) (*pack, error) {
	file, err := os.OpenFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	identity, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &pack{number: number, path: path, file: file, identity: identity}, nil
}

func createPack(dir string, number int64) (*pack, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	p, err := openPack(packPath(dir, number), number, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	// The index is emptied, since it may be left over from an earlier pack of this name.
	err = errors.Join(os.WriteFile(p.indexPath(), nil, 0o600), safefs.SyncDir(dir), safefs.SyncDir(filepath.Dir(dir)))
	if err != nil {
		return nil, errors.Join(err, p.file.Close(), os.Remove(p.path))
	}
	return p, nil
}

// load calls found for each of the pack's blobs.
func (p *pack) load(found func(ID, location), verify func(ID, []byte) bool) error {
	if index, err := os.OpenFile(p.indexPath(), os.O_RDWR, 0); err == nil { // Without an index, the whole pack is scanned.
		entries, entry := bufio.NewReaderSize(index, 64<<10), make([]byte, indexEntrySize)
		for ; ; p.listed++ {
			header := entry[:recordHeaderSize]
			if _, err := io.ReadFull(entries, entry); err != nil || !fits(header, p.identity.Size()-p.size) ||
				checksum(header, p.size) != binary.LittleEndian.Uint32(entry[recordHeaderSize:]) {
				break
			}
			found(ID(header), p.advance(header))
		}
		// Once a bad entry was repaired, those after it would be believed again, unread.
		if info, err := index.Stat(); err == nil && info.Size() > p.listed*int64(indexEntrySize) {
			_, _ = index.Truncate(p.listed*int64(indexEntrySize)), index.Sync()
		}
		_ = index.Close()
	}
	p.synced = p.size
	// No pack is written past this length, and an offset has 32 bits.
	rest := make([]byte, min(p.identity.Size(), 8*packTargetSize)-min(p.size, 8*packTargetSize))
	if _, err := p.file.ReadAt(rest, p.size); err != nil {
		return err
	}
	for at := p.size; len(rest) > recordHeaderSize; {
		length := recordHeaderSize + int(compressedLength(rest))
		switch {
		case !fits(rest, int64(len(rest))) || !verify(ID(rest), rest[recordHeaderSize:length]):
			// Damage costs only its own record: the next one is found by its frame.
			if length = 1 + bytes.Index(rest[recordHeaderSize+1:], []byte(zstdMagic)); length == 0 {
				length = len(rest)
			}
		case at == p.size:
			found(ID(rest), p.advance(rest))
		default:
			found(ID(rest), p.locate(rest, at))
		}
		at, rest = at+int64(length), rest[length:]
	}
	p.sealed, p.settled = p.size != p.identity.Size(), p.size
	return nil
}

func compressedLength(header []byte) uint32 { return binary.LittleEndian.Uint32(header[len(ID{}):]) }

func fits(header []byte, room int64) bool {
	length := compressedLength(header)
	return length <= maxCompressed && int64(recordHeaderSize)+int64(length) <= room
}

func checksum(header []byte, offset int64) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(header), crc32.IEEETable, binary.LittleEndian.AppendUint32(nil, uint32(offset)))
}

func (p *pack) locate(header []byte, at int64) location {
	return location{p.packNumber, uint32(at) + uint32(recordHeaderSize), compressedLength(header)}
}

// advance steps over the record with this header.
func (p *pack) advance(header []byte) location {
	saved := p.locate(header, p.size)
	p.size += saved.recordSize()
	p.records++
	return saved
}

func (p *pack) hasRoom() bool {
	return !p.sealed && p.size < packTargetSize && p.records < packTargetRecords
}

func (p *pack) isCurrent(number int64) bool {
	onDisk, err := os.Stat(p.path)
	return p.number == number && err == nil && os.SameFile(onDisk, p.identity) && onDisk.Size() >= p.size
}

func (p *pack) sizeOnDisk() int64 {
	if info, err := p.file.Stat(); err == nil {
		return info.Size()
	}
	return p.size
}

// append fills in the header of record, as far as id goes, and writes it.
func (p *pack) append(id, record []byte) (location, error) {
	copy(record, id)
	binary.LittleEndian.PutUint32(record[len(ID{}):], uint32(len(record)-recordHeaderSize))
	if _, err := p.file.WriteAt(record, p.size); err != nil {
		return location{}, err
	}
	return p.advance(record), nil
}

func (p *pack) syncData() error {
	if err := unix.Fdatasync(int(p.file.Fd())); err != nil {
		return &fs.PathError{Op: "sync", Path: p.path, Err: err}
	}
	return nil
}

func (p *pack) sync() error {
	if p.synced == p.size {
		return nil
	}
	if err := p.syncData(); err != nil {
		return err
	}
	p.extendIndex()
	return nil
}

// extendIndex lists the records that have become durable. A failure costs a scan at the next start, no more.
func (p *pack) extendIndex() {
	defer func() { p.synced, p.settled = p.size, p.size }()
	index, err := os.OpenFile(p.indexPath(), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return
	}
	defer func() { _ = index.Close() }()
	entries := bufio.NewWriter(io.NewOffsetWriter(index, p.listed*int64(indexEntrySize)))
	defer func() { _ = entries.Flush() }()
	header := make([]byte, recordHeaderSize, indexEntrySize)
	for at := p.synced; at < p.size; at += p.locate(header, at).recordSize() {
		if _, err := p.file.ReadAt(header, at); err != nil {
			return
		}
		_, _ = entries.Write(binary.LittleEndian.AppendUint32(header, checksum(header, at)))
		p.listed++
	}
}

func (p *pack) dropUnsettled() {
	if !p.sealed {
		p.size = p.settled
		p.sealed = p.file.Truncate(p.size) != nil
	}
}
