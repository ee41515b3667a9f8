// Package dbtest makes images of databases in memory, for tests that need no server.
package dbtest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing/iotest"

	"clawrun/internal/format/dbimage"
)

// URL is that of every database here.
const URL = "postgres://app@localhost:5432/shop"

// Blobs keeps content in memory, in blobs of equal size. The zero value is ready, and is for one goroutine.
type Blobs struct {
	// Size is that of a blob, by default 4096.
	Size int
	// Read counts the bytes that have been opened.
	Read  int
	saved map[[32]byte][]byte
}

// Save stores what write writes.
func (b *Blobs) Save(write func(io.Writer) error) (dbimage.Content, error) {
	var data bytes.Buffer
	err := write(&data)
	if b.saved == nil {
		b.saved = map[[32]byte][]byte{}
	}
	content := dbimage.Content{Size: int64(data.Len())}
	for chunk := range slices.Chunk(data.Bytes(), cmp.Or(b.Size, 4096)) {
		id := sha256.Sum256(chunk)
		b.saved[id], content.Blobs = chunk, append(content.Blobs, id)
	}
	return content, err
}

// Open reads saved content.
func (b *Blobs) Open(content dbimage.Content) io.Reader {
	var readers []io.Reader
	for _, id := range content.Blobs {
		chunk, found := b.saved[id]
		if !found {
			return iotest.ErrReader(errors.New("a blob is missing"))
		}
		b.Read, readers = b.Read+len(chunk), append(readers, bytes.NewReader(chunk))
	}
	return io.MultiReader(readers...)
}

// Rows saves a table. Its first line names the columns, as in "id* name price:numeric", where * marks the key. The others are rows, with | for a tab.
func (b *Blobs) Rows(lines ...string) *dbimage.Rows {
	rows := &dbimage.Rows{Count: int64(len(lines) - 1)}
	for column := range strings.FieldsSeq(lines[0]) {
		column, inKey := strings.CutSuffix(column, "*")
		name, kind, _ := strings.Cut(column, ":")
		rows.Columns = append(rows.Columns, dbimage.Column{Name: name, Type: cmp.Or(kind, "text"), InKey: inKey})
	}
	var text strings.Builder
	for _, line := range lines[1:] {
		text.WriteString(strings.ReplaceAll(line, "|", "\t") + "\n")
	}
	digest := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(lines[1:])), "\n")))
	rows.Digest = [16]byte(digest[:])
	rows.Data, _ = b.Save(func(w io.Writer) error { _, err := io.WriteString(w, text.String()); return err }) // Memory does not fail.
	return rows
}

// Tables has the lines that Rows takes, by the name of each table. A nil one is a database that does not exist.
type Tables map[string][]string

// Image returns a database with these tables.
func (b *Blobs) Image(tables Tables) *dbimage.Image {
	if tables == nil {
		return &dbimage.Image{}
	}
	image := &dbimage.Image{Items: []dbimage.Item{{
		Key: "database", Of: dbimage.Object{Type: dbimage.TypeDatabase, Name: "shop"}, Name: "shop", Definition: &dbimage.Definition{SQL: "CREATE DATABASE shop;"},
	}}}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		of, sql := dbimage.Object{Type: dbimage.TypeTable, Name: name}, "CREATE TABLE "+name+" (\n    "+strings.Join(strings.Fields(tables[name][0]), ",\n    ")+"\n);\n"
		image.Items = append(image.Items,
			dbimage.Item{Key: "table " + name, Of: of, Name: name, Definition: &dbimage.Definition{SQL: sql}},
			dbimage.Item{Key: "rows " + name, Of: of, Name: name, Rows: b.Rows(tables[name]...)})
	}
	return image
}

// Changes returns the change from each state to the next.
func (b *Blobs) Changes(states ...Tables) (changes []dbimage.Change) {
	for i := 1; i < len(states); i++ {
		changes = append(changes, dbimage.Diff(URL, b.Image(states[i-1]), b.Image(states[i])))
	}
	return changes
}
