package snapshot

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"clawrun/internal/safefs"
	"clawrun/snapshot/internal/apply"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// ErrNoWorkspace means that no directory is at a workspace's path any more.
var ErrNoWorkspace = errors.New("the workspace was moved or deleted")

// Workspace is the right to change one workspace and some other roots, held until Unlock.
type Workspace struct {
	store *Store
	path  string   // "" for none
	paths []string // all that are locked
	roots map[string]*safefs.Dir
}

// Conflict is a path that is in the way of a change, and why.
type Conflict struct {
	Path   string // as in an Effect
	Reason string // continues a sentence that starts with the path
}

// Lasting reports whether approving can never get past the conflict.
func (c Conflict) Lasting() bool { return c.Reason == apply.ReasonForeign }

// InUse reports whether another program has the path open or locked.
func (c Conflict) InUse() bool { return c.Reason == tree.ReasonOpen || c.Reason == tree.ReasonLocked }

// ConflictError means that paths were in the way, and nothing was changed.
type ConflictError struct{ Conflicts []Conflict }

func (e *ConflictError) Error() string {
	text := fmt.Sprintf("%q %s", e.Conflicts[0].Path, e.Conflicts[0].Reason)
	if more := len(e.Conflicts) - 1; more > 0 {
		text += fmt.Sprintf(" (and %d more)", more)
	}
	return text
}

func conflictError(conflicts []Conflict) error {
	if len(conflicts) == 0 {
		return nil
	}
	return &ConflictError{conflicts}
}

func conflictsIn(workspace, root string, found ...tree.Conflict) []Conflict {
	conflicts := make([]Conflict, len(found))
	for i, conflict := range found {
		conflicts[i] = Conflict{shown(workspace, root, conflict.Path), conflict.Reason}
	}
	return conflicts
}

const reasonOwnState = "is clawrun's own state, which no command may make, remove or replace"

// ErrPartlyApplied means that a change failed half way and could not be undone.
// It is finished before anything else is done in that workspace.
var ErrPartlyApplied = apply.ErrTorn

func overlap(a, b string) bool { return safefs.Within(a, b) || safefs.Within(b, a) }

// Lock waits until nothing else is changing the workspace or the other roots, or
// anything inside or around them. It first finishes any change that was interrupted there.
func (s *Store) Lock(workspace string, others ...string) (*Workspace, error) {
	w := s.lock(workspace, others)
	_, err := w.root(workspace)
	if err == nil || workspace == "" {
		err = w.resumeIntents()
	}
	if err != nil {
		w.Unlock()
		return nil, err
	}
	return w, nil
}

