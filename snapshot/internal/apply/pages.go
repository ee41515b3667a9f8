package apply

import (
	"slices"

	"clawrun/snapshot/internal/tree"
)

func (s swap) isPage() bool { return s.changes[0].Rest != nil }

// singles returns the swaps, of one rename each, that s stands for.
func (s swap) singles() (singles []swap) {
	if !s.isPage() {
		return []swap{s}
	}
	for subtree := range tree.Tops(s.changes) {
		singles = append(singles, swap{changes: subtree, stagingRoot: s.stagingRoot, stagingPath: s.stagedPath(subtree[0])})
	}
	return singles
}

// singleSwaps yields each rename of the run, with its number.
func (r *run) singleSwaps(yield func(int, swap) bool) {
	number := 0
	for _, s := range r.swaps {
		for _, single := range s.singles() {
			if !yield(number, single) {
				return
			}
			number++
		}
	}
}

// swappedBackward yields the renames that have been made, the last one first.
func (r *run) swappedBackward(yield func(swap) bool) {
	number := 0
	for range r.singleSwaps {
		number++
	}
	for _, s := range slices.Backward(r.swaps) {
		for _, single := range slices.Backward(s.singles()) {
			if number--; number < r.swapped && !yield(single) {
				return
			}
		}
	}
}
