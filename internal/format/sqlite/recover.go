package sqlite

import (
	"bytes"
	"slices"
)

const journalMagic = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"

// Recover returns a database as SQLite would next see it: with an unfinished transaction in its journal
// taken back, and the committed ones in its log applied. Either may be nil.
func Recover(file, log, journal []byte) []byte {
	pageSize := pageSizeOf(file)
	if pageSize == 0 {
		return file
	}
	// No sound journal or log can make it larger than this.
	image := image{slices.Clone(file), pageSize, len(file) + len(log) + len(journal)}
	image.playBack(journal)
	db := DB{pageSize: pageSize, frames: map[uint32]int64{}}
	if pages := db.readLog(bytes.NewReader(log)); pages > 0 {
		image.resize(pages)
	}
	for number, offset := range db.frames {
		image.put(number, log[offset+frameHeaderSize:])
	}
	return image.data
}

// pageSizeOf returns a database's page size, or 0 if the data is not a database.
func pageSizeOf(file []byte) int {
	const smallest, largest = 512, 1 << 16
	if len(file) < headerSize || !bytes.HasPrefix(file, []byte(Magic)) {
		return 0
	}
	switch size := int(bigEndian.Uint16(file[16:])); {
	case size == 1:
		return largest
	case size < smallest || size&(size-1) != 0:
		return 0
	default:
		return size
	}
}

// image is a database file in memory.
type image struct {
	data              []byte
	pageSize, largest int
}

func (m *image) resize(pages uint32) {
	size := min(int(pages)*m.pageSize, m.largest)
	m.data = append(m.data[:min(size, len(m.data))], make([]byte, max(0, size-len(m.data)))...)
}

func (m *image) put(number uint32, page []byte) {
	if start := (int(number) - 1) * m.pageSize; start >= 0 && start < len(m.data) {
		copy(m.data[start:], page[:m.pageSize])
	}
}

// playBack restores the pages in a journal, up to the first that fails its checksum.
// Each of its segments has a header, and starts at a multiple of the sector size.
func (m *image) playBack(journal []byte) {
	const fieldsSize, sampleEvery = 28, 200
	for start := 0; start+fieldsSize <= len(journal) && bytes.HasPrefix(journal[start:], []byte(journalMagic)); {
		header := journal[start:]
		count, nonce, sectorSize := bigEndian.Uint32(header[8:]), bigEndian.Uint32(header[12:]), int(bigEndian.Uint32(journal[20:]))
		if sectorSize < fieldsSize || int(bigEndian.Uint32(journal[24:])) != m.pageSize {
			return
		}
		if start == 0 {
			m.resize(bigEndian.Uint32(header[16:]))
		}
		for start += sectorSize; count > 0; count, start = count-1, start+m.pageSize+8 {
			if start+m.pageSize+8 > len(journal) {
				return
			}
			page, sum := journal[start+4:], nonce
			for at := m.pageSize - sampleEvery; at > 0; at -= sampleEvery {
				sum += uint32(page[at])
			}
			if sum != bigEndian.Uint32(page[m.pageSize:]) {
				return
			}
			m.put(bigEndian.Uint32(journal[start:]), page)
		}
		start = (start + sectorSize - 1) / sectorSize * sectorSize
	}
}