// lock takes all the paths at once, so that two callers never wait for each other.
func (s *Store) lock(workspace string, others []string) *Workspace {
	w := &Workspace{store: s, path: workspace, roots: map[string]*safefs.Dir{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; ; s.unlocked.Wait() {
		w.paths = rootsOf(workspace, others)
		// An interrupted change can be finished only with all of its roots.
		for _, id := range s.history.intents {
			if roots := rootsOf(s.history.records[id].Workspace, s.history.records[id].otherRoots()); slices.ContainsFunc(roots, w.holds) {
				w.paths = append(w.paths, roots...)
			}
		}
		if !slices.ContainsFunc(s.locked, func(other *Workspace) bool { return slices.ContainsFunc(other.paths, w.overlaps) }) {
			s.locked = append(s.locked, w)
			return w
		}
	}
}

func rootsOf(workspace string, others []string) []string {
	if workspace == "" {
		return slices.Clone(others)
	}
	return append([]string{workspace}, others...)
}

func (w *Workspace) holds(root string) bool { return slices.Contains(w.paths, root) }

func (w *Workspace) overlaps(root string) bool {
	return slices.ContainsFunc(w.paths, func(own string) bool { return overlap(own, root) })
}

// root returns a locked directory, which stays open until Unlock.
func (w *Workspace) root(path string) (*safefs.Dir, error) {
	if !w.holds(path) {
		return nil, fmt.Errorf("%s is not locked", path)
	}
	if w.roots[path] == nil {
		dir, err := safefs.Open(path)
		if safefs.IsMissing(err) {
			err = fmt.Errorf("%w: %s", ErrNoWorkspace, path)
		}
		if err != nil {
			return nil, err
		}
		w.roots[path] = dir
	}
	return w.roots[path], nil
}

// Unlock gives the workspace up.
func (w *Workspace) Unlock() {
	for _, root := range w.roots {
		root.Close()
	}
	s := w.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.locked = slices.DeleteFunc(s.locked, func(other *Workspace) bool { return other == w })
	s.unlocked.Broadcast()
}

// Rebase returns what remains of a change set in the workspace as it is now, and
// the directories that stay because of files that the set does not know. It
// writes nothing. If a path is neither as the set found it nor as the set leaves
// it, the error is a *ConflictError.
func (w *Workspace) Rebase(set ChangeSet) (remaining ChangeSet, kept []string, err error) {
	return w.rebase(set, false)
}

func (w *Workspace) rebase(set ChangeSet, resuming bool) (remaining ChangeSet, kept []string, err error) {
	remaining = ChangeSet{workspace: set.workspace, blobs: w.store.blobs}
	var conflicts []Conflict
	for _, p := range set.parts {
		root, err := w.root(p.root)
		if p.transient && errors.Is(err, ErrNoWorkspace) {
			continue
		} else if err != nil {
			return remaining, nil, err
		}
		rebased, err := w.store.owners.In(root).Rebase(root, w.store.pastRefreshes(root, p), resuming)
		if err != nil {
			return remaining, nil, err
		}
		for _, conflict := range rebased.Conflicts {
			if !p.transient || conflict.Reason != tree.ReasonDeleted {
				conflicts = append(conflicts, conflictsIn(set.workspace, p.root, conflict)...)
			}
		}
		for _, change := range rebased.Changes {
			if safefs.Within(w.store.private, p.root) && filepath.Join(p.root, change.Path) == w.store.private {
				conflicts = append(conflicts, Conflict{shown(set.workspace, p.root, change.Path), reasonOwnState})
			}
		}
		for _, dir := range rebased.Kept {
			kept = append(kept, shown(set.workspace, p.root, dir))
		}
		if p.changes = rebased.Changes; len(p.changes) > 0 {
			remaining.parts = append(remaining.parts, p)
		}
	}
	return remaining, kept, conflictError(conflicts)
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
	return w.saveAndApply(r.in(StateDiscarded, ""), set.parts)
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
	return w.saveAndApply(r, set.parts)
}

// TakeBack undoes what the committed operation with this full ID did at and below
// the paths, which are as in an Effect, as the new operation undo. Those changes
// become the operation aside, held or discarded.
func (w *Workspace) TakeBack(id string, paths []string, undo, aside Operation) error {
	r, _ := w.store.record(id)
	set, err := w.store.Changes(id)
	if err != nil {
		return err
	}
	_, set.parts = split(set.parts, r.Workspace, paths)
	back, _, err := w.Rebase(set.Inverse())
	if err == nil {
		_, err = w.Apply(undo, back)
	}
	if err == nil {
		r, err = w.store.save(r.in(aside.State, aside.Reason), set.parts, func(*blob.Store) error { return nil })
	}
	if r.ID, r.SplitFrom = aside.ID, id; err != nil {
		return err
	}
	return w.store.writeDurably(r)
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
	if w, err := s.Lock(r.Workspace, r.otherRoots()...); err == nil {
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
func (w *Workspace) announce(p part) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	for running := range w.store.running {
		if !overlap(p.root, running.Path) {
			continue
		}
		for _, change := range p.changes {
			path, err := filepath.Rel(running.Path, filepath.Join(p.root, change.Path))
			if _, known := running.Landed[path]; err == nil && change.KeepsDir() {
				running.Adjusted[path] = true
			} else if err == nil && !known {
				running.Landed[path] = change.Before == nil
			}
		}
	}
}
