package fleet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"

	"clawrun/internal/api"
	"clawrun/internal/policy/intent"
	"clawrun/internal/team/chain"
)

// A device has two files, which only grow. One has its records, in compressed blocks of JSON Lines.
// The other has a small row for each record, which is enough to choose and to order operations.

// blockRecords is the most records that are decompressed to read one.
const blockRecords = 128

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest)) // Only a bad option fails.
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<30))
		return d
	})
)

// marks are the facts about a record that fit in a bit each.
type marks uint8

const (
	held marks = 1 << iota
	running
	committed
	partial
	listed      // The log has it without --all.
	listedInRun // The log of its run has it without --all.
)

func marksOf(op *api.Operation) marks {
	m := map[string]marks{"held": held, "running": running, "committed": committed}[op.State]
	if op.Partial {
		m |= partial
	}
	switch {
	case op.Step != nil && !op.Step.IsSetback():
		m |= listedInRun
	case op.Kind == "access":
	case op.Step != nil, m&(held|running) != 0, op.Summary != api.Summary{}, len(op.NotUndone) > 0:
		m |= listed | listedInRun
	}
	return m
}

type row struct {
	_             struct{} `cbor:",toarray"`
	ID, User, Run string
	// These are Unix times. Recorded, in microseconds, orders the operations that began in one second.
	Started, Ended, Recorded int64
	Marks                    marks
	Risk                     int
	Reverts                  []string
	// The record is this line of the block at this place in the file.
	Offset, Size int64
	Line         int

	rolledBackBy string
	replaced     bool
}

func (f *Fleet) rowsFile(id string) string    { return filepath.Join(f.dir, id+".rows") }
func (f *Fleet) recordsFile(id string) string { return filepath.Join(f.dir, id+".records") }

// appendSegment adds verified records to a device's files, and then to its entry in the index.
func (f *Fleet) appendSegment(d *device, head chain.Head, records []chain.Record) error {
	var rows, lines bytes.Buffer
	var blocks []byte
	rowEncoder, lineEncoder := cbor.NewEncoder(&rows), json.NewEncoder(&lines)
	lineEncoder.SetEscapeHTML(false)
	for block := range slices.Chunk(records, blockRecords) {
		lines.Reset()
		for i := range block {
			if err := lineEncoder.Encode(&block[i]); err != nil {
				lines.WriteString("{}\n") // Go reads some times that it cannot write.
			}
		}
		start := len(blocks)
		blocks = encoder().EncodeAll(lines.Bytes(), blocks)
		for i := range block {
			r := rowOf(&block[i])
			r.Offset, r.Size, r.Line = d.RecordBytes+int64(start), int64(len(blocks)-start), i
			if err := rowEncoder.Encode(&r); err != nil {
				return err
			}
		}
	}
	if err := cmp.Or(writeAt(f.recordsFile(d.ID), blocks, d.RecordBytes), writeAt(f.rowsFile(d.ID), rows.Bytes(), d.RowBytes)); err != nil {
		return err
	}
	for i := range records {
		d.note(&records[i].Operation)
	}
	d.Head, d.RowsCRC = head, crc32.Update(d.RowsCRC, crc32.IEEETable, rows.Bytes())
	d.RowBytes, d.RecordBytes = d.RowBytes+int64(rows.Len()), d.RecordBytes+int64(len(blocks))
	return nil
}

func (d *device) note(op *api.Operation) {
	started := op.Started.UnixMilli()
	d.FirstStart, d.LastStart, d.LastEnd = min(cmp.Or(d.FirstStart, started), started), max(d.LastStart, started), max(d.LastEnd, ended(op))
	if op.State != "held" {
		delete(d.Held, op.ID)
		return
	}
	if d.Held == nil {
		d.Held = map[string]bool{}
	}
	d.Held[op.ID] = true
}

// ended returns the latest time at which an operation can have ended, since its start is cut to a second.
func ended(op *api.Operation) int64 { return op.Started.UnixMilli() + op.DurationMS + 999 }

