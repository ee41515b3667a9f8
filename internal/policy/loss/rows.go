package loss

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"

	"clawrun/internal/policy/filedata"
	"clawrun/snapshot"
)

const largestDatabase = 64 << 20

// losesRows reports whether a SQLite database has fewer rows afterwards, or several changed ones.
// Its words would not tell: they stay in its free pages, and numbers are none.
func losesRows(before, after snapshot.Content) (loses, isDatabase bool) {
	if before.Size() > largestDatabase || after.Size() > largestDatabase || !bytes.Equal(filedata.Start(before, 16), []byte("SQLite format 3\x00")) {
		return false, false
	}
	rows, lost, gained := map[uint64]int{}, 0, 0
	eachRow(filedata.Start(before, largestDatabase), func(row uint64) { rows[row]++; lost++ })
	eachRow(filedata.Start(after, largestDatabase), func(row uint64) {
		if rows[row] > 0 {
			rows[row]--
			lost--
		} else {
			gained++
		}
	})
	return lost > gained || lost > 2 || lost == 2 && gained == 2, true // a new row also changes its table's counter
}

// eachRow hashes the start of each cell in the tables' leaf pages, but for the first, which has the schema.
func eachRow(file []byte, visit func(hash uint64)) {
	const tableLeaf, pageSizeAt, freeListAt, smallestPage = 0x0d, 16, 32, 512
	if len(file) < smallestPage {
		return
	}
	size := int(binary.BigEndian.Uint16(file[pageSizeAt:]))
	if size < smallestPage {
		size = 1 << 16
	}
	page := func(number int) []byte { return file[(number-1)*size:][:size] }
	number := func(at []byte) int { return int(binary.BigEndian.Uint32(at)) }
	free, pages := map[int]bool{}, len(file)/size
	for trunk := number(file[freeListAt:]); trunk > 0 && trunk <= pages && !free[trunk]; trunk = number(page(trunk)) {
		free[trunk] = true
		for i := range min(number(page(trunk)[4:]), size/4-2) {
			free[number(page(trunk)[8+4*i:])] = true
		}
	}
	for n := 2; n <= pages; n++ {
		leaf := page(n)
		if leaf[0] != tableLeaf || free[n] {
			continue
		}
		for i := range min(int(binary.BigEndian.Uint16(leaf[3:])), size/2-4) {
			length, rest := varint(leaf[min(size, int(binary.BigEndian.Uint16(leaf[8+2*i:]))):])
			// The row's number may change in a vacuum, and so may where a long row goes on.
			_, rest = varint(rest)
			visit(maphash.Bytes(wordSeed, rest[:min(length, len(rest), size/10)]))
		}
	}
}

func varint(data []byte) (value int, rest []byte) {
	for i, b := range data[:min(len(data), 9)] {
		if value = (value<<7 | int(b&0x7f)) & 0xffffff; b < 0x80 || i == 8 {
			return value, data[i+1:]
		}
	}
	return 0, nil
}
