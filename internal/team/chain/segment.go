package chain

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/crypto/ssh"
)

const (
	maxRecords     = 1000
	maxSegmentCost = 8 << 20
	maxSegment     = 9 << 20
	window         = 8 << 20
)

// mark identifies a record in the index, so that one which has been changed can still be named.
type mark struct {
	Hash      string `json:"h"`
	Operation string `json:"op"`
}

func shortHash(line []byte) string { return digest(line)[:16] }

// link returns the chain's hash after one more record.
func link(previous string, line []byte) string { return digest([]byte(previous + digest(line))) }

// segment is an object whose header and index have been verified. Its body has not.
type segment struct {
	signed
	marks []mark
	body  []byte
}

// seal completes a header for the lines that follow its Previous, and returns it with the whole object.
func seal(h header, lines [][]byte, marks []mark, signer ssh.Signer) (signed, []byte, error) {
	h.Count, h.Hash = h.First+uint64(len(lines)), h.Previous
	for _, line := range lines {
		h.Hash = link(h.Hash, line)
	}
	index, err := json.Marshal(marks)
	if err != nil {
		return signed{}, nil, err
	}
	body := compress(bytes.Join(lines, nil))
	h.Index, h.Body = digest(index), digest(body)
	head, err := sign(h, signer)
	return head, bytes.Join([][]byte{head.raw, index, {'\n'}, body}, nil), err
}

// parseSegment returns the header even with an error, if the fault lies after it.
func parseSegment(object []byte, device string) (segment, error) {
	head, rest, err := parseSigned(object, device)
	if err != nil {
		return segment{}, err
	} else if head.Lost {
		return segment{}, damaged("it is not a segment")
	}
	s := segment{signed: head}
	index, body, _ := bytes.Cut(rest, []byte("\n"))
	if digest(index) != head.Index {
		return s, damaged("its index is not the one that was signed")
	} else if cost(index) > maxRecordCost || json.Unmarshal(index, &s.marks) != nil || uint64(len(s.marks)) != head.Count-head.First {
		return s, damaged("its index does not list its records")
	}
	s.body = body
	return s, nil
}

// records verifies the body, and decodes it. Nothing is decompressed unless the device has signed it.
func (s segment) records() ([]Record, error) {
	if digest(s.body) != s.Body {
		return nil, damaged("its records are not the ones that were signed")
	}
	plain, err := decompress(s.body, maxSegmentCost)
	if err != nil {
		return nil, err
	} else if cost(plain) > maxSegmentCost {
		return nil, damaged("its records are too large")
	}
	decoded, hash := make([]Record, 0, len(s.marks)), s.Previous
	for line := range bytes.Lines(plain) {
		var record Record
		i := len(decoded)
		if i == len(s.marks) || cost(line) > maxRecordCost || json.Unmarshal(line, &record) != nil ||
			record.Operation.ID == "" || len(record.Operation.ID) > maxID || s.marks[i] != (mark{shortHash(line), record.Operation.ID}) {
			return nil, damaged("record %d is malformed", s.First+uint64(i))
		}
		decoded, hash = append(decoded, record), link(hash, line)
	}
	if len(decoded) != len(s.marks) || hash != s.Hash {
		return nil, damaged("its records do not add up to its hash")
	}
	return decoded, nil
}

// The encoder writes no checksum. The signed hashes do that job, and leave the undamaged records of a damaged body readable.
var encoder = sync.OnceValue(func() *zstd.Encoder {
	made, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true)) // These options are valid.
	return made
})

var decoders = sync.Pool{New: func() any {
	made, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window), zstd.WithDecoderLowmem(true)) // These options are valid.
	return made
}}

func compress(plain []byte) []byte { return encoder().EncodeAll(plain, nil) }

// decompress returns at most limit bytes. With an error, they are what came before the fault.
func decompress(packed []byte, limit int) ([]byte, error) {
	decoder := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(decoder)
	var plain []byte
	err := decoder.Reset(bytes.NewReader(packed))
	if err == nil {
		plain, err = io.ReadAll(io.LimitReader(decoder, int64(limit)+1))
	}
	if len(plain) > limit || errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return plain[:min(len(plain), limit)], damaged("it expands beyond the limit of %d MiB", limit>>20)
	} else if err != nil {
		return plain, damaged("it cannot be decompressed")
	}
	return plain, nil
}
