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
	old, now := filedata.Start(before, largestDatabase), filedata.Start(after, largestDatabase)
	gone, added := rowsOnlyIn(old, now), rowsOnlyIn(now, old)
	filled := countFilledIn(gone, added)
	lost, gained := len(gone)-filled, len(added)-filled
	return lost > gained || lost > 2 || lost == 2 && gained == 2, true // One row may change, since an insert also updates the table's counter.
}

func rowsOnlyIn(file, other []byte) (rows [][]byte) {
	counts := map[uint64]int{}
	for row := range sqlite.RowPrefixes(other) {
		counts[maphash.Bytes(wordSeed, row)]++
	}
	for row := range sqlite.RowPrefixes(file) {
		if hash := maphash.Bytes(wordSeed, row); counts[hash] > 0 {
			counts[hash]--
		} else {
			rows = append(rows, row)
		}
	}
	return rows
}

// columnSet has a bit for each of a row's first 64 columns.
type columnSet uint64

// countFilledIn counts the rows that have only gained values where they had NULL, as when a migration fills a new column.
func countFilledIn(gone, added [][]byte) (filled int) {
	const mostSets = 16
	waiting := map[columnSet]map[uint64]int{}
	for _, row := range gone {
		fields := sqlite.Fields(row)
		set := columnsWithValues(fields)
		if waiting[set] == nil && set != 0 && len(waiting) < mostSets {
			waiting[set] = map[uint64]int{}
		}
		if waiting[set] != nil {
			waiting[set][hashColumns(fields, set)]++
		}
	}
	for _, row := range added {
		fields := sqlite.Fields(row)
		for set, rows := range waiting {
			if hash := hashColumns(fields, set); rows[hash] > 0 {
				rows[hash]--
				filled++
				break
			}
		}
	}
	return filled
}

// columnsWithValues is empty for a row with too many columns to tell.
func columnsWithValues(fields []sqlite.Field) (set columnSet) {
	if len(fields) > 64 {
		return 0
	}
	for i, field := range fields {
		if field.Type != 0 {
			set |= 1 << i
		}
	}
	return set
}

func hashColumns(fields []sqlite.Field, set columnSet) uint64 {
	var hash maphash.Hash
	hash.SetSeed(wordSeed)
	for i, field := range fields {
		if set&(1<<i) != 0 {
			maphash.WriteComparable(&hash, field.Type)
			_, _ = hash.Write(field.Data) // It never fails.
		}
	}
	return hash.Sum64()
}
