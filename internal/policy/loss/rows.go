package loss

import (
	"hash/maphash"

	"clawrun/internal/format/sqlite"
	"clawrun/internal/policy/filedata"
	"clawrun/snapshot"
)

const largestDatabase = 64 << 20

// losesRows reports whether a SQLite database has fewer rows afterwards, or several changed ones.
// Comparing words would miss that, since deleted rows stay in free pages and numbers are not stored as text.
func losesRows(before, after snapshot.Content) (loses, isDatabase bool) {
	if before.Size() > largestDatabase || after.Size() > largestDatabase || !isSQLite(before) {
		return false, false
	}
	rows, lost, gained := map[uint64]int{}, 0, 0
	for row := range sqlite.RowPrefixes(filedata.Start(before, largestDatabase)) {
		rows[maphash.Bytes(wordSeed, row)]++
		lost++
	}
	for row := range sqlite.RowPrefixes(filedata.Start(after, largestDatabase)) {
		if hash := maphash.Bytes(wordSeed, row); rows[hash] > 0 {
			rows[hash]--
			lost--
		} else {
			gained++
		}
	}
	return lost > gained || lost > 2 || lost == 2 && gained == 2, true // One row may change, since an insert also updates the table's counter.
}
