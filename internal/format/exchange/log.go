package exchange

import (
	"slices"
	"sync"
	"time"
)

// patience is how long a request without an outcome may wait for a later operation of its job.
const patience = 10 * time.Second

// Log collects a command's requests, and hands each out once. The zero value is ready for use.
type Log struct {
	mu sync.Mutex
	// ready has yet to be handed out, and taken is what Take last returned.
	ready, taken List
	waiting      []*unanswered
	connections  int
	// closed is set while Drain waits for the last connection.
	closed chan struct{}
}

type unanswered struct {
	Request
	since time.Time
}

// Open notes a connection to HOST:PORT on which every request is seen. The result is called when it has ended.
func (l *Log) Open(address string) (ended func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ready.addHost(address)
	l.connections++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.connections--; l.connections == 0 && l.closed != nil {
			close(l.closed)
			l.closed = nil
		}
	}
}

// Begin notes a request that is about to be sent. The result notes its outcome, unless it has been handed out without one.
func (l *Log) Begin(r Request) (done func(status int, stopped Stop)) {
	sent := &unanswered{r, time.Now()}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = append(l.waiting, sent)
	return func(status int, stopped Stop) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if at := slices.Index(l.waiting, sent); at >= 0 {
			sent.Status, sent.Stopped, l.waiting = status, stopped, slices.Delete(l.waiting, at, at+1)
			l.ready.add(sent.Request)
		}
	}
}

// giveUp stops waiting for the outcome of the requests of this age. They count as sent.
func (l *Log) giveUp(age time.Duration) {
	for len(l.waiting) > 0 && time.Since(l.waiting[0].since) >= age {
		l.ready.add(l.waiting[0].Request)
		l.waiting = l.waiting[1:]
	}
}

// Flush makes the next Take return the requests that have no outcome yet.
func (l *Log) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.giveUp(0)
}

// Drain is Flush for a command that has ended. It first waits for the command's connections, since a request may still be on its way.
func (l *Log) Drain(limit time.Duration) {
	defer l.Flush()
	l.mu.Lock()
	if l.connections == 0 {
		l.mu.Unlock()
		return
	}
	closed := make(chan struct{})
	l.closed = closed
	l.mu.Unlock()
	select {
	case <-closed:
	case <-time.After(limit):
	}
}

// Take returns the requests that it has not returned before, with all the hosts so far.
func (l *Log) Take() List {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.giveUp(patience)
	l.taken, l.ready = l.ready, List{Hosts: slices.Clone(l.ready.Hosts)}
	return l.taken
}

// HasWrites reports whether Take would return a write.
func (l *Log) HasWrites() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.giveUp(patience)
	return l.ready.HasWrites()
}

// Recent returns what Take last returned, and what has got its outcome since.
func (l *Log) Recent() List {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.taken.With(l.ready)
}
