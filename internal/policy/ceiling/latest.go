package ceiling

import (
	"sync"
	"time"
)

// Latest keeps the ceiling for the daemon, which consults it for every grant and connection. Its zero value follows this machine's.
type Latest struct {
	source *source

	mu      sync.Mutex
	ceiling *Ceiling
	read    time.Time
}

// Load reads the file anew. If that is broken, the ceiling that comes with the error allows nothing.
func (l *Latest) Load() (*Ceiling, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.load()
}

// Recent returns the ceiling as it was at most a second ago, so that a running command comes under a new one.
func (l *Latest) Recent() *Ceiling {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.read) > time.Second {
		_, _ = l.load() // The next command reports the fault.
	}
	return l.ceiling
}

func (l *Latest) load() (_ *Ceiling, err error) {
	if l.source == nil {
		l.source = &machine
	}
	if l.ceiling, err = l.source.load(); err != nil {
		l.ceiling = &Ceiling{path: l.source.path}
	}
	l.read = time.Now()
	return l.ceiling, err
}
