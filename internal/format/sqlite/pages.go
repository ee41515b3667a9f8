// Package sqlite reads the rows of a table straight from a SQLite file and its write-ahead log.
// SQLite itself writes beside a database even to read it, and is slow to compile. This takes no lock,
// so a page that a writer moves meanwhile reads as damaged.
package sqlite

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Magic begins every database.
const Magic = "SQLite format 3\x00"

// ErrDamaged means that a page or a row is not as the format has it.
var ErrDamaged = errors.New("the database is damaged")

const (
	headerSize, logHeaderSize, frameHeaderSize = 100, 32, 24
	logMagic                                   = 0x377f0682 // The last bit gives the byte order of the checksums.
)

var bigEndian = binary.BigEndian

// DB is a database as of the last commit before Open.
type DB struct {
	file, log        *os.File
	pageSize, usable int
	salt             []byte
	frames           map[uint32]int64 // frames has the log's offset for the newest version of each page.
}

// Open opens a database for reading.
func Open(path string) (*DB, error) {
	path, err := filepath.EvalSymlinks(path) // The log lies beside the real file.
	if err != nil {
		return nil, err
	}
	db := &DB{frames: map[uint32]int64{}}
	if db.file, err = os.Open(path); err != nil {
		return nil, err
	}
	if err = db.readHeader(); err == nil {
		if db.log, err = os.Open(path + "-wal"); err == nil {
			db.readLog(db.log)
		} else if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Close frees the descriptors.
func (db *DB) Close() { _, _ = db.file.Close(), db.log.Close() }

func (db *DB) readHeader() error {
	header := make([]byte, headerSize)
	if _, err := db.file.ReadAt(header, 0); err != nil {
		return ErrDamaged
	}
	db.pageSize = pageSizeOf(header)
	if db.usable = db.pageSize - int(header[20]); db.usable < 480 {
		return ErrDamaged
	} else if bigEndian.Uint32(header[56:]) > 1 {
		return errors.New("its text is UTF-16, and only UTF-8 can be read")
	}
	return nil
}

// readLog notes the frames of whole transactions, up to the first that fails its checksum.
// It returns how many pages the database has after them, or 0 if there are none.
func (db *DB) readLog(log io.Reader) (pages uint32) {
	input, header := bufio.NewReaderSize(log, 1<<16), make([]byte, logHeaderSize)
	if _, err := io.ReadFull(input, header); err != nil || bigEndian.Uint32(header)&^1 != logMagic || int(bigEndian.Uint32(header[8:])) != db.pageSize {
		return pages
	}
	var order binary.ByteOrder = binary.LittleEndian
	if header[3]&1 == 1 {
		order = bigEndian
	}
	var first, second uint32
	sumsTo := func(stored []byte, parts ...[]byte) bool {
		for _, part := range parts {
			for ; len(part) >= 8; part = part[8:] {
				first += order.Uint32(part) + second
				second += order.Uint32(part[4:]) + first
			}
		}
		return first == bigEndian.Uint32(stored) && second == bigEndian.Uint32(stored[4:])
	}
	if db.salt = header[16:24]; !sumsTo(header[24:], header[:24]) {
		return pages
	}
	frame, uncommitted := make([]byte, frameHeaderSize+db.pageSize), map[uint32]int64{}
	for offset := int64(logHeaderSize); ; offset += int64(len(frame)) {
		if _, err := io.ReadFull(input, frame); err != nil || !bytes.Equal(frame[8:16], db.salt) || !sumsTo(frame[16:], frame[:8], frame[frameHeaderSize:]) {
			return pages
		}
		if uncommitted[bigEndian.Uint32(frame)] = offset; bigEndian.Uint32(frame[4:]) != 0 {
			for number, at := range uncommitted {
				db.frames[number] = at
			}
			clear(uncommitted)
			pages = bigEndian.Uint32(frame[4:])
		}
	}
}

func (db *DB) page(number uint32) ([]byte, error) {
	frame := make([]byte, frameHeaderSize+db.pageSize)
	page := frame[frameHeaderSize:]
	// A different salt means that the log was restarted after its pages were written to the database.
	if offset, logged := db.frames[number]; logged {
		if _, err := db.log.ReadAt(frame, offset); err == nil && bytes.Equal(frame[8:16], db.salt) {
			return page[:db.usable], nil
		}
	}
	if _, err := db.file.ReadAt(page, (int64(number)-1)*int64(db.pageSize)); err != nil {
		return nil, ErrDamaged
	}
	return page[:db.usable], nil
}
