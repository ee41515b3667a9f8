package gitindex

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
)

// SharedFile returns the name of the file, beside a split index, that has the rest of its entries, or "".
func (x *Index) SharedFile() string {
	if x == nil || len(x.link) < x.hashSize || !slices.ContainsFunc(x.link[:x.hashSize], func(b byte) bool { return b != 0 }) {
		return ""
	}
	return "sharedindex." + hex.EncodeToString(x.link[:x.hashSize])
}

// Load is Parse, and makes a split index whole with the file that read returns.
func Load(data []byte, read func(sharedFile string) []byte) *Index {
	x := Parse(data)
	if x.SharedFile() == "" {
		return x
	}
	shared := Parse(read(x.SharedFile()))
	if shared == nil || shared.hashSize != x.hashSize {
		return nil
	}
	return x.join(shared.entries)
}

// join applies two bitmaps to the shared entries: those that are deleted, and those
// that the first of x's own replace. The rest of its own are added.
func (x *Index) join(shared []entry) *Index {
	deleted, rest := readBitmap(x.link[x.hashSize:], len(shared))
	replaced, _ := readBitmap(rest, len(shared))
	if deleted == nil || replaced == nil {
		return nil
	}
	var entries []entry
	own := x.entries
	for i, e := range shared {
		if replaced[i] {
			if len(own) == 0 {
				return nil
			}
			e, own = x.named(e.name, own[0].fixed), own[1:]
		}
		if !deleted[i] {
			entries = append(entries, e)
		}
	}
	order := func(a, b entry) int { return cmp.Or(strings.Compare(a.name, b.name), x.stage(a)-x.stage(b)) }
	entries = slices.Concat(own, entries)
	slices.SortStableFunc(entries, order)
	whole := *x
	whole.link, whole.entries = nil, slices.CompactFunc(entries, func(a, b entry) bool { return order(a, b) == 0 })
	return &whole
}

// readBitmap reads one in the EWAH encoding, where each marker word tells of a run of like
// words and of how many literal ones follow. It returns nil if a bit past size is set.
func readBitmap(data []byte, size int) (bits []bool, rest []byte) {
	const headerSize, wordSize, trailerSize = 8, 8, 4
	bits = make([]bool, size)
	if len(data) == 0 {
		return bits, nil
	} else if len(data) < headerSize {
		return nil, nil
	}
	end := headerSize + wordSize*int(binary.BigEndian.Uint32(data[4:]))
	if end+trailerSize > len(data) {
		return nil, nil
	}
	at, literals := 0, 0
	for encoded := range slices.Chunk(data[headerSize:end], wordSize) {
		word := binary.BigEndian.Uint64(encoded)
		length, isSet := 64, func(i int) bool { return word>>i&1 != 0 }
		if literals > 0 {
			literals--
		} else if length, literals = 64*int(uint32(word>>1)), int(word>>33); word&1 != 0 {
			isSet = func(int) bool { return true }
		} else {
			at += length
			continue
		}
		for i := range length {
			if !isSet(i) {
				continue
			} else if at+i >= size {
				return nil, nil
			}
			bits[at+i] = true
		}
		at = min(at+length, size)
	}
	return bits, data[end+trailerSize:]
}
