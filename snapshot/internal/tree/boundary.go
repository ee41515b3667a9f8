package tree

import (
	"bytes"
	"encoding/binary"
	"sync"

	"clawrun/snapshot/internal/blob"
)

// The boundaries between chunks are part of the store format, since files are compared by
// their chunks. That is why no library decides them.
const (
	leastChunk   = blob.MaxSize / 2
	boundaryBits = 17 // On average, a boundary comes 128 KiB after leastChunk.
)

var gear = sync.OnceValue(func() *[256]uint64 {
	var table [256]uint64
	for value := range table {
		sum := blob.Sum([]byte{byte(value)})
		table[value] = binary.LittleEndian.Uint64(sum[:])
	}
	return &table
})

// firstChunk takes up to blob.MaxSize bytes from the previous boundary on, and whether
// the file ends with them. It returns the next chunk, or nil if they are all zero.
//
// A boundary depends on the 64 bytes before it, so the boundaries after an insertion stay where they were.
func firstChunk(window []byte, last bool) []byte {
	if window[0] == 0 && bytes.Count(window, []byte{0}) == len(window) {
		return nil
	}
	if last {
		return window
	}
	table, hash := gear(), uint64(0)
	for i, value := range window[leastChunk:] {
		if hash = hash<<1 + table[value]; hash>>(64-boundaryBits) == 0 {
			return window[:leastChunk+i+1]
		}
	}
	return window
}

// mostChunks bounds the number of the content's chunks.
func (c Content) mostChunks() int64 {
	var most int64
	for _, span := range c.data() {
		most += (span.End-span.Start)/leastChunk + 3
	}
	return min(most, c.Size/leastChunk+1)
}
