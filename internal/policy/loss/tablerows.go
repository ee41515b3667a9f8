package loss

import (
	"slices"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dbrows"
)

// table is a table's rows before and after a change. It is nil on a side where the table does not exist.
type table struct {
	name          string
	before, after *dbimage.Rows
}

func tablesOf(change dbimage.Change) (tables []table) {
	for _, pair := range change.Pairs {
		if item := pair.Either(); item.Rows != nil && item.Of.Type == dbimage.TypeTable {
			tables = append(tables, table{item.Of.Name, rowsOf(pair.Before), rowsOf(pair.After)})
		}
	}
	return tables
}

func rowsOf(item *dbimage.Item) *dbimage.Rows {
	if item == nil {
		return nil
	}
	return item.Rows
}

func countOf(rows *dbimage.Rows) int64 {
	if rows == nil {
		return 0
	}
	return rows.Count
}

// tableLoss is what a table has lost.
type tableLoss struct {
	table
	removed, overwritten int64
	// columns were dropped, and had this many values.
	columns []string
	values  int64
	// unread means that the rows could not be read, so that all count as lost.
	unread bool
}

// rows estimates how many rows have lost something.
func (l tableLoss) rows() int64 {
	return min(countOf(l.before), l.removed+max(l.overwritten, l.values))
}

func (l tableLoss) isOneUpdate() bool { return l.removed == 0 && l.overwritten == 1 && l.values == 0 }

// tableReader answers questions about one table's rows, and keeps the first error.
type tableReader struct {
	table
	blobs    dbimage.Blobs
	measured map[*dbimage.Rows]map[string]dbrows.Amount
	err      error
}

func (r *tableReader) compare(before, after *dbimage.Rows, options dbrows.Options) (found dbrows.Difference) {
	if r.err == nil {
		found, r.err = dbrows.Compare(r.blobs, before, after, options)
	}
	return found
}

func (r *tableReader) amount(rows *dbimage.Rows, column string) dbrows.Amount {
	if r.measured[rows] == nil && r.err == nil {
		r.measured[rows], r.err = dbrows.Amounts(r.blobs, rows)
	}
	return r.measured[rows][column]
}

// keepsValues reports whether each value that one column had is in another afterwards.
func (r *tableReader) keepsValues(from, to string) bool {
	only := func(rows *dbimage.Rows, name string) *dbimage.Rows {
		return dbrows.Relabelled(rows, func(c dbimage.Column) string { return map[string]string{name: "value"}[c.Name] })
	}
	return r.amount(r.before, from).Values <= r.amount(r.after, to).Values && r.compare(only(r.before, from), only(r.after, to), dbrows.Options{SkipEmpty: true}).Removed == 0
}

func without(rows *dbimage.Rows, columns []string) *dbimage.Rows {
	return dbrows.Relabelled(rows, func(c dbimage.Column) string {
		if slices.Contains(columns, c.Name) {
			return ""
		}
		return c.Name
	})
}

func columnOf(rows *dbimage.Rows, name string) (dbimage.Column, bool) {
	at := slices.IndexFunc(rows.Columns, func(c dbimage.Column) bool { return c.Name == name })
	if at < 0 {
		return dbimage.Column{}, false
	}
	return rows.Columns[at], true
}

// columnsOnlyIn returns the names of the columns that the other side lacks.
func columnsOnlyIn(rows, other *dbimage.Rows) (names []string) {
	for _, column := range rows.Columns {
		if _, shared := columnOf(other, column.Name); !shared && column.Name != "" {
			names = append(names, column.Name)
		}
	}
	return names
}

// lost compares a table that had rows. It reads none if the counts or the digests tell.
func (t table) lost(blobs dbimage.Blobs) tableLoss {
	lost := tableLoss{table: t}
	const obvious = 100_000
	if fewer := t.before.Count - countOf(t.after); countOf(t.after) == 0 || fewer >= obvious && slices.Equal(t.before.Columns, t.after.Columns) {
		lost.removed = fewer
		return lost
	} else if t.before.Count == t.after.Count && t.before.Digest == t.after.Digest {
		return lost
	}
	r := &tableReader{table: t, blobs: blobs, measured: map[*dbimage.Rows]map[string]dbrows.Amount{}}
	fresh := columnsOnlyIn(t.after, t.before)
	for _, name := range columnsOnlyIn(t.before, t.after) {
		if values := r.amount(t.before, name).Values; values > 0 && !slices.ContainsFunc(fresh, func(heir string) bool { return r.keepsValues(name, heir) }) {
			lost.columns, lost.values = append(lost.columns, name), lost.values+values
		}
	}
	if lost.removed, lost.overwritten = r.lostRows(); r.err != nil {
		return tableLoss{table: t, removed: t.before.Count, unread: true}
	}
	return lost
}

func (r *tableReader) lostRows() (removed, overwritten int64) {
	// Another type writes the same value in another way, so such a column has lost something only if it holds less.
	var converted []string
	for _, old := range r.before.Columns {
		if now, kept := columnOf(r.after, old.Name); kept && now.Type != old.Type && !old.InKey {
			if was, is := r.amount(r.before, old.Name), r.amount(r.after, old.Name); is.Values >= was.Values && is.Bytes >= was.Bytes {
				converted = append(converted, old.Name)
			}
		}
	}
	found := r.compare(without(r.before, converted), r.after, dbrows.Options{})
	// A table of one row, such as one that holds a version, may have that value as its key.
	if found.Keyed() && (r.before.Count > 1 || r.after.Count > 1) || found.Removed == 0 || found.Added == 0 {
		return found.Removed, found.Overwritten
	}
	// Without a key, a changed row looks like one that went and one that came, also if it has only had a NULL filled.
	for _, column := range found.Columns {
		if r.amount(r.before, column.Name).Values < r.before.Count && r.keepsValues(column.Name, column.Name) {
			converted = append(converted, column.Name)
		}
	}
	if len(converted) > 0 {
		found = r.compare(without(r.before, converted), r.after, dbrows.Options{})
	}
	return max(0, found.Removed-found.Added), min(found.Removed, found.Added)
}

// movedTo reports whether every row that the table had is still there, or in those of the others that have grown.
func (t table) movedTo(blobs dbimage.Blobs, others []table) bool {
	var heirs []*dbimage.Rows
	before, room := t.before, countOf(t.after)
	if t.after != nil {
		before = without(before, columnsOnlyIn(before, t.after))
	}
	for _, other := range others {
		if other.name == t.name || countOf(other.after) == 0 || other.before != nil && other.before.Digest == other.after.Digest {
			continue
		} else if other.after.Count == t.before.Count && other.after.Digest == t.before.Digest {
			return true
		}
		// A column that the other lacks may have another name there.
		missing, spare := columnsOnlyIn(before, other.after), columnsOnlyIn(other.after, before)
		if other.after.Count > countOf(other.before) && len(missing) <= len(spare) {
			room, heirs = room+other.after.Count, append(heirs, dbrows.Relabelled(other.after, func(c dbimage.Column) string {
				if at := slices.Index(spare, c.Name); at >= 0 && at < len(missing) {
					return missing[at]
				}
				return c.Name
			}))
		}
	}
	if len(heirs) == 0 || room < before.Count {
		return false
	}
	found, err := dbrows.Compare(blobs, before, t.after, dbrows.Options{Heirs: heirs})
	return err == nil && found.Removed == 0
}
