// Package turns puts each step of a live command before or after every other change near it.
// Work in roots that no live command joins goes on in parallel.
package turns

import (
	"slices"
	"sync"

	"clawrun/internal/base/safefs"
)

// Member is a live command's place in a Queue.
type Member[T any] struct {
	Owner T
	// Roots are the paths that its turn covers.
	Roots []string
	// Near lists the owners that share the turn with it, itself included. Near and Ended belong to whoever has that turn.
	Near  []T
	Ended bool
}

// Queue hands out turns. Its zero value is ready for use.
type Queue[T any] struct {
	mu      sync.Mutex
	members []*Member[T]
	waiting []*Turn[T] // Turns wait in order of arrival, so that a busy command starves nobody.
}

// Turn is the sole right to some roots, and to the members in them.
type Turn[T any] struct {
	// Near lists the owners of those members.
	Near []T

	queue   *Queue[T]
	roots   []string
	members []*Member[T]
	over    chan struct{}
}

// Take waits for the turn of the roots, and of the member m unless that is nil.
func (q *Queue[T]) Take(roots []string, m *Member[T]) *Turn[T] {
	t, earlier := q.enqueue(roots, m)
	for _, other := range earlier {
		<-other.over
	}
	t.members = slices.DeleteFunc(t.members, func(other *Member[T]) bool { return other.Ended && other != m })
	for _, other := range t.members {
		t.Near = append(t.Near, other.Owner)
	}
	for _, other := range t.members {
		other.Near = t.Near
	}
	return t
}

func (q *Queue[T]) enqueue(roots []string, m *Member[T]) (t *Turn[T], earlier []*Turn[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t = &Turn[T]{queue: q, roots: slices.Clip(roots), over: make(chan struct{})}
	if m != nil {
		t.join(m)
	}
	// Members join transitively, since one command's step can checkpoint a second, and that a third.
	for count := -1; count < len(t.members); {
		count = len(t.members)
		for _, other := range q.members {
			if !slices.Contains(t.members, other) && overlap(t.roots, other.Roots) {
				t.join(other)
			}
		}
	}
	for _, other := range q.waiting {
		if overlap(t.roots, other.roots) {
			earlier = append(earlier, other)
		}
	}
	q.waiting = append(q.waiting, t)
	return t, earlier
}

func (t *Turn[T]) join(m *Member[T]) {
	t.members, t.roots = append(t.members, m), append(t.roots, m.Roots...)
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(one string) bool {
		return slices.ContainsFunc(b, func(other string) bool { return safefs.Within(one, other) || safefs.Within(other, one) })
	})
}

// End gives the turn up.
func (t *Turn[T]) End() {
	t.queue.mu.Lock()
	defer t.queue.mu.Unlock()
	t.queue.waiting = slices.DeleteFunc(t.queue.waiting, func(other *Turn[T]) bool { return other == t })
	close(t.over)
}

// Add makes a member part of all later turns near its roots.
func (q *Queue[T]) Add(m *Member[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.members = append(q.members, m)
}

// Remove ends a member. The caller has its turn, or has never added it.
func (q *Queue[T]) Remove(m *Member[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.members, m.Ended = slices.DeleteFunc(q.members, func(other *Member[T]) bool { return other == m }), true
}

// Find returns the first owner that matches.
func (q *Queue[T]) Find(matches func(T) bool) (owner T, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, m := range q.members {
		if matches(m.Owner) {
			return m.Owner, true
		}
	}
	return owner, false
}
