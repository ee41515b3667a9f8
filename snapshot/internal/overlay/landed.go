package overlay

import (
	"slices"

	"clawrun/snapshot/internal/tree"
)

// landedPages is the part of Landed that lies in pages.
type landedPages struct {
	sets [][]tree.Change // Each has the heads of one operation. The oldest comes first.
	// forgotten has the number of sets that no longer count for a path.
	forgotten map[string]int
}

// NoteLanded notes that another operation has just made, replaced or removed a path.
func (l *Layer) NoteLanded(name string, wasNew bool) {
	if _, known := l.landed(name); !known {
		l.Landed[name] = wasNew
	}
}

// NoteLandedPages is NoteLanded for some heads, in order, and all in their pages.
func (l *Layer) NoteLandedPages(heads []tree.Change) {
	if len(heads) > 0 {
		l.landedPages.sets = append(l.landedPages.sets, heads)
	}
}

// landed reports whether another operation has replaced a path since Start, and whether the first that did found nothing there.
func (l *Layer) landed(name string) (wasNew, landed bool) {
	if wasNew, landed = l.Landed[name]; landed || l.landedPages.sets == nil {
		return wasNew, landed
	}
	for _, heads := range l.landedPages.sets[l.landedPages.forgotten[name]:] {
		if change, found := tree.Find(heads, name); found {
			return change.Before == nil, true
		}
	}
	return false, false
}

// anyLanded reports whether a path that has landed passes a test.
func (l *Layer) anyLanded(passes func(name string) bool) bool {
	for name := range l.Landed {
		if passes(name) {
			return true
		}
	}
	for i, heads := range l.landedPages.sets {
		if tree.Any(heads, func(c tree.Change) bool { return passes(c.Path) && l.landedPages.forgotten[c.Path] <= i }) {
			return true
		}
	}
	return false
}

// forgetOwnPages takes the pages of the layer's own changes out of what has landed, which spares a note for each of their paths.
func (l *Layer) forgetOwnPages(changes []tree.Change) {
	if l.landedPages.sets == nil {
		return
	}
	own := map[*tree.Page]bool{}
	for _, change := range changes {
		own[change.Rest] = true
	}
	for i, heads := range l.landedPages.sets {
		l.landedPages.sets[i] = slices.DeleteFunc(heads, func(head tree.Change) bool { return own[head.Rest] })
	}
}

func (l *Layer) forgetLanded(name string) {
	delete(l.Landed, name)
	if _, inPage := l.landed(name); inPage {
		if l.landedPages.forgotten == nil {
			l.landedPages.forgotten = map[string]int{}
		}
		l.landedPages.forgotten[name] = len(l.landedPages.sets)
	}
}
