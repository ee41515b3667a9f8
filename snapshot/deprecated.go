package snapshot

// SetAside is the released name of SplitOff.
//
// Deprecated: Use SplitOff.
func (st *Stage) SetAside(paths []string, id string, state State, reason string) (Operation, error) {
	return st.SplitOff(paths, id, state, reason)
}

// Cut is the released name of Checkpoint.
//
// Deprecated: Use Checkpoint.
func (r *Recording) Cut(argv []string, exitCode *int) (Operation, error) {
	return r.Checkpoint(argv, exitCode)
}
