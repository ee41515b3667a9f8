package view

import (
	"sync"

	"clawrun/sandbox/internal/thread"
)

// mounter keeps a copy of the host's mounts for as long as they stay the same.
type mounter struct {
	mu     sync.Mutex
	thread thread.Mounter
	table  *table
}

// WithHostMounts calls work where it may make detached mounts of the host's paths.
func (k *Keeper) WithHostMounts(work func() error) error {
	m := &k.mounter
	if !m.mu.TryLock() {
		return thread.WithOwnMounts(work)
	}
	defer m.mu.Unlock()
	mounts, err := k.host.Mounts.current()
	if err != nil {
		return err
	}
	if mounts != m.table {
		m.drop()
		started, err := thread.StartMounter()
		if err != nil {
			return err
		}
		m.thread, m.table = started, mounts
	}
	return m.thread.Do(work)
}

// dropUnless lets go of an outdated copy, which would keep unmounted filesystems busy.
func (m *mounter) dropUnless(mounts *table) {
	if m.mu.TryLock() {
		defer m.mu.Unlock()
		if mounts != m.table {
			m.drop()
		}
	}
}

func (m *mounter) drop() {
	if m.table != nil {
		close(m.thread)
	}
	m.table = nil
}
