package postgres

import (
	"math"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"clawrun/internal/format/dbimage"
)

// state is an image's State: what the server looked like when the image was true.
type state struct {
	Clock clock `cbor:"1,keyasint,omitempty"`
	// Database is the database's OID, which tells it from an earlier one of its name.
	Database uint32      `cbor:"2,keyasint,omitempty"`
	Catalogs fingerprint `cbor:"3,keyasint,omitempty"`
	Size     int64       `cbor:"4,keyasint,omitempty"`
	// Marks has the tables and materialized views by their OIDs.
	Marks   map[uint32]mark `cbor:"5,keyasint,omitempty"`
	Aliases aliases         `cbor:"6,keyasint,omitempty"`
}

// clock stands still as long as no transaction that wrote has ended anywhere on the server.
type clock struct {
	// Epoch changes when the server starts or recovers, after which transaction IDs may be used again and unlogged tables may be empty.
	Epoch string `cbor:"1,keyasint,omitempty"`
	// Snapshot is xmin:xmax:running, with IDs of 64 bits.
	Snapshot string `cbor:"2,keyasint,omitempty"`
}

// oldest returns the ID below which every transaction had ended.
func (c clock) oldest() uint64 {
	text, _, _ := strings.Cut(c.Snapshot, ":")
	id, _ := strconv.ParseUint(text, 10, 64) // Zero is older than any.
	return id
}

// details is an item's Engine: what it takes to remove and to make the item. It has no OID, since those do not last.
type details struct {
	Kind  kind  `cbor:"1,keyasint,omitempty"`
	Phase phase `cbor:"2,keyasint,omitempty"`
	// Drop removes the item. One that has none goes only with its parent.
	Drop string `cbor:"3,keyasint,omitempty"`
	// Parent is the key of what a comment, a privilege or a similar attachment is on.
	Parent string `cbor:"4,keyasint,omitempty"`
	// Relation is the quoted name of the table or sequence that has the item's rows or position.
	Relation string `cbor:"5,keyasint,omitempty"`
	// Table is the quoted name of the table that the item is, or is a part of.
	Table string `cbor:"6,keyasint,omitempty"`
	Owner string `cbor:"7,keyasint,omitempty"`
	// SetOwner is the statement with which the item's SQL ends.
	SetOwner string `cbor:"8,keyasint,omitempty"`
}

// The options are constant and valid. Names in an SQL_ASCII database need not be UTF-8.
var (
	encoding, _ = cbor.CanonicalEncOptions().EncMode()
	decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxMapPairs: math.MaxInt32}.DecMode()
)

func encode[T state | details](value T) []byte {
	data, _ := encoding.Marshal(value) // Both types always encode.
	return data
}

// decode returns the zero value for what it cannot read. The zero state makes a capture read everything.
func decode[T state | details](data []byte) (value T) {
	if decoding.Unmarshal(data, &value) != nil {
		return *new(T)
	}
	return value
}

func (e *engine) stateOf(image *dbimage.Image) state {
	if image == nil {
		return state{}
	} else if image != e.known.image {
		e.known.image, e.known.state = image, decode[state](image.State)
	}
	return e.known.state
}
