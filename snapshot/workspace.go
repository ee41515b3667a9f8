package snapshot

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/gitchange"
	"clawrun/snapshot/internal/apply"
	"clawrun/snapshot/internal/reconcile"
	"clawrun/snapshot/internal/tree"
)

// ErrNoWorkspace means that no directory is at a workspace's path any more.
var ErrNoWorkspace = errors.New("the workspace was moved or deleted")

// Workspace is the right to change one workspace and some other roots, held until Unlock.
type Workspace struct {
	store    *Store
	path     string   // This is the workspace's path, or "" if there is none.
	paths    []string // These roots are all locked.
	roots    map[string]*safefs.Dir
	progress *Progress
	servers  dbimage.Servers
}

// Path returns the path of the workspace, or "".
func (w *Workspace) Path() string { return w.path }

// Report makes the workspace report its progress.
func (w *Workspace) Report(progress *Progress) { w.progress = progress }

// Conflict is a path that is in the way of a change, and why.
type Conflict struct {
	Path   string // The path is relative in the workspace, and otherwise absolute.
	Reason string // This continues a sentence that starts with the path.
	// Operation is the ID of the operation whose rollback it blocks, if it blocks one in particular.
	Operation string
	// Database is the URL of a database, if Path is the name of a table or another object in it.
	Database string
}

// Lasting reports whether neither approving nor force can get past the conflict.
func (c Conflict) Lasting() bool {
	return c.Reason == tree.ReasonForeign || c.Unsaved() || c.Reason == tree.ReasonEntangled || c.Reason == tree.ReasonMixed || reconcile.IsUnsound(c.Reason) || c.Unkept()
}

// Unsaved reports whether a file's old content is gone, and was never saved since the operation left it alone.
func (c Conflict) Unsaved() bool {
	return c.Reason == tree.ReasonNeverSaved || c.Reason == tree.ReasonNeverRead
}

// Edited reports whether the path is still there, with other content or attributes.
func (c Conflict) Edited() bool {
	return c.Reason == tree.ReasonModified || c.Reason == tree.ReasonAdjusted
}

// Changed returns the path that someone has changed: the conflict's own, or its directory.
func (c Conflict) Changed() string {
	if c.Reason == tree.ReasonNoDirectory {
		return filepath.Dir(c.Path)
	}
	return c.Path
}

// InUse reports whether another program has the path open or locked, or makes the same kind of update to it.
func (c Conflict) InUse() bool {
	return c.Reason == tree.ReasonOpen || c.Reason == tree.ReasonLocked || c.Reason == tree.ReasonUpdatedTwice
}

// ConflictError means that paths were in the way, and nothing was changed.
type ConflictError struct{ Conflicts []Conflict }

func (e *ConflictError) Error() string {
	first := telling(e.Conflicts)
	text := gitchange.Conflict(first.Path, first.Reason)
	more := 0
	for _, other := range e.Conflicts {
		// Reflogs and the like only follow a ref, and would make one moved branch look like several conflicts.
		if part, _ := gitchange.OfPath(other.Path); other.Path != first.Path && part.Kind != gitchange.Reflog && part.Kind != gitchange.Bookkeeping {
			more++
		}
	}
	if more > 0 {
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
		conflicts[i] = Conflict{Path: shown(workspace, root, conflict.Path), Reason: conflict.Reason}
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
		for _, intent := range s.history.Intents() {
			if roots := rootsOf(intent.Workspace, intent.otherRoots()); slices.ContainsFunc(roots, w.holds) {
				w.paths = append(w.paths, roots...)
			}
		}
		if !slices.ContainsFunc(s.locked, func(other *Workspace) bool { return slices.ContainsFunc(other.paths, w.overlaps) }) {
			s.locked = append(s.locked, w)
			return w
		}
	}
}

// Locked reports whether something is changing a root, or anything inside or around it.
func (s *Store) Locked(root string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.locked, func(w *Workspace) bool { return w.overlaps(root) })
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

// rebase returns what remains of a change set, which it uses up, in the workspace as
// it is now. If a path is neither as the set found it nor as the set leaves it, the
// error is a *ConflictError.
func (w *Workspace) rebase(set ChangeSet, resuming bool) (ChangeSet, error) {
	remaining, err := w.rebaseWith(set, func(d *reconcile.Draft, _ []tree.Change) { d.Resuming = resuming })
	return remaining.ChangeSet, err
}

// rebased is what remains of a change set, and the files that were merged to get there.
type rebased struct {
	ChangeSet
	merged []string
}

// rebaseWith is rebase on drafts that prepare has given their ways past a conflict.
func (w *Workspace) rebaseWith(set ChangeSet, prepare func(*reconcile.Draft, []tree.Change)) (rebased, error) {
	remaining := rebased{ChangeSet: ChangeSet{workspace: set.workspace, blobs: w.store.blobs}}
	var conflicts []Conflict
	for _, p := range set.parts {
		d, err := w.newDraft(p.root)
		if p.transient && errors.Is(err, ErrNoWorkspace) {
			continue
		} else if err != nil {
			return remaining, err
		}
		d.Transient = p.transient
		prepare(d, p.changes)
		found, err := d.AddHeld(p.changes)
		if err != nil {
			return remaining, err
		}
		conflicts = slices.Concat(conflicts, conflictsIn(set.workspace, p.root, found...), w.ownState(d))
		for _, name := range d.Merged {
			remaining.merged = append(remaining.merged, shown(set.workspace, p.root, name))
		}
		if p.changes = d.Changes; len(p.changes) > 0 {
			remaining.parts = append(remaining.parts, p)
		}
	}
	return remaining, conflictError(conflicts)
}

func (w *Workspace) newDraft(path string) (*reconcile.Draft, error) {
	root, err := w.root(path)
	if err != nil {
		return nil, err
	}
	return reconcile.NewDraft(path, root, w.store.owners, w.store.blobs), nil
}

func (w *Workspace) ownState(d *reconcile.Draft) []Conflict {
	if name, err := filepath.Rel(d.Path, w.store.private); err == nil && safefs.Within(w.store.private, d.Path) && d.Changed(name) {
		return []Conflict{{Path: shown(w.path, d.Path, name), Reason: reasonOwnState}}
	}
	return nil
}

// announce tells the running stages which paths have just been replaced.
func (w *Workspace) announce(p part) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	for running := range w.store.running {
		if !overlap(p.root, running.Path) {
			continue
		}
		changes, heads := slices.Values(p.changes), []tree.Change(nil)
		if !safefs.Within(p.root, running.Path) {
			changes = tree.All(p.changes) // The stage's root may lie in a page.
		}
		for change := range changes {
			var err error
			switch change.Path, err = filepath.Rel(running.Path, filepath.Join(p.root, change.Path)); {
			case err != nil:
			case change.Rest != nil:
				heads = append(heads, change)
			case change.KeepsDir():
				running.Adjusted[change.Path] = true
			default:
				running.NoteLanded(change.Path, change.Before == nil)
			}
		}
		running.NoteLandedPages(heads)
	}
}
