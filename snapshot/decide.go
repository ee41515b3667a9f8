package snapshot

import (
	"errors"
	"slices"

	"clawrun/internal/base/rebuildable"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/history"
	"clawrun/snapshot/internal/reconcile"
	"clawrun/snapshot/internal/tree"
)

// Applied is the outcome of changing a workspace.
type Applied struct {
	Operation Operation
	// Unlinked lists the paths that came back as separate copies, because the
	// files that they were hard links to have changed or gone.
	Unlinked []string
	// Merged lists the files in which an approval kept other edits.
	Merged []string
}

// Apply makes a set from Undo real, wholly or not at all, as the new operation op.
func (w *Workspace) Apply(op Operation, set ChangeSet) (Applied, error) {
	if err := w.store.checkNewID(op.ID); err != nil {
		return Applied{}, err
	}
	op.Workspace = w.path
	r := newRecord(op)
	r.ExitCode, r.Settings = new(0), w.store.settingsOf(op.Reverts)
	return w.applyWithDatabases(r.in(StateDiscarded, ""), set, nil)
}

// ApproveOptions says how to apply a held operation.
type ApproveOptions struct {
	// Answer is recorded if the operation is applied.
	Answer *Answer
	// Merge keeps other edits of a file, made since the operation started, where they are in other lines or other attributes.
	Merge bool
	// MergeContent, if set, is what Merge tries first for a file, before it goes by lines. base is nil if both sides made the file.
	MergeContent func(name string, base, ours, theirs []byte) (merged []byte, clean bool)
	// MergeSetting, if set, applies the changes to the operation's Settings to the files as they are now, with or without Merge.
	MergeSetting func(name string, base, ours, theirs []byte) (merged []byte, clean bool)
	// Rebuildable is as in UndoOptions. A later version of such a path is saved and overwritten, unless that would mix two installs.
	Rebuildable []string
}

// Approve applies the held operation with this full ID, checking every path again.
func (w *Workspace) Approve(id string) (Applied, error) { return w.ApproveWith(id, ApproveOptions{}) }

// ApproveWith is Approve with options.
func (w *Workspace) ApproveWith(id string, options ApproveOptions) (Applied, error) {
	r, remaining, err := w.planApproval(id, options)
	if err != nil {
		return Applied{}, err
	}
	if r.Settings != nil {
		r.Settings = new(*r.Settings)
		r.Settings.Real = true
	}
	applied, err := w.applyWithDatabases(r, remaining.ChangeSet, options.Answer)
	if err == nil {
		applied.Merged = remaining.merged
	}
	return applied, err
}

// PlanApproval returns the files that ApproveWith would merge, or what is in its way. It changes no root.
func (w *Workspace) PlanApproval(id string, options ApproveOptions) (merged []string, err error) {
	_, remaining, err := w.planApproval(id, options)
	return remaining.merged, err
}

func (w *Workspace) planApproval(id string, options ApproveOptions) (r record, remaining rebased, err error) {
	if r, err = w.held(id); err != nil {
		return r, remaining, err
	}
	if answer := options.Answer; answer != nil && answer.Proof != nil && answer.Proof.Changes != r.digest() {
		return r, remaining, errOtherChanges
	}
	if r.Entangled != "" {
		reason := tree.ReasonEntangled
		if r.Unkept != "" {
			reason = r.Unkept
		} else if rebuildable.PackageTree(r.Entangled) == r.Entangled {
			reason = tree.ReasonMixed
		}
		return r, remaining, conflictError([]Conflict{{Path: r.Entangled, Reason: reason}})
	}
	set, err := w.store.Changes(id)
	git := w.store.Git(ChangeSet{}, true)
	defer git.Close()
	if err == nil && options.Merge {
		err = w.store.rewindRaced(r, set, func(root, name string) bool { return git.rebuildableIn(root, options.Rebuildable)(name) })
	}
	if err == nil {
		remaining, err = w.rebaseWith(set, func(d *reconcile.Draft, changes []tree.Change) {
			d.Follow, d.MergeContent = options.Merge, options.MergeContent
			if r.Settings != nil {
				d.MergeSetting, d.Settings = options.MergeSetting, r.Settings.Paths
			}
			d.Expend(changes, git.rebuildableIn(d.Path, options.Rebuildable))
		})
	}
	if err == nil {
		remaining.databases, err = rebaseDatabases(w.servers, set.databases, false)
	}
	return r, remaining, err
}

