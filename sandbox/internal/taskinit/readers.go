package taskinit

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/sandbox/internal/spawn"
	"clawrun/sandbox/internal/supervisor"
)

var readerTraps = sync.OnceValue(func() []unix.SockFilter {
	return append(supervisor.ReaderTraps(spawn.FirstExec), supervisor.Filter(false)...)
})

func (t *task) readerFilter() []unix.SockFilter {
	return slices.Concat(supervisor.OneID(t.UID, t.GID), readerTraps())
}

// readerNamespaces holds the user namespaces that no reader is using. Each reader has one to itself,
// so that no other command can reach the real workspace through its entries in /proc.
type readerNamespaces struct {
	mu   sync.Mutex
	idle []int
}

// lendNamespace returns a user namespace, which is taken back when ended closes.
func (t *task) lendNamespace(ended <-chan struct{}) (namespace int, err error) {
	r := &t.readers
	r.mu.Lock()
	if last := len(r.idle) - 1; last >= 0 {
		namespace, r.idle = r.idle[last], r.idle[:last]
		r.mu.Unlock()
	} else {
		r.mu.Unlock()
		if namespace, err = t.newUserNamespace(); err != nil {
			return -1, err
		}
	}
	go func() {
		<-ended
		r.mu.Lock()
		defer r.mu.Unlock()
		r.idle = append(r.idle, namespace)
	}()
	return namespace, nil
}
