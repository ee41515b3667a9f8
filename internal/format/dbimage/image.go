// Package dbimage describes a database's content and the changes to it, whatever its engine. It opens no connection.
package dbimage

import (
	"io"
	"slices"
)

// Image is a database at one moment. One without items is a database that does not exist. An image is never modified once it is made.
type Image struct {
	// Items are in an order in which they can be created.
	Items []Item `cbor:"1,keyasint,omitempty"`
	// Uncovered has a fingerprint of each thing that is not saved, such as "roles", by the words that name it.
	Uncovered map[string]string `cbor:"2,keyasint,omitempty"`
	// State is the engine's own, from which it tells what has changed since.
	State []byte `cbor:"3,keyasint,omitempty"`
}

// Item is the smallest thing that is compared and restored. Exactly one of Definition, Rows and Sequence is set.
type Item struct {
	// Key is unique in an image, and the same for the same thing in every image.
	Key string `cbor:"1,keyasint"`
	// Of is what a person would say that the item is a part of. An index, a trigger or a column's sequence is a part of its table.
	Of Object `cbor:"2,keyasint"`
	// Name is the item's own, such as an index's or a sequence's.
	Name string `cbor:"3,keyasint,omitempty"`
	// Needs has the keys of the items without which it cannot exist.
	Needs      []string    `cbor:"4,keyasint,omitempty"`
	Definition *Definition `cbor:"5,keyasint,omitempty"`
	Rows       *Rows       `cbor:"6,keyasint,omitempty"`
	Sequence   *Sequence   `cbor:"7,keyasint,omitempty"`
	// Engine is what the engine needs to restore the item. It is not compared.
	Engine []byte `cbor:"8,keyasint,omitempty"`
}

// Object is something in a database that people name.
type Object struct {
	Type Type `cbor:"1,keyasint"`
	// Name has its schema before a dot, unless that is the default one.
	Name string `cbor:"2,keyasint"`
}

// Type is the word for a kind of object, in lower case. An engine adds its own, such as "view".
type Type string

// These are the types that every engine has.
const (
	TypeDatabase Type = "database"
	TypeTable    Type = "table"
	TypeSequence Type = "sequence"
)

// Definition is a part of the schema.
type Definition struct {
	// SQL makes the item, with its owner. Two definitions are the same if their SQL and their needs are, since one name may stand for different things.
	SQL string `cbor:"1,keyasint"`
}

// Rows is a table's content.
type Rows struct {
	Columns []Column `cbor:"1,keyasint,omitempty"`
	Count   int64    `cbor:"2,keyasint,omitempty"`
	// Digest is of the rows in any order.
	Digest [16]byte `cbor:"3,keyasint"`
	// Data has a line for each row, in the text format of PostgreSQL's COPY, in UTF-8.
	Data Content `cbor:"4,keyasint"`
}

// Column is a stored column of a table.
type Column struct {
	Name string `cbor:"1,keyasint"`
	Type string `cbor:"2,keyasint"`
	// InKey marks the columns of the primary key. It is not compared, since the key has a definition of its own.
	InKey bool `cbor:"3,keyasint,omitempty"`
}

// Sequence is a counter's position.
type Sequence struct {
	Last int64 `cbor:"1,keyasint"`
	// Drawn is false if Last is yet to be handed out.
	Drawn      bool `cbor:"2,keyasint,omitempty"`
	Descending bool `cbor:"3,keyasint,omitempty"`
}

// Content is bytes in the store.
type Content struct {
	Size  int64      `cbor:"1,keyasint,omitempty"`
	Blobs [][32]byte `cbor:"2,keyasint,omitempty"`
}

// Blobs stores content, compressed and deduplicated. It is safe for concurrent use.
type Blobs interface {
	// Save stores what write writes.
	Save(write func(io.Writer) error) (Content, error)
	Open(Content) io.Reader
}

// Same reports whether two items, either of which may be nil, stand for the same state.
func (i *Item) Same(other *Item) bool {
	switch {
	case i == nil || other == nil:
		return i == other
	case i.Definition != nil && other.Definition != nil:
		return *i.Definition == *other.Definition && slices.Equal(i.Needs, other.Needs)
	case i.Sequence != nil && other.Sequence != nil:
		return *i.Sequence == *other.Sequence
	case i.Rows != nil && other.Rows != nil:
		return i.Rows.Count == other.Rows.Count && i.Rows.Digest == other.Rows.Digest &&
			slices.EqualFunc(i.Rows.Columns, other.Rows.Columns, func(a, b Column) bool { return a.Name == b.Name && a.Type == b.Type })
	}
	return false
}

// ByKey returns the image's items by their keys.
func (m *Image) ByKey() map[string]*Item {
	items := make(map[string]*Item, len(m.Items))
	for i := range m.Items {
		items[m.Items[i].Key] = &m.Items[i]
	}
	return items
}

// Contents returns all that the image has in the store.
func (m *Image) Contents() (contents []Content) {
	for _, item := range m.Items {
		if item.Rows != nil {
			contents = append(contents, item.Rows.Data)
		}
	}
	return contents
}
