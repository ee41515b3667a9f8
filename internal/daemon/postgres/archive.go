package postgres

import (
	"bytes"
	"errors"
	"fmt"
)

// entry is one object in the table of contents of pg_dump's custom archive.
type entry struct {
	id int
	// address is zero for what has no row of its own in the catalogs, such as a comment.
	address                                 address
	kind                                    kind
	phase                                   phase
	tag, schema, owner, tablespace, storage string
	create, drop                            string
	dependencies                            []int
}

// address is a catalog's OID, and the OID of a row in it.
type address struct{ Catalog, OID uint32 }

var errBadArchive = errors.New("pg_dump's archive is cut short or damaged")

// archiveReader reads the archive's two types. After the first fault it returns zeros.
type archiveReader struct {
	rest    []byte
	intSize int
	damaged bool
}

func (a *archiveReader) bytes(n int) []byte {
	if n > len(a.rest) {
		a.rest, a.damaged = nil, true
		return make([]byte, min(n, 256))
	}
	data := a.rest[:n]
	a.rest = a.rest[n:]
	return data
}

// int reads a sign byte and a magnitude, with its lowest byte first.
func (a *archiveReader) int() (value int) {
	data := a.bytes(1 + a.intSize)
	for i, b := range data[1:] {
		value |= int(b) << (8 * i)
	}
	if data[0] != 0 {
		return -value
	}
	return value
}

// string returns "" for NULL, which has a negative length.
func (a *archiveReader) string() string { return string(a.bytes(max(a.int(), 0))) }

// readArchive returns the entries of an archive of versions 1.14 to 1.16, which pg_dump 12 to 18 write.
func readArchive(data []byte) (entries []entry, _ error) {
	const customFormat = 1
	rest, found := bytes.CutPrefix(data, []byte("PGDMP"))
	a := &archiveReader{rest: rest}
	header := a.bytes(6)
	major, minor, offsetSize := header[0], header[1], int(header[4])
	if a.intSize = int(header[3]); !found || a.damaged || a.intSize != 4 || header[5] != customFormat {
		return nil, errBadArchive
	} else if major != 1 || minor < 14 || minor > 16 {
		return nil, fmt.Errorf("pg_dump writes archives of version %d.%d, which this clawrun cannot read; update clawrun", major, minor)
	}
	if minor >= 15 { // The method of compression took the place of its level.
		a.bytes(1)
	} else {
		a.int()
	}
	a.bytes(7 * (1 + a.intSize)) // The time of the dump is followed by the database's name and two versions.
	for range 3 {
		a.string()
	}
	for count := a.int(); count > 0 && !a.damaged; count-- {
		entries = append(entries, a.entry(minor))
		a.bytes(1 + offsetSize) // This is where the entry's data would be.
	}
	if a.damaged {
		return nil, errBadArchive
	}
	return entries, nil
}

func (a *archiveReader) entry(minor byte) (e entry) {
	const sectionPostData = 4
	e.id = a.int()
	a.int() // It has no data.
	e.address = address{uint32(number(a.string())), uint32(number(a.string()))}
	e.tag, e.kind = a.string(), kind(a.string())
	if a.int() == sectionPostData {
		e.phase = phaseAfterRows
	}
	e.create, e.drop = a.string(), a.string()
	a.string() // It has no COPY statement.
	e.schema, e.tablespace, e.storage = a.string(), a.string(), a.string()
	if minor >= 16 {
		a.int() // The relation's kind is not needed.
	}
	e.owner = a.string()
	a.string() // Tables no longer have OIDs.
	for id := a.string(); id != "" && !a.damaged; id = a.string() {
		e.dependencies = append(e.dependencies, int(number(id)))
	}
	return e
}
