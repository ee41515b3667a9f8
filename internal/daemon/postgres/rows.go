package postgres

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"math/bits"
	"strings"

	"clawrun/internal/format/dbimage"
)

// tally counts the lines of COPY's text and adds up their hashes, so that their order does not matter.
type tally struct {
	count     int64
	high, low uint64
	partial   []byte
}

func (t *tally) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		if whole := line[len(line)-1] == '\n'; !whole || len(t.partial) > 0 {
			if t.partial = append(t.partial, line...); !whole {
				break
			}
			line, t.partial = t.partial, t.partial[:0]
		}
		var carry uint64
		hash := sha256.Sum256(line)
		t.low, carry = bits.Add64(t.low, binary.BigEndian.Uint64(hash[8:]), 0)
		t.high, _ = bits.Add64(t.high, binary.BigEndian.Uint64(hash[:]), carry)
		t.count++
	}
	return len(data), nil
}

func (t *tally) digest() [16]byte {
	return [16]byte(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, t.high), t.low))
}

func columnList(columns []dbimage.Column) string {
	if len(columns) == 0 {
		return ""
	}
	var names []string
	for _, c := range columns {
		names = append(names, identifier(c.Name))
	}
	return " (" + strings.Join(names, ", ") + ")"
}

// copyOut writes a relation's own rows, without those of its children, and returns all of Rows but its Data.
func (c *conn) copyOut(ctx context.Context, r relation, to io.Writer) (*dbimage.Rows, error) {
	source := r.quoted() + columnList(r.columns())
	if r.Kind == relationView {
		source = "(TABLE " + r.quoted() + ")"
	}
	var seen tally
	_, err := c.pg.CopyTo(ctx, io.MultiWriter(&seen, to), "COPY "+source+" TO STDOUT")
	return &dbimage.Rows{Columns: r.columns(), Count: seen.count, Digest: seen.digest()}, err
}

// copyIn loads a table. With freeze, which needs a table that this transaction has made or emptied, no later reader has to rewrite its pages.
func (c *conn) copyIn(ctx context.Context, table string, rows *dbimage.Rows, from dbimage.Blobs, freeze bool) error {
	if rows.Count == 0 {
		return nil
	}
	data := &watchedReader{Reader: from.Open(rows.Data)}
	done, err := c.pg.CopyFrom(ctx, data, fmt.Sprintf("COPY %s%s FROM STDIN (FREEZE %t)", table, columnList(rows.Columns), freeze))
	if hasCode(err, codeInterrupted) && data.failure != nil {
		return fmt.Errorf("read the saved rows of %s: %w", table, data.failure)
	} else if err == nil && done.RowsAffected() != rows.Count {
		return fmt.Errorf("%s took %d of its %d saved rows", table, done.RowsAffected(), rows.Count)
	}
	return err
}

// watchedReader keeps its failure, which COPY reports only as a cancellation.
type watchedReader struct {
	io.Reader
	failure error
}

func (w *watchedReader) Read(into []byte) (int, error) {
	n, err := w.Reader.Read(into)
	if err != nil && err != io.EOF {
		w.failure = err
	}
	return n, err
}

// refreshOf defines a materialized view's content. Nothing can be loaded into such a view, so only a digest is kept, to tell that it has changed.
func refreshOf(r relation, rows *dbimage.Rows) *dbimage.Definition {
	return &dbimage.Definition{SQL: fmt.Sprintf("REFRESH MATERIALIZED VIEW %s; -- %d rows, %x\n", r.quoted(), rows.Count, rows.Digest)}
}
