package dbrows

import (
	"cmp"
	"hash/maphash"
	"math/bits"

	"clawrun/internal/format/dbimage"
)

// mostHashes rows are matched at a time, which takes about 130 MB. A larger table is read once for each part of its rows.
const mostHashes = 1_800_000

// Names have a seed of their own. With one seed, the value "a" in a column b would hash as "b" does in a column a.
var seed, nameSeed = maphash.MakeSeed(), maphash.MakeSeed()

// source is rows to read, with the place in them of each compared column.
type source struct {
	spans  []span
	places []int
	count  int64
}

type comparison struct {
	Options
	blobs         dbimage.Blobs
	before, after []source
	salts         []uint64 // salts tie a value's hash to its column.
	keyed         bool
	found         Difference
	sampled       map[Kind]int
	err           error
}

// row is valid only while it is being visited.
type row struct {
	id     ID
	fields [][]byte
	places []int
}

// entry is what is kept of the rows with one ID.
type entry struct {
	hash uint64
	// nulls has a bit for each of the first 64 columns. In a later one, filling a NULL counts as overwriting it.
	nulls     uint64
	unmatched int64
}

func (c *comparison) sourceOf(rows *dbimage.Rows) source {
	s := source{spans: whole(rows), count: rows.Count}
	for _, column := range c.found.Columns {
		s.places = append(s.places, placeOf(rows, column.Name))
	}
	return s
}

// hash sums the values of the wanted columns. NULL adds nothing.
func (c *comparison) hash(r row, wanted func(column int) bool) (sum uint64) {
	for i, at := range r.places {
		if field := fieldAt(r.fields, at); wanted(i) && !isNull(field) {
			high, low := bits.Mul64(maphash.Bytes(seed, field), c.salts[i]|1)
			sum += high ^ low
		}
	}
	return sum
}

func everyColumn(int) bool { return true }

// read visits rows until visit returns false. After an error, it does nothing.
func (c *comparison) read(sources []source, visit func(row) bool) {
	identifies := func(column int) bool { return !c.keyed || c.found.Columns[column].InKey }
	for i := 0; i < len(sources) && c.err == nil; i++ {
		c.err = eachRow(c.blobs, sources[i].spans, func(fields [][]byte) bool {
			r := row{fields: fields, places: sources[i].places}
			r.id = ID(c.hash(r, identifies))
			return c.SkipEmpty && r.id == 0 || visit(r)
		})
	}
}

// oneSided takes every row as removed, or as added. It reads no more of them than it must.
func (c *comparison) oneSided(sources []source, kind Kind, count *int64) {
	all := c.Visit != nil || c.SkipEmpty
	if all || c.Sample > 0 {
		c.read(sources, func(r row) bool { c.note(kind, r, count); return all || c.sampled[kind] < c.Sample })
	}
	if !all {
		*count = sources[0].count
	}
}

// size returns at least the number of rows that are to be read, and that very number if it is over a limit.
func (c *comparison) size(sources []source, limit int64) (n int64) {
	for _, s := range sources {
		n += s.count
	}
	if n > limit && len(sources[0].spans) > 1 {
		n = 0
		c.read(sources, func(row) bool { n++; return true })
	}
	return n
}

func (c *comparison) inParts() {
	limit := int64(cmp.Or(c.mostHashes, mostHashes))
	before := c.size(c.before, limit)
	fewest := before
	if before > limit {
		fewest = min(before, c.size(c.after, limit))
	}
	parts := fewest/(limit+1) + 1
	for part := range ID(parts) {
		c.match(func(id ID) bool { return id%ID(parts) == part }, before > limit*parts)
	}
}

// match compares one part of the rows. With afterFirst, only rows whose IDs are still there are kept, since those are fewer.
func (c *comparison) match(inPart func(ID) bool, afterFirst bool) {
	entries, unmatched, changed := map[ID]entry{}, 0, map[ID]int{}
	read := func(sources []source, visit func(row)) {
		c.read(sources, func(r row) bool {
			if inPart(r.id) {
				visit(r)
			}
			return true
		})
	}
	if afterFirst {
		read(c.after, func(r row) { entries[r.id] = entry{} })
	}
	read(c.before, func(r row) {
		e, remains := entries[r.id]
		if afterFirst && !remains {
			c.note(Removed, r, &c.found.Removed)
			return
		} else if c.keyed {
			e.hash, e.nulls = c.hash(r, everyColumn), nullsOf(r)
		}
		e.unmatched++
		entries[r.id], unmatched = e, unmatched+1
	})
	read(c.after, func(r row) {
		e := entries[r.id]
		if e.unmatched == 0 {
			c.note(Added, r, &c.found.Added)
			return
		}
		e.unmatched--
		if entries[r.id], unmatched = e, unmatched-1; !c.keyed || c.hash(r, everyColumn) == e.hash {
			return
		}
		kind, count := Overwritten, &c.found.Overwritten
		if c.hash(r, func(column int) bool { return e.nulls&(1<<column) == 0 }) == e.hash {
			kind, count = Filled, &c.found.Filled
		}
		if c.note(kind, r, count) {
			changed[r.id] = len(c.found.Sample) - 1
		}
	})
	if len(changed) == 0 && (unmatched == 0 || c.Visit == nil && c.sampled[Removed] == c.Sample) {
		c.found.Removed += int64(unmatched)
		return
	}
	read(c.before, func(r row) {
		if at, isChanged := changed[r.id]; isChanged {
			c.found.Sample[at].Before = valuesOf(r)
		} else if e := entries[r.id]; e.unmatched > 0 {
			e.unmatched--
			entries[r.id] = e
			c.note(Removed, r, &c.found.Removed)
		}
	})
}

// note counts a row that differs, and reports whether it has joined the sample.
func (c *comparison) note(kind Kind, r row, count *int64) bool {
	if *count++; c.Visit != nil {
		c.Visit(kind, r.id)
	}
	if kind = min(kind, Overwritten); c.sampled[kind] == c.Sample {
		return false
	}
	edit := Edit{After: valuesOf(r)}
	if c.sampled[kind]++; kind == Removed {
		edit = Edit{Before: edit.After}
	}
	c.found.Sample = append(c.found.Sample, edit)
	return true
}

func nullsOf(r row) (nulls uint64) {
	for i, at := range r.places {
		if isNull(fieldAt(r.fields, at)) {
			nulls |= 1 << i
		}
	}
	return nulls
}

func valuesOf(r row) []Value {
	values := make([]Value, len(r.places))
	for i, at := range r.places {
		if field := fieldAt(r.fields, at); isNull(field) {
			values[i].Null = true
		} else {
			values[i] = Value{Text: unescaped(field[:min(len(field), longestValue)]), hash: maphash.Bytes(seed, field)}
		}
	}
	return values
}
