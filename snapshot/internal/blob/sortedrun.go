package blob

import (
	"container/heap"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sort"
	"sync"

	"clawrun/internal/base/spool"
)

// A search reads one block. Blocks are written in larger pieces.
const (
	listingSize    = len(key{}) + 12
	blockListings  = 128
	blockSize      = blockListings * listingSize
	blocksPerPiece = 16
)

// sortedRun is entries in the order of their keys, in a spool. Memory has 20 bytes for each block of them.
type sortedRun struct {
	spool   *spool.File
	pieces  []spool.Piece
	blocks  []block
	count   int
	pending []byte // This is the piece that is being written.
}

type block struct {
	first    key
	checksum uint32
}

func newRun(dir string) *sortedRun { return &sortedRun{spool: spool.New(dir)} }

func (r *sortedRun) add(entry listing) {
	r.pending = append(r.pending, entry.key[:]...)
	for _, field := range [...]uint32{entry.packNumber, entry.offset, entry.length} {
		r.pending = binary.LittleEndian.AppendUint32(r.pending, field)
	}
	if r.count++; len(r.pending) == blocksPerPiece*blockSize {
		r.flush()
	}
}

func (r *sortedRun) flush() {
	for data := range slices.Chunk(r.pending, blockSize) {
		r.blocks = append(r.blocks, block{key(data), crc32.ChecksumIEEE(data)})
	}
	r.pieces, r.pending = append(r.pieces, r.spool.Add(r.pending)), r.pending[:0]
}

func (r *sortedRun) finish() *sortedRun {
	if len(r.pending) > 0 {
		r.flush()
	}
	r.pending = nil
	return r
}

func (r *sortedRun) close() { r.spool.Close() }

func (r *sortedRun) readBlock(index int, buffer *[blockSize]byte) ([]byte, error) {
	data := buffer[:min(blockListings, r.count-index*blockListings)*listingSize]
	if err := r.pieces[index/blocksPerPiece].Read(data, index%blocksPerPiece*blockSize); err != nil {
		return nil, err
	} else if crc32.ChecksumIEEE(data) != r.blocks[index].checksum {
		return nil, errRunDamaged
	}
	return data, nil
}

func listingIn(data []byte) listing {
	fields := data[len(key{}):]
	return listing{key(data), location{binary.LittleEndian.Uint32(fields), binary.LittleEndian.Uint32(fields[4:]), binary.LittleEndian.Uint32(fields[8:])}}
}

var blockBuffers = sync.Pool{New: func() any { return new([blockSize]byte) }}

func (r *sortedRun) find(k key) (saved location, found bool, err error) {
	index := sort.Search(len(r.blocks), func(i int) bool { return compareKeys(r.blocks[i].first, k) > 0 }) - 1
	if index < 0 {
		return location{}, false, nil
	}
	buffer := blockBuffers.Get().(*[blockSize]byte)
	defer blockBuffers.Put(buffer)
	data, err := r.readBlock(index, buffer)
	at, found := sort.Find(len(data)/listingSize, func(i int) int { return compareKeys(k, key(data[i*listingSize:])) })
	if found {
		saved = listingIn(data[at*listingSize:]).location
	}
	return saved, found, err
}

// runCursor is a place in a run.
type runCursor struct {
	run    *sortedRun
	age    int // A later run has a smaller one.
	next   int // This is the index of the next block.
	buffer [blockSize]byte
	rest   []byte // This starts with the entry at hand, and is empty at the end of the run.
}

func (c *runCursor) fill() (err error) {
	if len(c.rest) == 0 && c.next < len(c.run.blocks) {
		c.rest, err = c.run.readBlock(c.next, &c.buffer)
		c.next++
	}
	return err
}

// runCursors is a heap, with the latest entry for the least key on top.
type runCursors []*runCursor

func (h runCursors) Len() int      { return len(h) }
func (h runCursors) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runCursors) Push(c any)   { *h = append(*h, c.(*runCursor)) }

func (h runCursors) Less(i, j int) bool {
	order := compareKeys(key(h[i].rest), key(h[j].rest))
	return order < 0 || order == 0 && h[i].age < h[j].age
}

func (h *runCursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// scanRuns visits the latest entry for each key, in order. The oldest run comes first.
func scanRuns(runs []*sortedRun, visit func(listing)) error {
	var cursors runCursors
	for i, run := range runs {
		c := &runCursor{run: run, age: len(runs) - i}
		if err := c.fill(); err != nil {
			return err
		} else if len(c.rest) > 0 {
			heap.Push(&cursors, c)
		}
	}
	for previous, begun := (key{}), false; len(cursors) > 0; begun = true {
		c := cursors[0]
		if entry := listingIn(c.rest); !begun || entry.key != previous {
			visit(entry)
			previous = entry.key
		}
		c.rest = c.rest[listingSize:]
		if err := c.fill(); err != nil {
			return err
		} else if len(c.rest) == 0 {
			heap.Pop(&cursors)
		} else {
			heap.Fix(&cursors, 0)
		}
	}
	return nil
}
