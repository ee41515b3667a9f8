package tree

import (
	"path"
	"slices"
	"sync/atomic"

	"clawrun/internal/base/spool"
)

// Paging says when the changes of a set go into pages. With the zero value they never do.
type Paging struct {
	// Dir is a directory on the volume that takes the pages.
	Dir string
	// Threshold is the most changes of a set that is not paged at all.
	Threshold int
	// MostKeptWhole is the most changes of a set that comes back into memory, once it is known to be no larger.
	MostKeptWhole int
	// PageSize is the most changes in a page, with its head.
	PageSize int
	// MostNames is the most names of one directory that are sorted in memory.
	MostNames int
	// Pinned, if set, names the paths that must stay in memory, since some code looks for them only there.
	Pinned func(name string) bool
}

// Pager pages out one change set, while that is being listed.
type Pager struct {
	Paging
	spool  *spool.File
	due    int // The set is paged out again once it is longer than this.
	begun  bool
	latest atomic.Pointer[cachedPage]
}

// NewPager returns a pager for one set.
func (p Paging) NewPager() *Pager {
	return &Pager{Paging: p, spool: spool.New(p.Dir), due: p.Threshold}
}

// Due reports whether it is time to call PageOut for a set of this length. complete means that no more changes will be added.
func (p *Pager) Due(length int, complete bool) bool {
	return p.PageSize > 0 && (length > p.due || complete && p.begun)
}

// PageOut moves what it can of a set into pages, and reuses the slice. If allowed is set, it must pass the index
// of each change that goes there. If kept is set, it is told the old index of each change that stays in the slice.
func (p *Pager) PageOut(changes []Change, complete bool, allowed func(i int) bool, kept func(i int)) []Change {
	const leastWorthwhile = 8
	sizes, count := p.pageable(changes, complete, allowed), 0
	for i := 0; i < len(changes); count++ {
		head, end, lastTop := changes[i], i+sizes[i], i
		for end > i && end < len(changes) && sizes[end] > 0 && end+sizes[end]-i <= p.PageSize && head.isFollowedBy(changes[end]) {
			lastTop, end = end, end+sizes[end]
		}
		if end-i < max(2, min(leastWorthwhile, p.PageSize/2)) {
			end = i + 1
		} else {
			head.Rest = &Page{pager: p, count: end - i - 1, lastTop: path.Base(changes[lastTop].Path)}
			head.Rest.write(changes[i:end], encodePage(changes[i:end]))
		}
		if changes[count] = head; kept != nil {
			kept(i)
		}
		i = end
	}
	clear(changes[count:])
	p.due, p.begun = count+max(count/2, p.Threshold/2, p.PageSize), true
	return changes[:count]
}

// Finish takes a complete set that has been paged out, and returns it ready for use.
func (p *Pager) Finish(changes []Change) []Change {
	switch count := Count(changes); {
	case count == len(changes):
		return changes
	case count <= p.MostKeptWhole:
		return slices.AppendSeq(make([]Change, 0, count), All(changes))
	default:
		return PageInMoves(changes)
	}
}

// pageable returns the size of the subtree at each index, or 0 if that cannot go into one page.
func (p *Pager) pageable(changes []Change, complete bool, allowed func(i int) bool) []int {
	sizes := make([]int, len(changes))
	for i := len(changes) - 1; i >= 0; i-- {
		change := changes[i]
		if !change.onlyComesOrGoes() || change.Path == Root || p.Pinned != nil && p.Pinned(change.Path) {
			continue
		}
		end := i + 1
		for end < len(changes) && sizes[end] > 0 && Below(changes[end].Path, change.Path) && (changes[end].After == nil) == (change.After == nil) {
			end += sizes[end]
		}
		whole := end == len(changes) && complete || end < len(changes) && !Below(changes[end].Path, change.Path)
		if whole && end-i <= p.PageSize && (allowed == nil || allowed(i)) {
			sizes[i] = end - i
		}
	}
	return sizes
}

// onlyComesOrGoes reports whether a change has one entry, and says nothing else. A page has no room for where unread content lies.
func (c Change) onlyComesOrGoes() bool {
	return (c.Before == nil) != (c.After == nil) && c == Change{Path: c.Path, Before: c.Before, After: c.After} && !c.only().IsUnread()
}

func (c Change) isFollowedBy(next Change) bool {
	dir, _ := path.Split(c.Path)
	nextDir, _ := path.Split(next.Path)
	return dir == nextDir && (c.After == nil) == (next.After == nil)
}

// PageInMoves returns a set in which all that may be a part of a move is in memory, where the searches for moves look.
func PageInMoves(changes []Change) []Change {
	if !IsPaged(changes) {
		return changes
	}
	isLeaf := func(c Change) bool { return (c.Before == nil) != (c.After == nil) && !c.only().IsDir() }
	// A page counts whole, which spares reading it.
	sizes := map[bool]int{}
	for i, change := range changes {
		if change.Rest != nil || isLeaf(change) {
			sizes[change.After == nil] += Count(changes[i : i+1])
		}
	}
	if len(sizes) < 2 {
		return changes
	}
	// The keys are the times of the smaller side, and the values say whether the other side has them too.
	fewerGo, times, moves := sizes[true] < sizes[false], map[Time]bool{}, false
	for _, goes := range []bool{fewerGo, !fewerGo} {
		for i := range changes {
			if (changes[i].After == nil) != goes {
				continue
			}
			for change := range All(changes[i : i+1]) {
				if !isLeaf(change) {
					continue
				} else if mtime := change.only().Mtime; goes == fewerGo {
					times[mtime] = false
				} else if _, both := times[mtime]; both {
					times[mtime], moves = true, true
				}
			}
		}
	}
	if !moves {
		return changes
	}
	return PageIn(changes, func(paged []Change) bool {
		hasLeaf := false
		for _, change := range paged {
			if isLeaf(change) && times[change.only().Mtime] {
				return true
			}
			hasLeaf = hasLeaf || isLeaf(change)
		}
		return !hasLeaf // Empty directories move with the tree that they are in.
	})
}

// only returns the entry of a change that has one.
func (c Change) only() *Entry {
	if c.Before != nil {
		return c.Before
	}
	return c.After
}
