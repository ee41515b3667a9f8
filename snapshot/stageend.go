package snapshot

import (
	"errors"
	"os"

	"clawrun/internal/format/dbimage"
	"clawrun/snapshot/internal/blob"
)

// Commit saves the collected changes and applies them. With quiescent, the
// caller vouches that nothing can write to the layers any more, and their files
// are moved into place instead of copied.
//
// After an error other than ErrPartlyApplied, the roots are as they were and the
// stage is still open.
func (st *Stage) Commit(quiescent bool) (Operation, error) {
	if st.Empty() {
		return st.end(StateCommitted, "")
	} else if !st.admitted && !st.Outside().Empty() {
		return Operation{}, errOutside
	}
	err := st.save(st.capture)
	if err == nil {
		err = st.ahead.Flushed()
	}
	if err == nil {
		st.record.Databases, err = st.store.saveDatabases(st.made.changes)
	}
	if err != nil {
		return Operation{}, err
	}
	st.store.mu.Lock()
	for _, l := range st.layers {
		if !st.open { // A closing stage need not be told of its own changes, which would double their paths in memory.
			delete(st.store.running, l)
		}
	}
	st.store.mu.Unlock()
	applied, err := st.applyBesideOthers(quiescent)
	if err == nil || errors.Is(err, ErrPartlyApplied) {
		warn("copy an exit status", st.record.ID, st.job.advance(st.record))
		st.made.done()
		st.finish(true)
	}
	return applied.Operation, err
}

// Hold saves the collected changes, and applies none. After an error the stage is still open.
func (st *Stage) Hold(reason string) (Operation, error) {
	if err := st.save(st.capture); err != nil {
		return Operation{}, err
	}
	return st.end(StateHeld, reason)
}

// Discard ends the stage whatever happens. It keeps the list of the collected
// changes if it can, but not their content.
func (st *Stage) Discard(reason string) (Operation, error) {
	wasSaved := st.saved
	listErr := st.save(func(*blob.Store) error { return st.capture(nil) })
	if !wasSaved {
		st.noteUnsavedGit()
	}
	op, err := st.end(StateDiscarded, reason)
	if err != nil {
		// With the layer gone, the next start discards the operation in the journal too.
		st.store.history.Assume(st.record.in(StateDiscarded, reason))
		st.finish(false)
	}
	return op, errors.Join(listErr, err)
}

func (st *Stage) end(state State, reason string) (Operation, error) {
	var back dbimage.Transaction
	var err error
	if state != StateCommitted && dbimage.Changed(st.made.changes) {
		back, err = st.takeBackDatabases()
	}
	r := st.record.in(state, reason)
	if r.Unsettled = back != nil; err == nil {
		r.Databases, err = st.store.saveDatabases(st.made.changes)
	}
	var op Operation
	if err == nil {
		op, err = st.job.write(r, st.Empty() && !r.changesDatabases(), !st.open)
	}
	if err != nil {
		if back != nil {
			back.Abort()
		}
		return op, err
	}
	if st.made.done(); back != nil {
		failure := st.store.commitDatabases(r.ID, back)
		warn("take back the changes to a database", r.ID, failure)
		op.Unsettled = failure != nil
	}
	st.finish(state == StateCommitted)
	return op, nil
}

// Postpone gives up the current operation, if the stage is kept open, and reports
// whether it is. The next Collect finds the changes again.
func (st *Stage) Postpone() bool {
	if st.open {
		for _, l := range st.layers {
			l.result = nil
		}
		st.finish(false)
	}
	return st.open
}

// DiscardUnread ends the stage without collecting.
func (st *Stage) DiscardUnread(reason string) {
	st.open, st.record = false, st.job.next(nil, nil)
	st.discardOrWarn(reason)
}

func (st *Stage) discardOrWarn(reason string) {
	_, err := st.Discard(reason)
	warn("discard an operation", st.record.ID, err)
}

// Withdraw ends a stage whose command has not run, so that Record can take its ID.
func (st *Stage) Withdraw() {
	st.closeLayers()
	_ = st.store.layers.RemoveAll(st.job.first.ID) // If this fails, Record refuses the ID.
}

func (st *Stage) finish(committed bool) {
	if !st.open {
		st.release()
		return
	}
	st.ahead.Close()
	st.ahead = nil
	for _, l := range st.layers {
		if l.result != nil {
			l.result.Settle(committed && !l.Outside)
		}
		l.result = nil
		l.ReleaseLocks()
	}
	if st.workspace != nil {
		st.workspace.Unlock()
	}
	st.workspace, st.parts, st.saved, st.split = nil, nil, false, false
}

func (st *Stage) release() {
	st.closeLayers()
	_ = os.Remove(st.job.path()) // The rest of the layer may be removed later, and recovery ignores it without this file.
	st.store.removeUppers(st.job.first.ID, st.parts)
}
