package snapshot

import "slices"

// Salvage is for a caller that was cut short, and cannot tell how far the stage had got. It reports
// whether an operation is yet to be committed, held or discarded, and collects that if need be.
// A stage that is kept open is not collected, since its next Collect finds the changes.
func (st *Stage) Salvage() (pending bool, err error) {
	s := st.store
	s.mu.Lock()
	collected := slices.Contains(s.locked, st.workspace)
	running := slices.ContainsFunc(st.layers, func(l *layer) bool {
		_, is := s.running[l]
		return is
	})
	s.mu.Unlock()
	if collected || st.open || !running {
		return collected, nil
	}
	return true, st.Collect(nil, nil)
}
