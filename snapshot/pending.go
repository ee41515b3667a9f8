package snapshot

import "slices"

// Pending reports whether changes have been collected, and are yet to be committed, held or discarded.
func (st *Stage) Pending() bool {
	st.store.mu.Lock()
	defer st.store.mu.Unlock()
	return slices.Contains(st.store.locked, st.workspace)
}
