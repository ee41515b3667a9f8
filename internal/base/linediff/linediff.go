// Package linediff finds the lines that differ between two texts.
//
// Where lines repeat, there are many diffs of one pair of texts, and whether two edits merge depends on which
// is taken. So this package takes the one that git takes, with its default algorithm and no indent heuristic.
package linediff

import (
	"math/bits"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// text is one side of a diff.
type text struct {
	// lines has a number for each line. Equal lines have the same number in both texts.
	lines   []int32
	changed []bool
	starts  []int // This has the offset of each line, and then the text's length.
}

// Edits returns edits of whole lines, in order, that turn before into after. No two of them touch.
func Edits(before, after string) (edits []udiff.Edit) {
	numbers := map[string]int32{}
	old, now := split(before, numbers), split(after, numbers)
	markChanges(old, now, len(numbers))
	old.slide(now.changedGaps())
	now.slide(old.changedGaps())
	for i, j := 0, 0; i < len(old.lines) || j < len(now.lines); i, j = i+1, j+1 {
		oldEnd, newEnd := old.runEnd(i), now.runEnd(j)
		if oldEnd > i || newEnd > j {
			edits = append(edits, udiff.Edit{Start: old.starts[i], End: old.starts[oldEnd], New: after[now.starts[j]:now.starts[newEnd]]})
		}
		i, j = oldEnd, newEnd
	}
	return edits
}

func split(content string, numbers map[string]int32) *text {
	most := strings.Count(content, "\n") + 1
	t := &text{lines: make([]int32, 0, most), starts: make([]int, 1, most+1)}
	for line := range strings.Lines(content) {
		number, known := numbers[line]
		if !known {
			number = int32(len(numbers))
			numbers[line] = number
		}
		t.starts = append(t.starts, t.starts[len(t.lines)]+len(line))
		t.lines = append(t.lines, number)
	}
	t.changed = make([]bool, len(t.lines))
	return t
}

// runEnd returns the first line at or after this one that is not changed.
func (t *text) runEnd(line int) int {
	for line < len(t.changed) && t.changed[line] {
		line++
	}
	return line
}

// runStart returns the first of the changed lines that come just before this one.
func (t *text) runStart(line int) int {
	for line > 0 && t.changed[line-1] {
		line--
	}
	return line
}

// roughRoot returns a power of two that is above the square root of n, and at most twice that.
func roughRoot(n int) int { return 1 << ((bits.Len(uint(n)) + 1) / 2) }
