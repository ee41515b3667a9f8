package sandbox

import "sync"

// Accesses is how a staged command used files, where its overlay keeps no trace of that. Paths are absolute.
type Accesses struct {
	// Appended has the files that it opened to append to.
	Appended map[string]bool
	// Locks has the files that it called flock on, and whether it wanted one for itself alone.
	Locks map[string]bool
	// Contended has those that another program had locked at the time, unseen by it.
	Contended map[string]bool
}

type accessLog struct {
	mu sync.Mutex
	Accesses
}

// TakeAccesses returns what has been seen since it was last called.
func (p *Process) TakeAccesses() Accesses {
	p.accesses.mu.Lock()
	defer p.accesses.mu.Unlock()
	taken := p.accesses.Accesses
	p.accesses.Accesses = Accesses{}
	return taken
}

func (l *accessLog) note(set *map[string]bool, name string, value bool) {
	const most = 10_000
	l.mu.Lock()
	defer l.mu.Unlock()
	if *set == nil {
		*set = map[string]bool{}
	}
	if len(*set) < most {
		(*set)[name] = (*set)[name] || value
	}
}
