// Package linediff finds the lines that differ between two texts, also when they are many.
package linediff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Past this many changed lines, udiff stops searching and treats everything between its matches as replaced.
const exactUpTo = 100

// Edits returns edits of whole lines, in order, that turn before into after.
func Edits(before, after string) []udiff.Edit {
	direct := udiff.Lines(before, after)
	if changedLines(before, direct) <= exactUpTo {
		return direct
	}
	var pieced []udiff.Edit
	var done anchor
	for _, next := range append(inOrder(uniqueLines(before, after)), anchor{before: len(before), after: len(after)}) {
		if old, now := before[done.before+done.size:next.before], after[done.after+done.size:next.after]; old != now {
			for _, edit := range udiff.Lines(old, now) {
				start := next.before - len(old)
				pieced = append(pieced, udiff.Edit{Start: start + edit.Start, End: start + edit.End, New: edit.New})
			}
		}
		done = next
	}
	if changedLines(before, pieced) < changedLines(before, direct) {
		return pieced
	}
	return direct
}

func changedLines(before string, edits []udiff.Edit) (count int) {
	for _, edit := range edits {
		count += strings.Count(before[edit.Start:edit.End], "\n") + strings.Count(edit.New, "\n")
	}
	return count
}

// anchor is a line that occurs exactly once in each text, given by its offsets and its length.
type anchor struct{ before, after, size int }

// uniqueLines returns the anchors of two texts, in their order in before.
func uniqueLines(before, after string) (anchors []anchor) {
	type sighting struct{ inBefore, inAfter, after int }
	seen := map[string]sighting{}
	for line := range strings.Lines(before) {
		seen[line] = sighting{inBefore: seen[line].inBefore + 1}
	}
	offset := 0
	for line := range strings.Lines(after) {
		if s := seen[line]; s.inBefore == 1 {
			seen[line] = sighting{inBefore: 1, inAfter: s.inAfter + 1, after: offset}
		}
		offset += len(line)
	}
	offset = 0
	for line := range strings.Lines(before) {
		if s := seen[line]; s.inAfter == 1 {
			anchors = append(anchors, anchor{offset, s.after, len(line)})
		}
		offset += len(line)
	}
	return anchors
}

// inOrder returns the longest subsequence of the anchors that is also in order in after.
func inOrder(anchors []anchor) []anchor {
	var ends []int // For each length, ends has the subsequence that ends earliest.
	previous := make([]int, len(anchors))
	for i, a := range anchors {
		length, _ := slices.BinarySearchFunc(ends, a.after, func(end, offset int) int { return cmp.Compare(anchors[end].after, offset) })
		if length > 0 {
			previous[i] = ends[length-1]
		}
		ends = slices.Replace(ends, length, min(length+1, len(ends)), i)
	}
	chain := make([]anchor, len(ends))
	for length := len(ends) - 1; length >= 0; length-- {
		if chain[length] = anchors[ends[length]]; length > 0 {
			ends[length-1] = previous[ends[length]]
		}
	}
	return chain
}
