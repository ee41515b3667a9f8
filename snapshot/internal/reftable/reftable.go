// Package reftable reads and writes the tables in which git keeps refs and reflogs.
// The format is in git's Documentation/technical/reftable. Objects go by their raw IDs.
package reftable

import (
	"errors"
	"maps"
)

// ErrMalformed means that a file is no table, or is larger than Largest when unpacked.
var ErrMalformed = errors.New("a malformed reftable")

// Largest is the size of the largest table that is read.
const Largest = 512 << 20

const (
	magic                = "REFT"
	sha1Size, sha256Size = 20, 32
	// Version 2 adds the name of the hash to the header.
	headerSize, hashNameSize = 24, 4
	// The footer repeats the header, and adds the positions of five sections and a checksum.
	positionsSize, logPositionAt, checksumSize = 40, 24, 4
	blockHeaderSize, restartSize               = 4, 3
	refBlock, logBlock                         = 'r', 'g'
)

// The types of record.
const (
	deletion = iota
	oneValue
	peeledValue
	symbolic
)

// Ref is an object, with the one that it leads to if it is a tag, or else the name of another ref.
// The zero Ref is a deletion.
type Ref struct{ ID, Peeled, Target string }

// LogKey names an entry of a ref's log. A later entry has a higher index.
type LogKey struct {
	Ref   string
	Index uint64
}

// Log is an entry of a reflog. The zero Log is a deletion.
type Log struct {
	Old, New string
	// Details is who made the entry, when and why, as the table encodes it.
	Details string
}

// Table is one file, or a stack of them taken together.
type Table struct {
	HashSize int
	// First and Last are the indexes of the updates that it holds.
	First, Last uint64
	Refs        map[string]Ref
	Logs        map[LogKey]Log
}

// New returns a table with no records.
func New(hashSize int) *Table {
	return &Table{HashSize: hashSize, Refs: map[string]Ref{}, Logs: map[LogKey]Log{}}
}

// Apply lays a newer table over t, and carries out its deletions.
func (t *Table) Apply(newer *Table) {
	t.HashSize, t.Last = newer.HashSize, max(t.Last, newer.Last)
	overlay(t.Refs, newer.Refs)
	overlay(t.Logs, newer.Logs)
}

func overlay[K, V comparable](records, newer map[K]V) {
	var deleted V
	maps.Copy(records, newer)
	for key, value := range newer {
		if value == deleted {
			delete(records, key)
		}
	}
}
