// Package dbrows compares a table's rows at two moments. It keeps hashes rather than rows, and only a bounded number of them at a time.
package dbrows

import (
	"cmp"
	"hash/maphash"
	"slices"

	"clawrun/internal/format/dbimage"
)

// Kind says what happened to a row. Without a primary key, rows are only removed and added.
type Kind uint8

// These are the things that can happen to a row.
const (
	Removed Kind = iota + 1
	Added
	Overwritten // The row has its key, and has lost a value.
	Filled      // The row has only gained values where it had NULL.
)

// ID stands for a row's primary key or, without one, for all its values. It is the same in every comparison of one process.
type ID uint64

// Options say what a comparison is to find besides the counts.
type Options struct {
	// Sample is the most rows to keep of those that were removed, of those that were added, and of those that were changed.
	Sample int
	// Visit is told of each row that differs.
	Visit func(Kind, ID)
	// Heirs are other tables whose rows count as being there afterwards. They must have each compared column. Keys are then ignored.
	Heirs []*dbimage.Rows
	// SkipEmpty leaves out the rows that have only NULL in the compared columns.
	SkipEmpty bool

	mostHashes int
}

// Difference is how the rows differ in the columns that both sides have.
type Difference struct {
	// Columns are the compared ones. InKey is set only if rows were matched by their key.
	Columns                             []dbimage.Column
	Removed, Added, Overwritten, Filled int64
	Sample                              []Edit
}

// Edit is a row before and after, with a value for each compared column. One side is nil if the row was added or removed.
type Edit struct{ Before, After []Value }

// Value is the start of one field. Two are equal only if the whole fields are.
type Value struct {
	Text string
	Null bool
	hash uint64
}

// longestValue is how many bytes of a field a sample keeps.
const longestValue = 2048

// Keyed reports whether rows were matched by their primary key.
func (d Difference) Keyed() bool {
	return slices.ContainsFunc(d.Columns, func(c dbimage.Column) bool { return c.InKey })
}

// Relabelled returns the same rows under other names of their columns. A column without a name is never compared.
func Relabelled(rows *dbimage.Rows, name func(dbimage.Column) string) *dbimage.Rows {
	other := *rows
	other.Columns = slices.Clone(rows.Columns)
	for i, column := range other.Columns {
		other.Columns[i].Name = name(column)
	}
	return &other
}

// Compare finds what differs. One side may be nil, for a table that does not exist there.
func Compare(blobs dbimage.Blobs, before, after *dbimage.Rows, options Options) (Difference, error) {
	none := &dbimage.Rows{Columns: cmp.Or(before, after).Columns}
	before, after = cmp.Or(before, none), cmp.Or(after, none)
	c := &comparison{blobs: blobs, Options: options, found: Difference{Columns: shared(before, after, len(options.Heirs) == 0)}, sampled: map[Kind]int{}}
	for _, column := range c.found.Columns {
		c.salts = append(c.salts, maphash.String(nameSeed, column.Name))
	}
	c.keyed, c.before, c.after = c.found.Keyed(), []source{c.sourceOf(before)}, []source{c.sourceOf(after)}
	if slices.Equal(c.before[0].places, c.after[0].places) {
		c.before[0].spans, c.after[0].spans = unshared(blobs, before.Data.Blobs, after.Data.Blobs)
	}
	for _, heir := range options.Heirs {
		c.after = append(c.after, c.sourceOf(heir))
	}
	if len(options.Heirs) == 0 && (before.Count == 0 || after.Count == 0) {
		c.oneSided(c.before, Removed, &c.found.Removed)
		c.oneSided(c.after, Added, &c.found.Added)
	} else {
		c.inParts()
	}
	return c.found, c.err
}

// shared returns the columns that both have. They keep their key if it is the same, and whole, on both sides.
func shared(before, after *dbimage.Rows, keyed bool) (columns []dbimage.Column) {
	for _, column := range before.Columns {
		if column.Name != "" && placeOf(after, column.Name) >= 0 {
			columns = append(columns, column)
		}
	}
	for _, column := range slices.Concat(before.Columns, after.Columns) {
		if was, is := placeOf(before, column.Name), placeOf(after, column.Name); column.InKey {
			keyed = keyed && column.Name != "" && was >= 0 && is >= 0 && before.Columns[was].InKey && after.Columns[is].InKey
		}
	}
	for i := range columns {
		columns[i].InKey = columns[i].InKey && keyed
	}
	return columns
}

func placeOf(rows *dbimage.Rows, name string) int {
	return slices.IndexFunc(rows.Columns, func(c dbimage.Column) bool { return c.Name == name })
}
