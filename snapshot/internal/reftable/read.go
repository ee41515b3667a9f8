package reftable

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
)

// These are the bounds for Parse that take in no reflog, and every one.
const (
	NoLogs  = ""
	AllLogs = "\xff"
)

// Parse reads all the refs of a table, and the logs of those whose names sort no later than lastLog.
func Parse(data []byte, lastLog string) (*Table, error) {
	r := reader{Table: New(sha1Size), header: headerSize, budget: Largest}
	blocks, logsAt, ok := r.readEnds(data)
	ok = ok && r.readRefs(blocks)
	if ok && lastLog != NoLogs {
		ok = r.readLogs(blocks, logsAt, lastLog)
	}
	if !ok {
		return nil, ErrMalformed
	}
	return r.Table, nil
}

type reader struct {
	*Table
	header int
	// budget is how many more bytes may be unpacked, since both keys and logs are compressed.
	budget int
}

// readEnds returns the file without its footer, and where its logs start.
func (r *reader) readEnds(data []byte) (blocks []byte, logsAt int, ok bool) {
	if len(data) < headerSize+hashNameSize || string(data[:4]) != magic {
		return nil, 0, false
	}
	switch version, hash := data[4], string(data[headerSize:][:hashNameSize]); {
	case version == 1:
	case version == 2 && hash == "sha1":
		r.header += hashNameSize
	case version == 2 && hash == "s256":
		r.header, r.HashSize = r.header+hashNameSize, sha256Size
	default:
		return nil, 0, false
	}
	end := len(data) - r.header - positionsSize - checksumSize
	if end < r.header {
		return nil, 0, false
	}
	footer, sum := data[end:len(data)-checksumSize], binary.BigEndian.Uint32(data[len(data)-checksumSize:])
	r.First, r.Last = binary.BigEndian.Uint64(data[8:]), binary.BigEndian.Uint64(data[16:])
	position := binary.BigEndian.Uint64(footer[r.header+logPositionAt:])
	return data[:end], int(position), bytes.HasPrefix(footer, data[:r.header]) && crc32.ChecksumIEEE(footer) == sum && position <= uint64(end)
}

// blockAt returns where the content of a block of this type starts, and its unpacked size, or -1.
// The first block counts the file's header as its own.
func (r *reader) blockAt(blocks []byte, start int, kind byte) (content, size int, found bool) {
	content = max(start, r.header) + blockHeaderSize
	if content > len(blocks) || blocks[content-blockHeaderSize] != kind {
		return 0, 0, false
	}
	length := int(binary.BigEndian.Uint32(blocks[content-blockHeaderSize:]) & 0xffffff)
	return content, max(start+length-content, -1), true
}

func (r *reader) readRefs(blocks []byte) bool {
	for start := 0; ; {
		content, size, found := r.blockAt(blocks, start, refBlock)
		if !found {
			return true
		}
		if size < 0 || content+size > len(blocks) || !r.eachRecord(blocks[content:][:size], r.readRef) {
			return false
		}
		start = len(blocks) - len(bytes.TrimLeft(blocks[content+size:], "\x00"))
	}
}

func (r *reader) readRef(name string, kind uint64, in *input) {
	var ref Ref
	in.number() // This skips the index of the update that last changed the ref.
	switch kind {
	case deletion:
	case oneValue:
		ref.ID = in.text(uint64(r.HashSize))
	case peeledValue:
		ref.ID, ref.Peeled = in.text(uint64(r.HashSize)), in.text(uint64(r.HashSize))
	case symbolic:
		ref.Target = in.text(in.number())
	default:
		in.failed = true
	}
	r.Refs[name] = ref
}

func (r *reader) readLogs(blocks []byte, start int, lastLog string) bool {
	for past := false; !past; {
		content, size, found := r.blockAt(blocks, start, logBlock)
		if !found {
			break
		}
		packed := bytes.NewReader(blocks[content:])
		stream, err := zlib.NewReader(packed)
		if r.budget -= size; err != nil || size < 0 || r.budget < 0 {
			return false
		}
		block, err := io.ReadAll(io.LimitReader(stream, int64(size)+1))
		if err != nil || len(block) != size || !r.eachRecord(block, func(text string, kind uint64, in *input) {
			key, log := r.readLog(text, kind, in)
			if past = key.Ref > lastLog; !past {
				r.Logs[key] = log
			}
		}) {
			return false
		}
		start = len(blocks) - packed.Len()
	}
	return true
}

func (r *reader) readLog(text string, kind uint64, in *input) (key LogKey, log Log) {
	const indexSize = 8
	end := len(text) - indexSize - 1
	if end < 0 || text[end] != 0 || kind > oneValue {
		in.failed = true
		return key, log
	}
	key = LogKey{text[:end], math.MaxUint64 - binary.BigEndian.Uint64([]byte(text[end+1:]))}
	if kind == deletion {
		return key, log
	}
	log.Old, log.New = in.text(uint64(r.HashSize)), in.text(uint64(r.HashSize))
	details := in.rest
	in.message()
	log.Details = string(details[:len(details)-len(in.rest)])
	return key, log
}

// eachRecord passes each key of a block to visit, which takes the value from the input.
func (r *reader) eachRecord(block []byte, visit func(key string, kind uint64, in *input)) bool {
	end := len(block) - 2
	if end >= 0 {
		end -= restartSize * int(binary.BigEndian.Uint16(block[end:]))
	}
	if end < 0 {
		return false
	}
	in, key := &input{rest: block[:end]}, ""
	for len(in.rest) > 0 && !in.failed {
		shared, lengthAndKind := in.number(), in.number()
		if shared > uint64(len(key)) {
			return false
		}
		key = key[:shared] + in.text(lengthAndKind>>3)
		if r.budget -= len(key); r.budget < 0 {
			return false
		}
		visit(key, lengthAndKind&7, in)
	}
	return !in.failed
}

// input yields zero values once it has run out.
type input struct {
	rest   []byte
	failed bool
}

func (in *input) take(size uint64) (taken []byte) {
	if size > uint64(len(in.rest)) {
		in.failed = true
		return nil
	}
	taken, in.rest = in.rest[:size], in.rest[size:]
	return taken
}

func (in *input) text(size uint64) string { return string(in.take(size)) }

// number reads git's varint, in which each byte but the last counts one more than it says.
func (in *input) number() (value uint64) {
	for {
		next := in.take(1)
		if next == nil {
			return 0
		}
		if value |= uint64(next[0] & 0x7f); next[0] < 0x80 {
			return value
		}
		value = (value + 1) << 7
	}
}
