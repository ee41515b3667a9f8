package snapshot

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"

	"clawrun/internal/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/overlay"
	"clawrun/snapshot/internal/tree"
)

// Stage is a command's operation from its start until it is committed, held or
// discarded. Exactly one of those must end it.
type Stage struct {
	store  *Store
	record record
	layer  *overlay.Layer // nil without a workspace
	root   string         // the workspace's path
	// As in overlay.Layer, and guarded by the workspace's lock.
	landed, adjusted map[string]bool

	workspace *Workspace // from Collect on
	result    *overlay.Result
	saved     bool
}

// Begin records that the command op is starting, and prepares an empty layer
// over its workspace, if it has one.
func (s *Store) Begin(op Operation) (*Stage, error) {
	if err := s.checkNewID(op.ID); err != nil {
		return nil, err
	}
	st := &Stage{store: s, record: newRecord(op), root: op.Workspace, landed: map[string]bool{}, adjusted: map[string]bool{}}
	if op.Workspace != "" {
		// Under the lock, so that no command starts on half a commit.
		w, err := s.Lock(op.Workspace)
		if err != nil {
			return nil, err
		}
		defer w.Unlock()
		if err := st.makeLayer(w); err != nil {
			st.release()
			return nil, err
		}
		s.mu.Lock()
		s.running[st] = struct{}{}
		s.mu.Unlock()
	}
	if err := s.write(st.record); err != nil {
		st.release()
		return nil, err
	}
	return st, nil
}

// Layer returns the overlay's upper and work directories, relative to the
// store's LayersDir, and whether to mount it with the userxattr option.
func (st *Stage) Layer() (upper, work string, userXattr bool) {
	return path.Join(st.record.ID, "upper"), path.Join(st.record.ID, "work"), !st.store.owners.Privileged()
}

func (st *Stage) makeLayer(w *Workspace) error {
	upper, work, _ := st.Layer()
	for _, name := range []string{st.record.ID, upper, work} {
		dir, err := st.store.layers.Mkdir(name)
		if err != nil {
			return err
		}
		dir.Close()
	}
	if err := st.openLayer(w); err != nil {
		return err
	}
	return st.layer.Seed()
}

func (st *Stage) openLayer(w *Workspace) error {
	upperPath, _, _ := st.Layer()
	upper, err := st.store.layers.OpenDir(upperPath)
	if err != nil {
		return err
	}
	lower, err := w.root.OpenDir(tree.Root)
	if err != nil {
		upper.Close()
		return err
	}
	st.layer = &overlay.Layer{Upper: upper, Lower: lower, Owners: st.store.owners, Landed: st.landed, Adjusted: st.adjusted}
	if safefs.Within(st.store.private, w.path) {
		st.layer.Hidden, err = filepath.Rel(w.path, st.store.private)
	}
	return err
}

// Collect reads what the command, now ended, wrote. exitCode is nil if it is not
// known. The workspace stays locked until the stage ends.
//
// A *ConflictError means that the changes are known but must not be committed.
func (st *Stage) Collect(exitCode *int) (err error) {
	st.record.ExitCode = exitCode
	st.record.stopClock()
	if st.layer == nil {
		return nil
	}
	var gone error
	if st.workspace, gone = st.store.Lock(st.record.Workspace); gone != nil && !errors.Is(gone, ErrNoWorkspace) {
		return gone
	}
	return st.collect()
}

func (st *Stage) collect() (err error) {
	if st.result, err = st.layer.Collect(); err != nil {
		return err
	}
	conflicts := st.result.Conflicts
	if st.result.HiddenIsGone {
		conflicts = append(conflicts, tree.Conflict{Path: st.layer.Hidden, Reason: "is clawrun's own state, which the command would remove or replace"})
	}
	if len(st.result.Changes) > 0 && !st.stillInPlace() {
		conflicts = append(conflicts, tree.Conflict{Path: tree.Root, Reason: "(the workspace) was moved or deleted"})
	}
	return conflictError(conflicts)
}

func (st *Stage) stillInPlace() bool {
	if st.workspace == nil {
		return false
	}
	now, nowErr := st.workspace.root.Info()
	then, thenErr := st.layer.Lower.Info()
	return nowErr == nil && thenErr == nil && now.Dev == then.Dev && now.Ino == then.Ino
}

// Empty reports whether Collect found nothing to apply.
func (st *Stage) Empty() bool { return len(st.changes()) == 0 }

func (st *Stage) changes() []tree.Change {
	if st.result == nil {
		return nil
	}
	return st.result.Changes
}

func (st *Stage) save(fill func(*blob.Store) error) error {
	if st.saved || st.Empty() {
		return nil
	}
	r, err := st.store.save(st.record, st.changes(), fill)
	if err == nil {
		st.record, st.saved = r, true
	}
	return err
}

// Commit saves the collected changes and applies them. With quiescent, the
// caller vouches that nothing can write to the layer any more, and its files are
// moved into the workspace instead of copied.
//
// After an error other than ErrPartlyApplied, the workspace is as it was and the
// stage is still open.
func (st *Stage) Commit(quiescent bool) (Operation, error) {
	if st.Empty() {
		return st.end(StateCommitted, "", st.store.write)
	}
	if err := st.save(st.result.Capture); err != nil {
		return Operation{}, fmt.Errorf("save the changes: %w", err)
	}
	var donor *safefs.Dir
	if quiescent {
		donor = st.result.Donor()
	}
	applied, err := st.workspace.apply(st.record.in(StateCommitted, ""), new(st.record.in(StateHeld, "")), st.changes(), donor)
	if err == nil || errors.Is(err, ErrPartlyApplied) {
		st.release()
	}
	return applied.Operation, err
}

// Hold saves the collected changes, and applies none. After an error the stage is still open.
func (st *Stage) Hold(reason string) (Operation, error) {
	if !st.Empty() {
		if err := st.save(st.result.Capture); err != nil {
			return Operation{}, fmt.Errorf("save the changes: %w", err)
		}
	}
	return st.end(StateHeld, reason, st.store.writeDurably)
}

// Discard ends the stage whatever happens. It keeps the list of the collected
// changes if it can, but not their content.
func (st *Stage) Discard(reason string) (Operation, error) {
	listErr := st.save(func(*blob.Store) error { return st.result.Capture(nil) })
	op, err := st.end(StateDiscarded, reason, st.store.write)
	if err != nil {
		// With its layer gone, the next start discards it in the journal too.
		st.store.mu.Lock()
		st.store.history.put(st.record.in(StateDiscarded, reason))
		st.store.mu.Unlock()
		st.release()
	}
	return op, errors.Join(listErr, err)
}

func (st *Stage) end(state State, reason string, write func(record) error) (Operation, error) {
	ended := st.record.in(state, reason)
	err := write(ended)
	if err == nil {
		st.release()
	}
	return ended.operation(), err
}

func (st *Stage) release() {
	st.closeLayer()
	if st.record.Workspace != "" {
		st.store.removeLayer(st.record.ID, st.changes())
	}
}

// closeLayer lets go of the workspace, and leaves the layer on disk.
func (st *Stage) closeLayer() {
	st.store.mu.Lock()
	delete(st.store.running, st)
	st.store.mu.Unlock()
	if st.workspace != nil {
		st.workspace.Unlock()
	}
	if st.layer != nil {
		st.layer.Upper.Close()
		st.layer.Lower.Close()
	}
}