// TakeBack undoes what the committed operation with this full ID did at and below
// the paths, which are as in an Effect, as the new operation undo. Those changes
// become the operation splitOff, held or discarded. After UseDatabases, all its changes to databases go with them.
func (w *Workspace) TakeBack(id string, paths []string, undo, splitOff Operation) error {
	r, _ := w.store.record(id)
	set, err := w.store.Changes(id)
	if err != nil {
		return err
	}
	_, set.parts = split(set.parts, r.Workspace, paths)
	back := ChangeSet{workspace: set.workspace}
	for _, p := range set.parts {
		p.changes = slices.Clone(p.changes)
		invert(p.changes)
		back.parts = append(back.parts, p)
	}
	back, err = w.rebase(back, false)
	if w.servers == nil {
		r.Databases = nil
	} else if err == nil {
		back.databases, err = rebaseDatabases(w.servers, set.databases, true)
	}
	if err == nil {
		_, err = w.Apply(undo, back)
	}
	if err == nil || errors.Is(err, ErrUnsettled) {
		r, err = w.store.save(r.in(splitOff.State, splitOff.Reason), set.parts, func(*blob.Store) error { return nil })
	}
	if r.ID, r.SplitFrom, r.Requests = splitOff.ID, id, r.Requests.HostsOnly(); err != nil {
		return err
	}
	return w.store.writeDurably(r)
}

// HeldCount returns how many operations wait for a decision. It reads no record, and so also works after Close.
func (s *Store) HeldCount() int {
	return len(s.history.Having(func(m history.Marks) bool { return m.Have(history.Held) }))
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
func (s *Store) Reject(id string) (Operation, error) { return s.discardHeld(id, "it was rejected") }

func (s *Store) discardHeld(id, reason string) (Operation, error) {
	return s.discardAnswered(id, reason, nil)
}

func (s *Store) discardAnswered(id, reason string, answer *Answer) (Operation, error) {
	r, _ := s.record(id)
	if w, err := s.Lock(r.Workspace, r.otherRoots()...); err == nil {
		defer w.Unlock()
	} else if !errors.Is(err, ErrNoWorkspace) && r.State == StateHeld {
		return Operation{}, err
	}
	if r, _ = s.record(id); r.State != StateHeld {
		return Operation{}, ErrNotHeld
	}
	r = r.in(StateDiscarded, reason)
	r.Answer = answer
	return r.operation(), s.writeDurably(r)
}

// Note journals an operation that has not run, in the state that it is to have.
func (s *Store) Note(op Operation, state State, reason string) (Operation, error) {
	if err := s.checkNewID(op.ID); err != nil {
		return Operation{}, err
	}
	r := newRecord(op)
	r = r.in(state, reason)
	return r.operation(), s.writeDurably(r)
}

// Permit ends the wait of the operation with this full ID, which was held before it ran.
func (s *Store) Permit(id string) (Operation, error) {
	return s.permit(id, "it was approved, and passes when it is tried again", nil)
}

func (s *Store) permit(id, reason string, answer *Answer) (Operation, error) {
	s.amending.Lock() // The lock keeps two approvals from both passing.
	defer s.amending.Unlock()
	r, _ := s.record(id)
	if r.State != StateHeld || r.Permit == "" {
		return Operation{}, ErrNotHeld
	}
	r = r.in(StateCommitted, reason)
	r.Answer = answer
	return r.operation(), s.writeDurably(r)
}
