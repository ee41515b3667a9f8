package snapshot

// Propose returns a stage for changes that the caller has put in uppers of its own, on behalf of the command op.SplitFrom.
// Call Collect, and then Hold or Discard. Nothing is journaled before that, so Withdraw leaves no trace.
func (s *Store) Propose(op Operation, uppers []Outside) (*Stage, error) {
	if err := s.checkNewID(op.ID); err != nil {
		return nil, err
	}
	st := &Stage{store: s, record: newRecord(op)}
	st.record.SplitFrom = op.SplitFrom
	st.job = job{store: s, first: st.record}
	for _, o := range uppers {
		if err := st.TakeOutside(o, nil); err != nil {
			st.Withdraw()
			return nil, err
		}
	}
	return st, nil
}

// Supersede discards a held operation that a later one has made needless.
func (s *Store) Supersede(id, reason string) (Operation, error) { return s.discardHeld(id, reason) }
