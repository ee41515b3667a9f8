package blob

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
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
	packTargetSize   = 256 << 20
	maxCompressed    = 2 * MaxSize
)

type pack struct {
	number         int64
	file           *os.File
	identity       fs.FileInfo
	size           int64 // of the intact records
	sealed         bool  // bytes that are no record follow them
	indexSize      int64
	settled        int64  // operations may rest on the records up to here
	settledEntries int    // how much of unsynced is about those
	unsynced       []byte // index entries of the records not yet durable
}

func packPath(dir string, number int64) string {
	return filepath.Join(dir, fmt.Sprintf("%010d.pack", number))
}

func (p *pack) indexPath() string { return strings.TrimSuffix(p.file.Name(), ".pack") + ".idx" }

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

func newPack(dir string, number int64, flags int) (*pack, error) {
	file, err := os.OpenFile(packPath(dir, number), os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	identity, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &pack{number: number, file: file, identity: identity}, nil
}

func createPack(dir string, number int64) (*pack, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	p, err := newPack(dir, number, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	// Emptied, since an index may have outlived an earlier pack of this name.
	err = errors.Join(os.WriteFile(p.indexPath(), nil, 0o600), safefs.SyncDir(dir), safefs.SyncDir(filepath.Dir(dir)))
	if err != nil {
		return nil, errors.Join(err, p.file.Close(), os.Remove(p.file.Name()))
	}
	return p, nil
}

// openPack adds a pack's blobs to index.
func openPack(dir string, number int64, index map[ID]location, verify func(ID, []byte) bool) (*pack, error) {
	p, err := newPack(dir, number, 0)
	if err != nil {
		return nil, err
	}
	entries, _ := os.ReadFile(p.indexPath()) // without it, the whole pack is scanned
	for ; len(entries) >= indexEntrySize; entries = entries[indexEntrySize:] {
		header := entries[:recordHeaderSize]
		if p.checksum(header) != binary.LittleEndian.Uint32(entries[recordHeaderSize:]) || !p.fits(header) {
			break
		}
		index[ID(header)] = p.advance(header)
		p.indexSize += int64(indexEntrySize)
	}
	header := make([]byte, recordHeaderSize)
	for p.size < p.identity.Size() {
		if _, err := p.file.ReadAt(header, p.size); err != nil || !p.fits(header) {
			break
		}
		compressed := make([]byte, compressedLength(header))
		if _, err := p.file.ReadAt(compressed, p.size+int64(recordHeaderSize)); err != nil || !verify(ID(header), compressed) {
			break
		}
		index[ID(header)] = p.add(header)
	}
	p.sealed = p.size != p.identity.Size()
	p.settled, p.settledEntries = p.size, len(p.unsynced)
	return p, nil //nolint:nilerr // what cannot be read only seals the pack
}

func compressedLength(header []byte) uint32 { return binary.LittleEndian.Uint32(header[len(ID{}):]) }

func (p *pack) fits(header []byte) bool {
	length := compressedLength(header)
	return length <= maxCompressed && p.size+int64(recordHeaderSize)+int64(length) <= p.identity.Size()
}

func (p *pack) checksum(header []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(header), crc32.IEEETable, binary.LittleEndian.AppendUint32(nil, uint32(p.size)))
}

// advance steps over the record with this header.
func (p *pack) advance(header []byte) location {
	saved := location{p, uint32(p.size) + uint32(recordHeaderSize), compressedLength(header)}
	p.size = int64(saved.offset) + int64(saved.length)
	return saved
}

// add is advance for a record that the index does not list yet.
func (p *pack) add(header []byte) location {
	p.unsynced = binary.LittleEndian.AppendUint32(append(p.unsynced, header...), p.checksum(header))
	return p.advance(header)
}

func (p *pack) hasRoom() bool { return !p.sealed && p.size < packTargetSize }

func (p *pack) isCurrent(number int64) bool {
	onDisk, err := os.Stat(p.file.Name())
	return p.number == number && err == nil && os.SameFile(onDisk, p.identity) && onDisk.Size() >= p.size
}

// append fills in the header of record and writes it.
func (p *pack) append(id ID, record []byte) (location, error) {
	copy(record, id[:])
	binary.LittleEndian.PutUint32(record[len(id):], uint32(len(record)-recordHeaderSize))
	if _, err := p.file.WriteAt(record, p.size); err != nil {
		return location{}, err
	}
	return p.add(record[:recordHeaderSize]), nil
}

func (p *pack) sync() error {
	if len(p.unsynced) == 0 {
		return nil
	}
	if err := unix.Fdatasync(int(p.file.Fd())); err != nil {
		return &fs.PathError{Op: "sync", Path: p.file.Name(), Err: err}
	}
	// A failure to extend the index costs a scan at the next start, no more.
	if index, err := os.OpenFile(p.indexPath(), os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = index.WriteAt(p.unsynced, p.indexSize)
		_ = index.Close()
	}
	p.indexSize += int64(len(p.unsynced))
	p.unsynced, p.settled, p.settledEntries = nil, p.size, 0
	return nil
}

func (p *pack) dropUnsynced() {
	if !p.sealed {
		p.size, p.unsynced = p.settled, p.unsynced[:p.settledEntries]
		p.sealed = p.file.Truncate(p.size) != nil
	}
}
