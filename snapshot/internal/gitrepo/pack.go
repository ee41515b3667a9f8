package gitrepo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"sort"

	"clawrun/snapshot/internal/tree"
)

// The types of object, as a pack numbers them.
type kind byte

const (
	kindCommit      kind = 1
	kindTree        kind = 2
	kindBlob        kind = 3
	kindTag         kind = 4
	kindOffsetDelta kind = 6
	kindIDDelta     kind = 7

	// No real commit, tree or tag comes near these limits.
	largestObject = 64 << 20
	deepestDelta  = 4096

	fanoutAt, namesAt = 8, fanoutAt + 256*4
)

var errMalformed = errors.New("a malformed git object")

// pack is a pack file with its index, of version 2.
type pack struct {
	readsBlobs bool // Otherwise a blob is read without its content.

	name        string // The name has no extension.
	index, data *tree.File
	hashSize    int64
	count       int64
	// bases has the objects that were last read, by offset.
	bases  map[int64]object
	cached int
}

type object struct {
	kind kind
	body []byte // This is nil for a blob.
}

func (p *pack) number(at int64) int64 {
	var raw [4]byte
	_, _ = p.index.ReadAt(raw[:], at) // A truncated index reads as zeros.
	return int64(binary.BigEndian.Uint32(raw[:]))
}

func (p *pack) id(i int64) string {
	raw := make([]byte, p.hashSize)
	_, _ = p.index.ReadAt(raw, namesAt+i*p.hashSize)
	return string(raw)
}

func (p *pack) find(id string) (i int64, found bool) {
	end := min(p.count, p.number(fanoutAt+4*int64(id[0])))
	if id[0] > 0 {
		i = min(end, p.number(fanoutAt+4*int64(id[0]-1)))
	}
	i += int64(sort.Search(int(end-i), func(n int) bool { return p.id(i+int64(n)) >= id }))
	return i, i < end && p.id(i) == id
}

func (p *pack) offset(i int64) int64 {
	const isLarge = 1 << 31
	offsets := namesAt + p.count*(p.hashSize+4)
	offset := p.number(offsets + 4*i)
	if offset&isLarge != 0 {
		at := offsets + 4*p.count + 8*(offset&^isLarge)
		offset = p.number(at)<<32 | p.number(at+4)
	}
	return offset
}

func (p *pack) read(offset int64, depth int) (found object, err error) {
	if known, is := p.bases[offset]; is {
		return known, nil
	}
	if depth > deepestDelta || offset < 0 {
		return found, errMalformed
	}
	input := bufio.NewReaderSize(io.NewSectionReader(p.data, offset, math.MaxInt64-offset), 256)
	first, err := input.ReadByte()
	if err == nil && first&0x80 != 0 {
		_, err = binary.ReadUvarint(input) // The remaining bytes of the object's size are skipped.
	}
	found.kind = kind(first >> 4 & 7)
	isDelta := found.kind == kindOffsetDelta || found.kind == kindIDDelta
	if isDelta && err == nil {
		found, err = p.read(p.baseOf(found.kind, offset, input), depth+1)
	}
	if err == nil && (found.kind != kindBlob || p.readsBlobs) {
		var body []byte
		if body, err = inflate(input); err == nil && isDelta {
			body, err = patch(found.body, body)
		}
		found.body = body
	}
	if err != nil {
		return object{}, err
	}
	const mostCached, overhead = 32 << 20, 64
	if p.cached += len(found.body) + overhead; p.bases == nil || p.cached > mostCached {
		p.bases, p.cached = map[int64]object{}, 0
	}
	p.bases[offset] = found
	return found, nil
}

// baseOf returns the offset of a delta's base, or -1.
func (p *pack) baseOf(delta kind, offset int64, input *bufio.Reader) int64 {
	if delta == kindIDDelta {
		id := make([]byte, p.hashSize)
		if _, err := io.ReadFull(input, id); err == nil {
			if i, found := p.find(string(id)); found {
				return p.offset(i)
			}
		}
		return -1
	}
	for back := int64(-1); back < offset; {
		next, err := input.ReadByte()
		if back = (back+1)<<7 | int64(next&0x7f); err != nil {
			break
		} else if next&0x80 == 0 {
			return offset - back
		}
	}
	return -1
}

func inflate(input io.Reader) ([]byte, error) {
	stream, err := zlib.NewReader(input)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(stream, largestObject))
}

// patch follows a delta's instructions, each of which copies from base or brings bytes of its own.
func patch(base, delta []byte) (result []byte, err error) {
	input := bytes.NewBuffer(delta)
	baseSize, baseErr := binary.ReadUvarint(input)
	size, err := binary.ReadUvarint(input)
	if baseErr != nil || err != nil || baseSize != uint64(len(base)) {
		return nil, errMalformed
	}
	for input.Len() > 0 && len(result) < largestObject {
		instruction, _ := input.ReadByte()
		if instruction&0x80 == 0 {
			result = append(result, input.Next(int(instruction))...)
			continue
		}
		var fields [8]byte
		for i := range 7 {
			if instruction>>i&1 != 0 {
				fields[i], _ = input.ReadByte()
			}
		}
		start, length := int(binary.LittleEndian.Uint32(fields[:])), int(binary.LittleEndian.Uint32(fields[4:]))
		if length == 0 {
			length = 1 << 16
		}
		if start+length > len(base) {
			return nil, errMalformed
		}
		result = append(result, base[start:start+length]...)
	}
	if uint64(len(result)) != size {
		return nil, errMalformed
	}
	return result, nil
}
