package snapshot

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"clawrun/internal/safefs"
	"clawrun/snapshot/internal/apply"
	"clawrun/snapshot/internal/tree"
)

// ErrNoWorkspace means that no directory is at a workspace's path any more.
var ErrNoWorkspace = errors.New("the workspace was moved or deleted")

// Workspace is the right to change one workspace, held until Unlock.
type Workspace struct {
	store *Store
	path  string
	root  *safefs.Dir
}

// Conflict is a path that is in the way of a change, and why.
type Conflict struct {
	Path   string
	Reason string // continues a sentence that starts with the path
}

// Lasting reports whether approving can never get past the conflict.
func (c Conflict) Lasting() bool { return c.Reason == apply.ReasonForeign }

// ConflictError means that paths were in the way, and nothing was changed.
type ConflictError struct{ Conflicts []Conflict }

func (e *ConflictError) Error() string {
	text := fmt.Sprintf("%q %s", e.Conflicts[0].Path, e.Conflicts[0].Reason)
	if more := len(e.Conflicts) - 1; more > 0 {
		text += fmt.Sprintf(" (and %d more)", more)
	}
	return text
}

func conflictError(found []tree.Conflict) error {
	if len(found) == 0 {
		return nil
	}
	conflicts := make([]Conflict, len(found))
	for i, conflict := range found {
		conflicts[i] = Conflict(conflict)
	}
	return &ConflictError{conflicts}
}

// ErrPartlyApplied means that a change failed half way and could not be undone.
// It is finished before anything else is done in that workspace.
var ErrPartlyApplied = apply.ErrTorn

func overlap(a, b string) bool { return safefs.Within(a, b) || safefs.Within(b, a) }

// Lock waits until nothing else is changing the workspace, one inside it or one
// around it. It first finishes any change that was interrupted there.
func (s *Store) Lock(path string) (*Workspace, error) {
	s.mu.Lock()
	for slices.ContainsFunc(s.locked, func(other string) bool { return overlap(path, other) }) {
		s.unlocked.Wait()
	}
	s.locked = append(s.locked, path)
	s.mu.Unlock()

	w := &Workspace{store: s, path: path}
	var err error
	if w.root, err = safefs.Open(path); safefs.IsMissing(err) {
		err = fmt.Errorf("%w: %s", ErrNoWorkspace, path)
	}
	if err == nil {
		err = w.resumeIntents()
	}
	if err != nil {
		w.Unlock()
		return nil, err
	}
	return w, nil
}

// Unlock gives the workspace up.
func (w *Workspace) Unlock() {
	if w.root != nil {
		w.root.Close()
	}
	s := w.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.locked = slices.DeleteFunc(s.locked, func(path string) bool { return path == w.path })
	s.unlocked.Broadcast()
}

// Rebase returns what remains of a change set in the workspace as it is now, and
// the directories that stay because of files that the set does not know. It
// writes nothing. If a path is neither as the set found it nor as the set leaves
// it, the error is a *ConflictError.
func (w *Workspace) Rebase(set ChangeSet) (remaining ChangeSet, kept []string, err error) {
	rebased, err := w.store.owners.Rebase(w.root, set.changes, false)
	if err == nil {
		err = conflictError(rebased.Conflicts)
	}
	return ChangeSet{rebased.Changes, w.store.blobs}, rebased.Kept, err
}

// Applied is the outcome of changing a workspace.
type Applied struct {
	Operation Operation
	// Unlinked lists the paths that came back as separate copies, because the
	// files that they were hard links to have changed or gone.
	Unlinked []string
}

// Apply makes a set from Rebase real, wholly or not at all, as the new operation op.
func (w *Workspace) Apply(op Operation, set ChangeSet) (Applied, error) {
	if err := w.store.checkNewID(op.ID); err != nil {
		return Applied{}, err
	}
	op.Workspace = w.path
	r := newRecord(op)
	r.ExitCode = new(0)
	return w.saveAndApply(r.in(StateDiscarded, ""), set.changes)
}

// Approve applies the held operation with this full ID, checking every path again.
func (w *Workspace) Approve(id string) (Applied, error) {
	r, err := w.held(id)
	if err != nil {
		return Applied{}, err
	}
	set, err := w.store.Changes(id)
	if err == nil {
		set, _, err = w.Rebase(set)
	}
	if err != nil {
		return Applied{}, err
	}
	return w.saveAndApply(r, set.changes)
}

// ErrNotHeld means that an operation is not waiting for a decision.
var ErrNotHeld = errors.New("the operation is not held")

func (w *Workspace) held(id string) (record, error) {
	r, _ := w.store.record(id)
	if r.State != StateHeld || r.Workspace != w.path {
		return r, ErrNotHeld
	}
	return r, nil
}

// Reject discards the held operation with this full ID. Its content stays saved.
func (s *Store) Reject(id string) (Operation, error) {
	r, _ := s.record(id)
	if w, err := s.Lock(r.Workspace); err == nil {
		defer w.Unlock()
	} else if !errors.Is(err, ErrNoWorkspace) && r.State == StateHeld {
		return Operation{}, err
	}
	if r, _ = s.record(id); r.State != StateHeld {
		return Operation{}, ErrNotHeld
	}
	r = r.in(StateDiscarded, "it was rejected")
	return r.operation(), s.writeDurably(r)
}

// announce tells the running stages which paths have just been replaced.
func (w *Workspace) announce(changes []tree.Change) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	for stage := range w.store.running {
		if !overlap(w.path, stage.root) {
			continue
		}
		for _, change := range changes {
			path, err := filepath.Rel(stage.root, filepath.Join(w.path, change.Path))
			if _, known := stage.landed[path]; err == nil && change.KeepsDir() {
				stage.adjusted[path] = true
			} else if err == nil && !known {
				stage.landed[path] = change.Before == nil
			}
		}
	}
}
