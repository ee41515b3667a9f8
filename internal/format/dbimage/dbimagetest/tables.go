// Package dbimagetest has a stand-in for a database, for tests that need no server.
package dbimagetest

import (
	"crypto/sha256"
	"io"
	"maps"
	"slices"
	"strings"

	"clawrun/internal/format/dbimage"
)

// Tables is a database: each table's rows as lines of text, by its name.
type Tables map[string]string

// Image saves the tables.
func (t Tables) Image(blobs dbimage.Blobs) (*dbimage.Image, error) {
	image := &dbimage.Image{}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		data, err := blobs.Save(func(w io.Writer) error {
			_, err := io.WriteString(w, t[name])
			return err
		})
		if err != nil {
			return nil, err
		}
		digest := sha256.Sum256([]byte(t[name]))
		image.Items = append(image.Items, dbimage.Item{
			Key: name, Name: name, Of: dbimage.Object{Type: dbimage.TypeTable, Name: name},
			Rows: &dbimage.Rows{Count: int64(strings.Count(t[name], "\n")), Digest: [16]byte(digest[:]), Data: data},
		})
	}
	return image, nil
}

// Read returns the tables of an image.
func Read(image *dbimage.Image, blobs dbimage.Blobs) (Tables, error) {
	tables := Tables{}
	for _, item := range image.Items {
		rows, err := io.ReadAll(blobs.Open(item.Rows.Data))
		if err != nil {
			return nil, err
		}
		tables[item.Name] = string(rows)
	}
	return tables, nil
}
