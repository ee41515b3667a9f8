package linediff

import (
	"iter"
	"math"
	"slices"
)

// This file is Myers's search for a shortest edit script in linear space, from both ends at once.
// Like git, it settles for a longer script once a search has become costly. The limits are git's.
const (
	// A search that has cost more edits than this may end at a long match.
	patientUpTo = 256
	longMatch   = 20
	// Such a match must have got this many lines further for each edit.
	linesPerEdit = 4
)

// point is a place in the edit graph: x lines of the old text and y of the new one are dealt with.
type point struct{ x, y int }

func (p point) diagonal() int { return p.x - p.y }

// box is a part of the edit graph. If it is exact, its script must be a shortest one.
type box struct {
	from, to point
	exact    bool
}

// front is how far the search from one corner of a box has got, on every second diagonal from low to high.
type front struct {
	corner    point
	low, high int
	// xs has the furthest x of each diagonal, with that of diagonal 0 at the index zero.
	xs   []int32
	zero int
}

func (f *front) x(diagonal int) int  { return int(f.xs[f.zero+diagonal]) }
func (f *front) set(diagonal, x int) { f.xs[f.zero+diagonal] = int32(x) }

func (f *front) has(diagonal int) bool { return f.low <= diagonal && diagonal <= f.high }

func (f *front) begin(corner point) {
	f.corner, f.low, f.high = corner, corner.diagonal(), corner.diagonal()
	f.set(f.low, corner.x)
}

// widen moves to the diagonals that one more edit reaches within the box. The x never is one that no path would choose.
func (f *front) widen(in box, never int) {
	if f.low--; f.low < in.from.x-in.to.y {
		f.low += 2
	} else {
		f.set(f.low-1, never)
	}
	if f.high++; f.high > in.to.x-in.from.y {
		f.high -= 2
	} else {
		f.set(f.high+1, never)
	}
}

func (f *front) points() iter.Seq[point] {
	return func(yield func(point) bool) {
		for d := f.high; d >= f.low; d -= 2 {
			if !yield(point{f.x(d), f.x(d) - d}) {
				return
			}
		}
	}
}

// distance returns how many lines of both texts lie between the corner and p.
func (f *front) distance(p point) int { return abs(p.x-f.corner.x) + abs(p.y-f.corner.y) }

func abs(n int) int { return max(n, -n) }

type search struct {
	old, now          []int32
	forward, backward front
	mostEdits         int
}

// compare marks the candidates that an edit script from old to now removes or adds.
func compare(old, now candidates) {
	diagonals := len(old.lines) + len(now.lines) + 3
	s := search{old: old.lines, now: now.lines, mostEdits: max(roughRoot(diagonals), patientUpTo)}
	s.forward = front{xs: make([]int32, diagonals), zero: len(now.lines) + 1}
	s.backward = front{xs: make([]int32, diagonals), zero: len(now.lines) + 1}
	for todo := []box{{to: point{len(old.lines), len(now.lines)}}}; len(todo) > 0; {
		in := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		in.from = s.matchOn(in.from, in.to)
		if in.to = s.matchBack(in.to, in.from); in.from.x == in.to.x || in.from.y == in.to.y {
			old.mark(in.from.x, in.to.x)
			now.mark(in.from.y, in.to.y)
			continue
		}
		at, exactBefore, exactAfter := s.divide(in)
		todo = append(todo, box{at, in.to, exactAfter}, box{in.from, at, exactBefore})
	}
}

func (s *search) matchOn(p, limit point) point {
	for p.x < limit.x && p.y < limit.y && s.old[p.x] == s.now[p.y] {
		p.x, p.y = p.x+1, p.y+1
	}
	return p
}

func (s *search) matchBack(p, limit point) point {
	for p.x > limit.x && p.y > limit.y && s.old[p.x-1] == s.now[p.y-1] {
		p.x, p.y = p.x-1, p.y-1
	}
	return p
}

// divide returns a point on a path through the box. A side of it is exact if the search has shown that side to be cheap.
func (s *search) divide(in box) (at point, exactBefore, exactAfter bool) {
	forward, backward := &s.forward, &s.backward
	forward.begin(in.from)
	backward.begin(in.to)
	meetsForward := (in.from.diagonal()-in.to.diagonal())%2 != 0
	for edits := 1; ; edits++ {
		longest := 0
		forward.widen(in, -1)
		for d := forward.high; d >= forward.low; d -= 2 {
			x := max(forward.x(d-1)+1, forward.x(d+1))
			at = s.matchOn(point{x, x - d}, in.to)
			forward.set(d, at.x)
			if longest = max(longest, at.x-x); meetsForward && backward.has(d) && backward.x(d) <= at.x {
				return at, true, true
			}
		}
		backward.widen(in, math.MaxInt32)
		for d := backward.high; d >= backward.low; d -= 2 {
			x := min(backward.x(d-1), backward.x(d+1)-1)
			at = s.matchBack(point{x, x - d}, in.from)
			backward.set(d, at.x)
			if longest = max(longest, x-at.x); !meetsForward && forward.has(d) && at.x <= forward.x(d) {
				return at, true, true
			}
		}
		if in.exact {
			continue
		}
		if longest > longMatch && edits > patientUpTo {
			if at, found := s.bestMatch(forward, in, edits, -longMatch); found {
				return at, true, false
			} else if at, found := s.bestMatch(backward, in, edits, 0); found {
				return at, false, true
			}
		}
		if edits >= s.mostEdits {
			ahead, behind := forward.furthest(in), backward.furthest(in)
			if forward.distance(ahead) > backward.distance(behind) {
				return ahead, true, false
			}
			return behind, false, true
		}
	}
}

// bestMatch returns the point of a front that has made the most progress, among those with a long match that starts at this offset.
func (s *search) bestMatch(f *front, in box, edits, offset int) (best point, found bool) {
	toBeat := linesPerEdit * edits
	for p := range f.points() {
		progress, x, y := f.distance(p)-abs(p.diagonal()-f.corner.diagonal()), p.x+offset, p.y+offset
		inside := in.from.x < p.x && p.x < in.to.x && in.from.y < p.y && p.y < in.to.y &&
			in.from.x <= x && x+longMatch <= in.to.x && in.from.y <= y && y+longMatch <= in.to.y
		if progress > toBeat && inside && slices.Equal(s.old[x:x+longMatch], s.now[y:y+longMatch]) {
			best, found, toBeat = p, true, progress
		}
	}
	return best, found
}

// furthest returns the point of a front that is furthest from its corner, within the box.
func (f *front) furthest(in box) point {
	best := f.corner
	for p := range f.points() {
		d := p.diagonal()
		x := min(max(p.x, in.from.x, in.from.y+d), in.to.x, in.to.y+d)
		if p = (point{x, x - d}); f.distance(p) > f.distance(best) {
			best = p
		}
	}
	return best
}
