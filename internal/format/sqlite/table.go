package sqlite

import (
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"
)

// ErrNoTable means that the database has no such table.
var ErrNoTable = errors.New("no such table")

// Table is a table with row IDs. One declared WITHOUT ROWID cannot be read.
type Table struct {
	db      *DB
	root    uint32
	columns []string
}

// Place is where a row is.
type Place struct {
	page   uint32
	offset uint16
}

// Value is an integer, or else text or a blob. NULL and what is not there are the zero Value.
type Value struct {
	Int   int64
	Bytes []byte
}

// Row has its values by their columns' names.
type Row map[string]Value

// Table finds a table in the schema.
func (db *DB) Table(name string) (Table, error) {
	const longestSchema = 1 << 20
	schema, missing := Table{db, 1, []string{"type", "name", "table", "root", "sql"}}, ErrNoTable
	for place, err := range schema.Places() {
		var row Row
		if err == nil {
			row, err = schema.Row(place, longestSchema)
		}
		if err != nil {
			missing = err
		} else if string(row["type"].Bytes) == "table" && string(row["name"].Bytes) == name {
			return Table{db, uint32(row["root"].Int), columnNames(string(row["sql"].Bytes))}, nil
		}
	}
	return Table{}, missing
}

// columnNames returns the first word of each part of a CREATE TABLE. Table constraints are harmless, since they follow the columns.
func columnNames(sql string) (names []string) {
	depth, begins := 0, false
	for _, token := range regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|\w+|[(),]`).FindAllString(sql, -1) {
		switch {
		case token[0] == '-', token[0] == '/':
		case token == "(":
			depth++
			begins = depth == 1
		case token == ")":
			depth--
		case token == ",":
			begins = depth == 1
		case begins:
			names, begins = append(names, strings.Trim(token, `"'`)), false
		}
	}
	return names
}

// Places lists the rows by their IDs. It gives an error for each page that it cannot read, and goes on.
func (t Table) Places() iter.Seq2[Place, error] {
	return func(yield func(Place, error) bool) {
		visited := map[uint32]bool{}
		for pending := []uint32{t.root}; len(pending) > 0; {
			number := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			children, rows, err := t.node(number)
			if visited[number] || err != nil {
				if children, rows = nil, nil; !yield(Place{}, ErrDamaged) {
					return
				}
			}
			visited[number] = true
			slices.Reverse(children)
			pending = append(pending, children...)
			for _, place := range rows {
				if !yield(place, nil) {
					return
				}
			}
		}
	}
}

// node reads a page of the table's tree.
func (t Table) node(number uint32) (children []uint32, rows []Place, err error) {
	page, err := t.db.page(number)
	if err != nil {
		return nil, nil, err
	}
	return parsePage(number, page)
}

// parsePage returns the children of a table's interior page, or the rows of its leaf page.
func parsePage(number uint32, page []byte) (children []uint32, rows []Place, err error) {
	const interior, leaf = 5, 13
	header := page
	if number == 1 {
		header = page[headerSize:]
	}
	kind, cells, pointers := header[0], int(bigEndian.Uint16(header[3:])), header[8:]
	if kind == interior {
		pointers = header[12:]
	}
	if kind != interior && kind != leaf || 2*cells > len(pointers) {
		return nil, nil, ErrDamaged
	}
	for i := range cells {
		switch offset := bigEndian.Uint16(pointers[2*i:]); {
		case int(offset)+4 > len(page):
			return nil, nil, ErrDamaged
		case kind == interior:
			children = append(children, bigEndian.Uint32(page[offset:]))
		default:
			rows = append(rows, Place{number, offset})
		}
	}
	if kind == interior {
		children = append(children, bigEndian.Uint32(header[8:]))
	}
	return children, rows, nil
}

// fixedSizes has the length in bytes of each serial type that is neither text nor a blob.
var fixedSizes = [12]uint64{0, 1, 2, 3, 4, 6, 8, 8}

func sizeOf(serial uint64) uint64 {
	if serial >= 12 {
		return (serial - 12) / 2
	}
	return fixedSizes[serial]
}

// Row reads a row. A row of more than longest bytes counts as damaged.
func (t Table) Row(place Place, longest int) (Row, error) {
	record, err := t.record(place, longest)
	if err != nil {
		return nil, err
	}
	end, rest := varint(record)
	start := len(record) - len(rest)
	if end < uint64(start) || end > uint64(len(record)) {
		return nil, ErrDamaged
	}
	row, types, body := Row{}, record[start:end], record[end:]
	for _, column := range t.columns {
		var serial uint64 // A row written before a column was added ends early, and reads as NULL there.
		serial, types = varint(types)
		size := sizeOf(serial)
		if size > uint64(len(body)) {
			return nil, ErrDamaged
		}
		row[column], body = valueOf(serial, body[:size]), body[size:]
	}
	return row, nil
}

func valueOf(serial uint64, data []byte) (value Value) {
	switch {
	case serial >= 12:
		value.Bytes = data
	case serial == 9:
		value.Int = 1
	case serial >= 1 && serial <= 6:
		value.Int = int64(int8(data[0]))
		for _, b := range data[1:] {
			value.Int = value.Int<<8 | int64(b)
		}
	}
	return value
}

// record gathers a row's bytes from its cell and its overflow pages.
func (t Table) record(place Place, longest int) ([]byte, error) {
	page, err := t.db.page(place.page)
	if err != nil {
		return nil, err
	}
	stated, cell := payload(page, place)
	if stated > uint64(longest) {
		return nil, ErrDamaged
	}
	size, usable := int(stated), t.db.usable
	most, least := usable-35, (usable-12)*32/255-23
	if size <= most && size <= len(cell) {
		return cell[:size], nil
	}
	local := least + (size-least)%(usable-4)
	if local > most {
		local = least
	}
	if size <= most || local+4 > len(cell) {
		return nil, ErrDamaged
	}
	record := append(make([]byte, 0, size), cell[:local]...)
	for next := bigEndian.Uint32(cell[local:]); len(record) < size; next = bigEndian.Uint32(page) {
		if page, err = t.db.page(next); err != nil {
			return nil, err
		}
		record = append(record, page[4:min(usable, 4+size-len(record))]...)
	}
	return record, nil
}

// payload returns the size that a row's cell states, and the page from the row's first byte on.
func payload(page []byte, place Place) (size uint64, rest []byte) {
	size, rest = varint(page[place.offset:])
	_, rest = varint(rest) // This skips the row ID.
	return size, rest
}

func varint(data []byte) (value uint64, rest []byte) {
	for i, b := range data {
		if i == 8 {
			return value<<8 | uint64(b), data[9:]
		}
		if value = value<<7 | uint64(b&0x7f); b < 0x80 {
			return value, data[i+1:]
		}
	}
	return value, nil
}