func rowOf(record *chain.Record) row {
	const mostReverts = 100_000
	op := &record.Operation
	r := row{
		ID: op.ID, User: op.User, Run: op.Run, Marks: marksOf(op), Reverts: op.Reverts[:min(len(op.Reverts), mostReverts)],
		Started: op.Started.UnixMilli(), Ended: ended(op), Recorded: record.Time.UnixMicro(),
	}
	if op.Judgement != nil {
		r.Risk = intent.Level(op.Judgement.Risk).Rank()
	}
	return r
}

// writeAt does not sync, since checksums find what a power loss has garbled.
func writeAt(name string, data []byte, offset int64) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	return errors.Join(err, file.Close())
}

func readAt(name string, offset, size int64) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, errors.Join(errDamagedCache, err)
	}
	defer func() { _ = file.Close() }()
	data := make([]byte, size)
	if _, err := file.ReadAt(data, offset); err != nil {
		return nil, errors.Join(errDamagedCache, err)
	}
	return data, nil
}

// table is one device's operations.
type table struct {
	*device
	file string
	// rows has each operation's latest state, oldest first.
	rows []row
	// lines is the block that was read last, at offset.
	lines  [][]byte
	offset int64
}

// table reads a device's rows. It leaves them undecoded, and returns none, if one of the words is in no row.
func (f *Fleet) table(d *device, words ...string) (*table, error) {
	t := &table{device: d, file: f.recordsFile(d.ID)}
	if d.RowBytes == 0 {
		return t, nil
	}
	data, err := readAt(f.rowsFile(d.ID), 0, d.RowBytes)
	switch {
	case err != nil:
		return nil, err
	case crc32.ChecksumIEEE(data) != d.RowsCRC:
		return nil, errDamagedCache
	case slices.ContainsFunc(words, func(word string) bool { return !bytes.Contains(data, []byte(word)) }):
		return t, nil
	}
	t.rows = make([]row, 0, d.Head.Count)
	places := make(map[string]int, d.Head.Count)
	for len(data) > 0 {
		var r row
		if data, err = cbor.UnmarshalFirst(data, &r); err != nil {
			return nil, errors.Join(errDamagedCache, err)
		}
		// An operation stands where it was first committed, since that is the order in which rollbacks act.
		if at, known := places[r.ID]; known {
			if r.Recorded = t.rows[at].Recorded; t.rows[at].Marks&committed != 0 {
				t.rows[at] = r
				continue
			}
			t.rows[at].replaced = true
		}
		places[r.ID], t.rows = len(t.rows), append(t.rows, r)
	}
	t.markRolledBack(places)
	t.rows = slices.DeleteFunc(t.rows, func(r row) bool { return r.replaced })
	return t, nil
}

// markRolledBack goes from the newest rollback to the oldest. One that was itself taken back, even in part, no longer counts.
func (t *table) markRolledBack(places map[string]int) {
	takenBack := map[string]bool{}
	for i := len(t.rows) - 1; i >= 0; i-- {
		r := &t.rows[i]
		if len(r.Reverts) == 0 || r.Marks&committed == 0 || takenBack[r.ID] {
			continue
		}
		for _, id := range r.Reverts {
			at, known := places[id]
			if takenBack[id] = true; known && r.Marks&partial == 0 && t.rows[at].rolledBackBy == "" {
				t.rows[at].rolledBackBy = r.ID
			}
		}
	}
}

// record reads the whole record of a row.
func (t *table) record(r *row) (record chain.Record, err error) {
	if t.lines == nil || t.offset != r.Offset {
		block, err := readAt(t.file, r.Offset, r.Size)
		if err == nil {
			block, err = decoder().DecodeAll(block, nil)
		}
		if err != nil {
			return record, errors.Join(errDamagedCache, err)
		}
		t.lines, t.offset = bytes.Split(block, []byte{'\n'}), r.Offset
	}
	op := &record.Operation
	if r.Line >= len(t.lines) || json.Unmarshal(t.lines[r.Line], &record) != nil || cmp.Or(op.ID, r.ID) != r.ID {
		return record, errDamagedCache
	}
	op.ID, op.Device, op.DeviceID, op.RolledBackBy = r.ID, t.name(), t.ID, r.rolledBackBy
	return record, nil
}
