package reftable

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
)

// record is a key, and the whole of its encoding.
type record struct {
	key     string
	encoded []byte
}

// Name returns a name for the table's file, in the form that git requires.
func (t *Table) Name(unique uint32) string {
	return fmt.Sprintf("0x%012x-0x%012x-%08x.ref", t.First, t.Last, unique)
}

// Encode returns the table's file. It has no indexes, without which git reads it from the start.
func (t *Table) Encode() ([]byte, error) {
	const usualBlock, largestBlock = 4 << 10, 8 << 20
	refs, logs, blockSize := t.refRecords(), t.logRecords(), usualBlock
	for _, r := range slices.Concat(refs, logs) {
		for 2*len(r.encoded) > blockSize {
			blockSize *= 2
		}
	}
	if blockSize > largestBlock {
		return nil, ErrMalformed
	}
	header := t.header(blockSize)
	file := slices.Clone(header)
	for start := 0; len(refs) > 0; start += blockSize {
		file = append(file, make([]byte, max(0, start-len(file)))...)
		var block []byte
		block, refs = fill(refBlock, len(file)-start, blockSize, refs)
		file = append(file, block...)
	}
	positions, start := make([]byte, positionsSize), 0
	if len(file) > len(header) && len(logs) > 0 {
		start = len(file)
		binary.BigEndian.PutUint64(positions[logPositionAt:], uint64(start))
	}
	for ; len(logs) > 0; start = len(file) {
		// Git reads at most one block of compressed bytes, and compression can add a few, so leave room.
		var block []byte
		block, logs = fill(logBlock, len(file)-start, blockSize*3/4, logs)
		packed := bytes.NewBuffer(append(file, block[:blockHeaderSize]...))
		stream := zlib.NewWriter(packed)
		_, _ = stream.Write(block[blockHeaderSize:]) // Writing to a buffer cannot fail.
		_ = stream.Close()
		file = packed.Bytes()
	}
	footer := slices.Concat(header, positions)
	return binary.BigEndian.AppendUint32(append(file, footer...), crc32.ChecksumIEEE(footer)), nil
}

func (t *Table) header(blockSize int) []byte {
	version, hash := uint32(1), ""
	if t.HashSize == sha256Size {
		version, hash = 2, "s256"
	}
	header := binary.BigEndian.AppendUint32([]byte(magic), version<<24|uint32(blockSize))
	return append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(header, t.First), t.Last), hash...)
}

// fill makes a block of as many records as fit, and returns the rest. It counts
// the bytes before it as its own, which for the first block are the file's header.
func fill(kind byte, before, size int, records []record) (block []byte, rest []record) {
	var restarts []byte
	block = make([]byte, blockHeaderSize)
	for count := 0; len(records) > 0 && count < math.MaxUint16; count, records = count+1, records[1:] {
		at := before + len(block)
		if at+len(records[0].encoded)+len(restarts)+restartSize+2 > size {
			break
		}
		block, restarts = append(block, records[0].encoded...), append(restarts, byte(at>>16), byte(at>>8), byte(at))
	}
	block = binary.BigEndian.AppendUint16(append(block, restarts...), uint16(len(restarts)/restartSize))
	binary.BigEndian.PutUint32(block, uint32(kind)<<24|uint32(before+len(block)))
	return block, records
}

// newRecord shares no part of the key with the one before, so each record is a restart point.
func newRecord(key string, kind uint64, value string) record {
	return record{key, []byte(number(0) + number(uint64(len(key))<<3|kind) + key + value)}
}

func (t *Table) refRecords() (records []record) {
	for name, ref := range t.Refs {
		kind, value := uint64(deletion), ref.ID+ref.Peeled
		switch {
		case ref.Target != "":
			kind, value = symbolic, number(uint64(len(ref.Target)))+ref.Target
		case ref.Peeled != "":
			kind = peeledValue
		case ref.ID != "":
			kind = oneValue
		}
		records = append(records, newRecord(name, kind, number(t.Last-t.First)+value))
	}
	return sorted(records)
}

func (t *Table) logRecords() (records []record) {
	for key, log := range t.Logs {
		kind := uint64(oneValue)
		if log == (Log{}) {
			kind = deletion
		}
		text := binary.BigEndian.AppendUint64([]byte(key.Ref+"\x00"), math.MaxUint64-key.Index)
		records = append(records, newRecord(string(text), kind, log.Old+log.New+log.Details))
	}
	return sorted(records)
}

func sorted(records []record) []record {
	slices.SortFunc(records, func(a, b record) int { return strings.Compare(a.key, b.key) })
	return records
}

func number(value uint64) string {
	encoded := []byte{byte(value & 0x7f)}
	for value >>= 7; value > 0; value >>= 7 {
		value--
		encoded = append(encoded, 0x80|byte(value&0x7f))
	}
	slices.Reverse(encoded)
	return string(encoded)
}
