package blob

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

// mostInMemory entries of a table take about 4 MB.
const mostInMemory = 110_000

// table maps keys to locations. It keeps the latest entries in memory, and the others in sorted runs on disk.
// Several goroutines may read it at once, but not while one changes it.
type table struct {
	dir    string // The runs are on the volume of this directory.
	most   int    // This many entries stay in memory.
	latest map[key]location
	runs   []*sortedRun // The oldest comes first, and a later entry for a key replaces an earlier one.
}

// listing is an entry of a table.
type listing struct {
	key
	location
}

func compareKeys(a, b key) int {
	if order := cmp.Compare(binary.BigEndian.Uint64(a[:]), binary.BigEndian.Uint64(b[:])); order != 0 {
		return order
	}
	return bytes.Compare(a[:], b[:])
}

func newTable(dir string, most int) *table {
	return &table{dir: dir, most: most, latest: map[key]location{}}
}

func (t *table) get(k key) (saved location, found bool, err error) {
	saved, found = t.latest[k]
	for i := len(t.runs) - 1; i >= 0 && !found && err == nil; i-- {
		saved, found, err = t.runs[i].find(k)
	}
	return saved, found, err
}

func (t *table) set(k key, saved location) {
	if t.setUnmerged(k, saved) {
		// Each run is kept at more than twice the size of the next, so that a search has few to read.
		first, count := len(t.runs)-1, t.runs[len(t.runs)-1].count
		for ; first > 0 && t.runs[first-1].count <= 2*count; first-- {
			count += t.runs[first-1].count
		}
		t.merge(first)
	}
}

// setUnmerged is set for a caller that has many entries, and calls merge after the last. It reports whether it has made a run.
func (t *table) setUnmerged(k key, saved location) bool {
	if t.latest[k] = saved; len(t.latest) < t.most {
		return false
	}
	run := newRun(t.dir)
	for _, entry := range t.sortedLatest() {
		run.add(entry)
	}
	t.runs = append(t.runs, run.finish())
	clear(t.latest)
	return true
}

func (t *table) sortedLatest() []listing {
	sorted := make([]listing, 0, len(t.latest))
	for k, saved := range t.latest {
		sorted = append(sorted, listing{k, saved})
	}
	slices.SortFunc(sorted, func(a, b listing) int { return compareKeys(a.key, b.key) })
	return sorted
}

// merge makes one run of those from an index on.
func (t *table) merge(first int) {
	if len(t.runs)-first > 1 {
		_ = t.rewrite(first, func(listing) bool { return true }) // The runs stay as they are, and a search reports what cannot be read.
	}
}

func (t *table) rewrite(first int, keep func(listing) bool) error {
	merged := newRun(t.dir)
	if err := scanRuns(t.runs[first:], func(entry listing) {
		if keep(entry) {
			merged.add(entry)
		}
	}); err != nil {
		merged.close()
		return err
	}
	for _, run := range t.runs[first:] {
		run.close()
	}
	t.runs = slices.Replace(t.runs, first, len(t.runs), merged.finish())
	return nil
}

// each visits every entry once, in no order.
func (t *table) each(visit func(listing)) error {
	for k, saved := range t.latest {
		visit(listing{k, saved})
	}
	return scanRuns(t.runs, func(entry listing) {
		if _, replaced := t.latest[entry.key]; !replaced {
			visit(entry)
		}
	})
}

// deleteFunc visits every entry once, and removes those that are doomed. After an error, the table is of no more use.
func (t *table) deleteFunc(doomed func(listing) bool) (err error) {
	if len(t.runs) > 0 {
		err = t.rewrite(0, func(entry listing) bool {
			_, replaced := t.latest[entry.key]
			return !replaced && !doomed(entry)
		})
	}
	maps.DeleteFunc(t.latest, func(k key, saved location) bool { return doomed(listing{k, saved}) })
	return err
}

func (t *table) close() {
	for _, run := range t.runs {
		run.close()
	}
	t.runs, t.latest = nil, map[key]location{}
}

var errRunDamaged = errors.New("a part of the index of saved content came back damaged from the disk")
