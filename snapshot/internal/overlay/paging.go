package overlay

import (
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

// pageOut takes the removals that clash with nothing out of memory, once the walk has found many changes.
// The others stay, since settling a clash needs them there.
func (w *walk) pageOut(complete bool) {
	if !w.pager.Due(len(w.changes), complete) {
		return
	}
	lower := w.Lower.Cursor()
	defer lower.Close()
	sinceStart, kept := func(t tree.Time) bool { return t.After(w.Start) }, w.facts[:0]
	w.changes = w.pager.PageOut(w.changes, complete, func(i int) bool {
		c := candidate{Change: w.changes[i], facts: w.facts[i]}
		_, isStandIn := w.standIns[c.Before]
		return c.After == nil && !isStandIn && !c.landed && !sinceStart(c.Before.Seen.Ctime) && w.clash(c, sinceStart, lower) == "" && !c.Before.Busy
	}, func(i int) { kept = append(kept, w.facts[i]) })
	w.facts = kept
}

// allCandidates is candidates with those in pages, of which only the change is known.
func (w *walk) allCandidates(yield func(candidate) bool) {
	for c := range w.candidates {
		if c.Rest == nil {
			if !yield(c) {
				return
			}
			continue
		}
		for _, change := range c.WithRest() {
			if !yield(candidate{Change: change}) {
				return
			}
		}
	}
}

func (w *walk) hasStrayCopy() bool {
	for c := range w.candidates {
		if c.isStrayCopy() {
			return true
		}
	}
	return false
}

// pageInStale returns a set in which Adapt has nothing to do for the changes that are still in pages.
func (r *Result) pageInStale(changes []tree.Change, last bool, lower *safefs.Cursor) []tree.Change {
	stale := map[string]bool{}
	_ = tree.Update(changes, func(some []tree.Change) error { // The function never fails.
		for _, change := range some {
			if change.After != nil {
				continue
			}
			now, err := r.layer.Owners.DescribePath(lower, change.Path)
			if err != nil || !isCurrent(change, now, lower) || last && r.layer.isLooseCache(change.Path) {
				stale[change.Path] = true
			} else if !now.IsDir() {
				change.Before.Seen = now.Seen // Taking an attempt back moves change times.
			}
		}
		return nil
	})
	return tree.PageInAny(changes, func(change tree.Change) bool { return stale[change.Path] })
}
