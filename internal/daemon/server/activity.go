package server

import (
	"sync"
	"time"
)

// activity counts the clients being served, and the background jobs.
type activity struct {
	clients sync.WaitGroup
	mu      sync.Mutex
	count   int
	parting int // parting counts the clients that only wait for their last reply.
	last    time.Time
	// changed, if it is set, is closed at the next change.
	changed chan struct{}
}

func (a *activity) change(count, parting int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count, a.parting, a.last = a.count+count, a.parting+parting, time.Now()
	if a.changed != nil {
		close(a.changed)
		a.changed = nil
	}
}

// steady returns a channel that closes at the next change, if the same clients or jobs have been there for a while. Otherwise it returns nil.
func (a *activity) steady() <-chan struct{} {
	const while = 5 * time.Second
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.count > 0 && time.Since(a.last) > while && a.changed == nil {
		a.changed = make(chan struct{})
	}
	return a.changed
}

func (a *activity) begin() {
	a.clients.Add(1)
	a.change(1, 0)
}

func (a *activity) end() {
	a.change(-1, 0)
	a.clients.Done()
}

// serve counts a connection while it lasts. The handler calls parting before its last reply,
// since the client may be back with its next request before that send returns.
func (a *activity) serve(converse func(parting func())) {
	a.begin()
	go func() {
		parted := 0
		converse(func() { a.change(0, 1); parted = 1 })
		a.change(-1, -parted)
		a.clients.Done()
	}()
}

// discount leaves the calling client out of the count, until it calls restore.
func (a *activity) discount() (restore func()) {
	a.change(-1, 0)
	return func() { a.change(1, 0) }
}

func (a *activity) idleFor(limit time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count == 0 && time.Since(a.last) >= limit
}

// alone reports whether the caller is the only client or job.
func (a *activity) alone() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count-a.parting == 1
}

func (a *activity) wait() { a.clients.Wait() }
