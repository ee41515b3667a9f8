package journal

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/blake3"
)

const (
	magic      = "CLJ1"
	hashSize   = 32
	headerSize = len(magic) + 4 + hashSize
)

// Head is the end of a log: its length, and the hash of its last frame.
type Head struct {
	Size int64
	Hash [hashSize]byte
}

// frame returns the frame that comes next, and the head after it.
func (h Head) frame(payload []byte) ([]byte, Head) {
	frame := append(make([]byte, 0, headerSize+len(payload)+hashSize), magic...)
	frame = binary.LittleEndian.AppendUint32(frame, uint32(len(payload)))
	frame = append(append(frame, h.Hash[:]...), payload...)
	hash := blake3.Sum256(frame)
	frame = append(frame, hash[:]...)
	return frame, Head{h.Size + int64(len(frame)), hash}
}

func frameSize(header []byte) int64 {
	return int64(headerSize+hashSize) + int64(binary.LittleEndian.Uint32(header[len(magic):]))
}

// payloadOf returns the payload of the frame at the start of data.
func payloadOf(data []byte) (payload []byte, intact bool) {
	if len(data) < headerSize || frameSize(data) > int64(len(data)) {
		return nil, false
	}
	end := frameSize(data) - hashSize
	return data[headerSize:end], blake3.Sum256(data[:end]) == [hashSize]byte(data[end:])
}

// endsInFrame reports whether a frame starts inside the hash at the start of data. A write
// that was torn just short of its end can be completed, by chance, by the next one's magic.
func endsInFrame(data []byte) bool {
	start := bytes.LastIndex(data[:min(len(data), hashSize+len(magic)-1)], []byte(magic))
	if start < 0 {
		return false
	}
	_, intact := payloadOf(data[start:])
	return intact
}

// Record is an intact frame.
type Record struct {
	Offset  int64
	Payload []byte // The bytes are valid only during the visit.
	// Break means that records are missing before this one. Debris is what lies in their place.
	Break  bool
	Debris []byte

	previous, hash [hashSize]byte
}

// scan visits the frames in data, which follows from. Bytes that are no frame are
// stepped over: a write torn by a crash leaves the chain whole, since the next frame
// links to the last intact one, while a record damaged later shows as a break.
func scan(data []byte, from Head, visit func(Record) error) (last Head, err error) {
	last = from
	for at := 0; ; {
		start := bytes.Index(data[at:], []byte(magic))
		if start < 0 {
			return last, nil
		}
		at += start
		payload, intact := payloadOf(data[at:])
		if !intact || endsInFrame(data[at+headerSize+len(payload):]) {
			at += len(magic)
			continue
		}
		record := Record{Offset: from.Size + int64(at), Payload: payload, Debris: data[last.Size-from.Size : at]}
		record.previous, record.hash = [hashSize]byte(data[at+headerSize-hashSize:]), [hashSize]byte(data[at+headerSize+len(payload):])
		record.Break = record.previous != last.Hash
		at += headerSize + len(payload) + hashSize
		last = Head{from.Size + int64(at), record.hash}
		if err := visit(record); err != nil {
			return last, err
		}
	}
}
