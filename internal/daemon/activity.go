package daemon

import (
	"sync"
	"time"
)

// activity counts the clients being served, and the background jobs.
type activity struct {
	clients sync.WaitGroup
	mu      sync.Mutex
	count   int
	last    time.Time
}

func (a *activity) begin() {
	a.clients.Add(1)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count++
}

func (a *activity) end() {
	defer a.clients.Done()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count--
	a.last = time.Now()
}

func (a *activity) idleFor(limit time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count == 0 && time.Since(a.last) >= limit
}

// alone reports whether the caller is all that is going on.
func (a *activity) alone() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count == 1
}

func (a *activity) wait() { a.clients.Wait() }
