package snapshot

import (
	"slices"
	"sync"
)

// turns puts each step of a live command before or after every other change near it.
// Work in roots that no recording joins goes on in parallel.
type turns struct {
	mu         sync.Mutex
	recordings []*Recording
	queue      []*turn // in order of arrival, so that a busy command starves nobody
}

// turn is the sole right to some roots, and to the recordings in them.
type turn struct {
	owner *turns
	roots []string
	near  []*Recording
	over  chan struct{}
}

// take waits for the turn of the roots, and of the recording r unless that is nil.
func (ts *turns) take(roots []string, r *Recording) *turn {
	t, earlier := ts.enqueue(roots, r)
	for _, other := range earlier {
		<-other.over
	}
	t.near = slices.DeleteFunc(slices.Clone(t.near), func(other *Recording) bool { return other.ended && other != r })
	for _, other := range t.near {
		other.near = t.near
	}
	return t
}

func (ts *turns) enqueue(roots []string, r *Recording) (t *turn, earlier []*turn) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t = &turn{owner: ts, roots: slices.Clip(roots), over: make(chan struct{})}
	if r != nil {
		t.join(r)
	}
	// One recording's step can make a checkpoint of the next, and that of a third.
	for count := -1; count < len(t.near); {
		count = len(t.near)
		for _, other := range ts.recordings {
			if !slices.Contains(t.near, other) && overlapAny(t.roots, other.roots) {
				t.join(other)
			}
		}
	}
	for _, other := range ts.queue {
		if overlapAny(t.roots, other.roots) {
			earlier = append(earlier, other)
		}
	}
	ts.queue = append(ts.queue, t)
	return t, earlier
}

func (t *turn) join(r *Recording) { t.near, t.roots = append(t.near, r), append(t.roots, r.roots...) }

func overlapAny(a, b []string) bool {
	return slices.ContainsFunc(a, func(one string) bool {
		return slices.ContainsFunc(b, func(other string) bool { return overlap(one, other) })
	})
}

func (t *turn) end() {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	t.owner.queue = slices.DeleteFunc(t.owner.queue, func(other *turn) bool { return other == t })
	close(t.over)
}

func (ts *turns) add(r *Recording) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.recordings = append(ts.recordings, r)
}

func (ts *turns) remove(r *Recording) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.recordings = slices.DeleteFunc(ts.recordings, func(other *Recording) bool { return other == r })
}

// find returns the open recording whose layer has this name, or nil.
func (ts *turns) find(layer string) *Recording {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if i := slices.IndexFunc(ts.recordings, func(r *Recording) bool { return r.job.first.ID == layer }); i >= 0 {
		return ts.recordings[i]
	}
	return nil
}
