package sqlite

import "iter"

// RowPrefixes yields the first bytes of every row in every table of a database file, which is enough to tell rows
// apart. It leaves out the row ID and the link to an overflow page, since a vacuum may change both.
// It skips free pages, damaged pages and the first page, which has the schema.
func RowPrefixes(file []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		db := image{data: file, pageSize: pageSizeOf(file)}
		if db.pageSize == 0 {
			return
		}
		free := db.freePages()
		for number := uint32(2); db.page(number) != nil; number++ {
			if free[number] {
				continue
			}
			_, rows, _ := parsePage(number, db.page(number)) // An index page has no rows.
			for _, place := range rows {
				size, rest := payload(db.page(number), place)
				if !yield(rest[:min(size, uint64(len(rest)), uint64(db.pageSize/10))]) {
					return
				}
			}
		}
	}
}

// Field is a value as it is stored. Its Type is 0 for NULL, and otherwise also gives its length.
type Field struct {
	Type uint64
	// Data is nil if the prefix of the row does not have all of it.
	Data []byte
}

// Fields returns the values in a prefix of a row, or nil if that does not have all their types.
func Fields(prefix []byte) (fields []Field) {
	end, rest := varint(prefix)
	start := len(prefix) - len(rest)
	if end < uint64(start) || end > uint64(len(prefix)) {
		return nil
	}
	for types, body := prefix[start:end], prefix[end:]; len(types) > 0; {
		var field Field
		field.Type, types = varint(types)
		if size := sizeOf(field.Type); size <= uint64(len(body)) {
			field.Data, body = body[:size], body[size:]
		} else {
			body = nil
		}
		fields = append(fields, field)
	}
	return fields
}

// freePages follows the free list, whose pages still hold the rows that were deleted from them.
func (m *image) freePages() map[uint32]bool {
	free := map[uint32]bool{}
	for trunk := bigEndian.Uint32(m.data[32:]); m.page(trunk) != nil && !free[trunk]; trunk = bigEndian.Uint32(m.page(trunk)) {
		free[trunk] = true
		for i := range min(bigEndian.Uint32(m.page(trunk)[4:]), uint32(m.pageSize/4-2)) {
			free[bigEndian.Uint32(m.page(trunk)[8+4*i:])] = true
		}
	}
	return free
}

// page returns nil for a page that is not wholly in the file.
func (m *image) page(number uint32) []byte {
	if end := int(number) * m.pageSize; number > 0 && end <= len(m.data) {
		return m.data[end-m.pageSize : end]
	}
	return nil
}
