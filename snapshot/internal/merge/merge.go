// Package merge joins two edits of one text, with the result that git merge-file has.
package merge

import (
	"bytes"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"clawrun/internal/base/linediff"
)

// Largest is the size of the largest text that is merged.
const Largest = 128 << 20

// mostLines bounds the memory of a merge, which grows with the number of lines.
const mostLines = 8 << 20

// Text returns ours with what changed from base to theirs. Edits of the same or of
// neighbouring lines are not clean, unless both sides made the same of those lines.
func Text(base, ours, theirs []byte) (merged []byte, clean bool) {
	if !isText(base) || !isText(ours) || !isText(theirs) {
		return nil, false
	}
	original := string(base)
	pending := [2][]udiff.Edit{linediff.Edits(original, string(ours)), linediff.Edits(original, string(theirs))}
	done := 0
	for len(pending[0])+len(pending[1]) > 0 {
		r := nextRegion(&pending)
		var versions []string
		for _, edits := range r.edits {
			if len(edits) > 0 {
				versions = append(versions, r.after(original, edits))
			}
		}
		if len(slices.Compact(versions)) > 1 {
			return nil, false
		}
		merged, done = append(append(merged, base[done:r.start]...), versions[0]...), r.end
	}
	return append(merged, base[done:]...), true
}

// isText looks for a NUL only as far as git does.
func isText(data []byte) bool {
	const examined = 8000
	return bytes.IndexByte(data[:min(len(data), examined)], 0) < 0 && bytes.Count(data, []byte("\n")) <= mostLines
}

// region is a part of the base, with the edits that each side made in it.
type region struct {
	start, end int
	edits      [2][]udiff.Edit
}

// nextRegion takes the first of the pending edits, and all that touch it, directly or through others.
func nextRegion(pending *[2][]udiff.Edit) region {
	first := 0
	if len(pending[0]) == 0 || len(pending[1]) > 0 && pending[1][0].Start < pending[0][0].Start {
		first = 1
	}
	r := region{start: pending[first][0].Start, end: pending[first][0].End}
	for grew := true; grew; {
		grew = false
		for side, edits := range pending {
			if len(edits) > 0 && edits[0].Start <= r.end {
				r.end, r.edits[side] = max(r.end, edits[0].End), append(r.edits[side], edits[0])
				pending[side], grew = edits[1:], true
			}
		}
	}
	return r
}

// after returns what one side's edits make of the region.
func (r region) after(base string, edits []udiff.Edit) string {
	var text strings.Builder
	done := r.start
	for _, edit := range edits {
		text.WriteString(base[done:edit.Start])
		text.WriteString(edit.New)
		done = edit.End
	}
	text.WriteString(base[done:r.end])
	return text.String()
}
