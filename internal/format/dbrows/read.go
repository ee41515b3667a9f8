package dbrows

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"clawrun/internal/format/dbimage"
)

// span is a run of a table's blobs. One that starts in the middle of the table starts in the middle of a row.
type span struct {
	blobs  [][32]byte
	midRow bool
}

func whole(rows *dbimage.Rows) []span { return []span{{blobs: rows.Data.Blobs}} }

// eachRow passes the fields of each whole row, still escaped, until yield returns false. They are valid only during the call.
func eachRow(blobs dbimage.Blobs, spans []span, yield func(fields [][]byte) bool) error {
	var fields [][]byte
	var long []byte
	reader := bufio.NewReaderSize(nil, 64<<10)
	for _, s := range spans {
		reader.Reset(blobs.Open(dbimage.Content{Blobs: s.blobs}))
		for skip := s.midRow; ; skip = false {
			line, err := reader.ReadSlice('\n')
			for long = long[:0]; errors.Is(err, bufio.ErrBufferFull); line = long {
				if len(long) == 0 {
					long = append(long, line...)
				}
				line, err = reader.ReadSlice('\n')
				long = append(long, line...)
			}
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			if skip {
				continue
			}
			fields = fields[:0]
			for field := range bytes.SplitSeq(line[:len(line)-1], []byte{'\t'}) {
				fields = append(fields, field)
			}
			if !yield(fields) {
				return nil
			}
		}
	}
	return nil
}

// unshared leaves out the rows inside each run of blobs that both sides have, so that a small change to a large table is quick to find.
func unshared(blobs dbimage.Blobs, before, after [][32]byte) (inBefore, inAfter []span) {
	places := make(map[[32]byte]int, len(after))
	for j, id := range after {
		places[id] = j
	}
	endsRow := func(id [32]byte) bool {
		_, err := bufio.NewReader(blobs.Open(dbimage.Content{Blobs: [][32]byte{id}})).ReadBytes('\n')
		return err == nil // A blob that cannot be read stays in its span, which then reports the error.
	}
	var fromBefore, fromAfter int
	for i := 0; i < len(before); i++ {
		j, shared := places[before[i]]
		if !shared || j < fromAfter {
			continue
		}
		last := 0
		for i+last+1 < len(before) && j+last+1 < len(after) && before[i+last+1] == after[j+last+1] {
			last++
		}
		first, end := 0, i+last
		for last-first > 1 && !endsRow(before[i+first]) {
			first++
		}
		for last-first > 1 && !endsRow(before[i+last]) {
			last--
		}
		if last-first > 1 {
			inBefore = append(inBefore, span{before[fromBefore : i+first+1], len(inBefore) > 0})
			inAfter = append(inAfter, span{after[fromAfter : j+first+1], len(inAfter) > 0})
			fromBefore, fromAfter = i+last, j+last
		}
		i = end
	}
	return append(inBefore, span{before[fromBefore:], len(inBefore) > 0}), append(inAfter, span{after[fromAfter:], len(inAfter) > 0})
}

func isNull(field []byte) bool { return string(field) == `\N` }

// fieldAt returns NULL for a field that a damaged row lacks.
func fieldAt(fields [][]byte, at int) []byte {
	if at >= len(fields) {
		return []byte(`\N`)
	}
	return fields[at]
}

var escapes = map[byte]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}

// unescaped undoes the escapes that COPY TO writes.
func unescaped(field []byte) string {
	text := make([]byte, 0, len(field))
	for i := 0; i < len(field); i++ {
		c := field[i]
		if c == '\\' && i+1 < len(field) {
			if i++; escapes[field[i]] != 0 {
				c = escapes[field[i]]
			} else {
				c = field[i]
			}
		}
		text = append(text, c)
	}
	return string(text)
}

// Amount is how much a column holds, apart from its NULLs.
type Amount struct{ Values, Bytes int64 }

// Amounts measures each column, by its name.
func Amounts(blobs dbimage.Blobs, rows *dbimage.Rows) (map[string]Amount, error) {
	amounts := make([]Amount, len(rows.Columns))
	err := eachRow(blobs, whole(rows), func(fields [][]byte) bool {
		for i := range amounts {
			if field := fieldAt(fields, i); !isNull(field) {
				amounts[i].Values++
				amounts[i].Bytes += int64(len(field))
			}
		}
		return true
	})
	byName := map[string]Amount{}
	for i, column := range rows.Columns {
		byName[column.Name] = amounts[i]
	}
	return byName, err
}
