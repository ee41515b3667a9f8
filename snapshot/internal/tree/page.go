package tree

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"iter"
	"path"
	"slices"

	"clawrun/internal/base/spool"
)

// Page is changes that wait on disk, so that a huge change set takes little memory.
//
// A page belongs to the change before it, its head. Together they are some neighbours in one directory,
// each with all below it, which all go or all come. The page holds only entries and relative paths, and takes the
// directory and the direction from its head, so a set can be inverted or nested without reading it.
// Like an entry, it is shared by the copies of its head.
//
// A page that cannot be read back causes a panic, since no check may pass over its paths.
type Page struct {
	pager    *Pager
	piece    spool.Piece
	checksum uint32
	count    int
	unusual  bool   // Some change in it passes isUnusual.
	lastTop  string // This is the name of the last of the neighbours.
}

// All yields every change of a set, in order. What comes from a page is a copy, and has no Rest.
func All(changes []Change) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for _, change := range changes {
			if change.Rest == nil {
				if !yield(change) {
					return
				}
				continue
			}
			for _, paged := range change.WithRest() {
				if !yield(paged) {
					return
				}
			}
		}
	}
}

// Unusual is All for a caller that looks only for companions, or for entries that are foreign, have
// several names or have rare fields. It passes over the pages that have none.
func Unusual(changes []Change) iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for i, change := range changes {
			if change.Rest != nil && !change.Rest.unusual && !change.isUnusual() {
				continue
			}
			for change := range All(changes[i : i+1]) {
				if !yield(change) {
					return
				}
			}
		}
	}
}

func (c Change) isUnusual() bool {
	entry := c.only()
	return c.Companions != nil || entry.Foreign || entry.Shared != nil || entry.Rare != nil
}

// Any reports whether any change of a set passes a test.
func Any(changes []Change, passes func(Change) bool) bool {
	for change := range All(changes) {
		if passes(change) {
			return true
		}
	}
	return false
}

// Count returns the number of a set's changes.
func Count(changes []Change) int {
	count := len(changes)
	for i := range changes {
		if page := changes[i].Rest; page != nil {
			count += page.count
		}
	}
	return count
}

// IsPaged reports whether a set has a page.
func IsPaged(changes []Change) bool { return Count(changes) > len(changes) }

// WithRest returns a head, without its Rest, and the changes of its page.
func (c Change) WithRest() []Change { return c.decodePage(c.readPage()) }

func (c Change) readPage() []byte {
	data := make([]byte, c.Rest.piece.Size())
	if err := c.Rest.piece.Read(data, 0); err != nil {
		panic(fmt.Errorf("read back the changes after %q: %w", c.Path, err))
	} else if crc32.ChecksumIEEE(data) != c.Rest.checksum {
		panic(fmt.Errorf("the changes after %q came back damaged from the disk", c.Path))
	}
	return data
}

// Update calls update with a set's slice, and then with the changes of each page, so that it meets each change once.
// What it does to their entries and companions is kept. It must leave their paths and their direction.
func Update(changes []Change, update func(some []Change) error) error {
	if err := update(changes); err != nil {
		return err
	}
	for _, head := range changes {
		if head.Rest == nil {
			continue
		}
		old := head.readPage()
		paged := head.decodePage(old)
		if err := update(paged[1:]); err != nil {
			return err
		}
		if data := encodePage(paged); !bytes.Equal(data, old) {
			head.Rest.write(paged, data)
		}
	}
	return nil
}

// write takes a head and the changes after it, and their encoding.
func (p *Page) write(changes []Change, data []byte) {
	p.unusual = slices.ContainsFunc(changes[1:], Change.isUnusual)
	p.piece, p.checksum = p.pager.spool.Add(data), crc32.ChecksumIEEE(data)
	p.pager.latest.Store(nil)
}

// PageIn returns a set in which the pages that are wanted, with their heads, are in memory. Without any, it is the same slice.
func PageIn(changes []Change, wanted func(paged []Change) bool) []Change {
	return pageIn(changes, func(head Change) []Change {
		if paged := head.WithRest(); wanted(paged) {
			return paged
		}
		return nil
	})
}

// PageInAny is PageIn for the pages that have a change which passes a test.
func PageInAny(changes []Change, passes func(Change) bool) []Change {
	return PageIn(changes, func(paged []Change) bool { return slices.ContainsFunc(paged, passes) })
}

// pageInAround is PageIn for the pages among which one of the other changes, which are in order, would belong.
func pageInAround(changes, others []Change) []Change {
	return pageIn(changes, func(head Change) []Change {
		if at, _ := search(others, head.Path); at < len(others) && head.spans(others[at].Path) {
			return head.WithRest()
		}
		return nil
	})
}

func pageIn(changes []Change, read func(head Change) []Change) []Change {
	var result []Change
	copied := 0
	for i := range changes {
		if changes[i].Rest == nil {
			continue
		}
		if paged := read(changes[i]); paged != nil {
			result, copied = append(append(result, changes[copied:i]...), paged...), i+1
		}
	}
	if result == nil {
		return changes
	}
	return append(result, changes[copied:]...)
}

// spans reports whether a path, which does not come before a head, would be among its page's.
func (c Change) spans(name string) bool {
	last := path.Join(path.Dir(c.Path), c.Rest.lastTop)
	return Compare(name, last) <= 0 || Below(name, last)
}

// Locate finds a path in a set. within is the set, or the page that spans the path, and must not be changed.
func Locate(changes []Change, name string) (within []Change, at int, found bool) {
	at, found = search(changes, name)
	head := at
	if !found {
		head--
	}
	if head < 0 || changes[head].Rest == nil || !changes[head].spans(name) {
		return changes, at, found
	}
	within = changes[head].cached()
	at, found = search(within, name)
	return within, at, found
}

type cachedPage struct {
	head    Change
	changes []Change
}

// cached is WithRest for a search, the next of which is likely to come to the same page.
func (c Change) cached() []Change {
	latest := c.Rest.pager.latest.Load()
	if latest == nil || latest.head != c {
		latest = &cachedPage{c, c.WithRest()}
		c.Rest.pager.latest.Store(latest)
	}
	return latest.changes
}

// Tops yields the subtrees of neighbours, from memory or from their pages.
func Tops(neighbours []Change) iter.Seq[[]Change] {
	return func(yield func([]Change) bool) {
		var end int
		for i := 0; i < len(neighbours); i = end {
			if end = Subtree(neighbours, i); neighbours[i].Rest == nil {
				if !yield(neighbours[i:end]) {
					return
				}
				continue
			}
			for subtree := range Tops(neighbours[i].WithRest()) {
				if !yield(subtree) {
					return
				}
			}
		}
	}
}
