// Package merge joins two edits of one text.
package merge

import (
	"bytes"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"clawrun/internal/base/linediff"
)

// Largest is the size of the largest text that is merged.
const Largest = 16 << 20

// Text returns ours with what changed from base to theirs. As in git, edits of the
// same or of neighbouring lines are not clean, unless they are one and the same.
func Text(base, ours, theirs []byte) (merged []byte, clean bool) {
	if slices.ContainsFunc([][]byte{base, ours, theirs}, func(text []byte) bool { return bytes.IndexByte(text, 0) >= 0 }) {
		return nil, false
	}
	edits := append(hunks(base, ours), hunks(base, theirs)...)
	udiff.SortEdits(edits)
	edits = slices.Compact(edits)
	for i := 1; i < len(edits); i++ {
		if edits[i].Start <= edits[i-1].End {
			return nil, false
		}
	}
	merged, err := udiff.ApplyBytes(base, edits)
	return merged, err == nil
}

// hunks returns edits of whole lines, of which no two touch.
func hunks(base, edited []byte) (edits []udiff.Edit) {
	for _, edit := range linediff.Edits(string(base), string(edited)) {
		if last := len(edits) - 1; last >= 0 && edits[last].End == edit.Start {
			edits[last].End, edits[last].New = edit.End, edits[last].New+edit.New
		} else {
			edits = append(edits, edit)
		}
	}
	return edits
}
