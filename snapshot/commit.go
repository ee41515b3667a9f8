package snapshot

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/safefs"
	"clawrun/snapshot/internal/apply"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// save makes content durable, through fill, together with the list of changes,
// and returns the record with that list.
func (s *Store) save(r record, changes []tree.Change, fill func(*blob.Store) error) (record, error) {
	epoch, err := s.blobs.Refresh()
	if err == nil {
		err = s.checkpoint("save")
	}
	if err == nil {
		err = fill(s.blobs)
	}
	if err == nil {
		r.Manifest, err = tree.SaveManifest(s.blobs, changes)
	}
	if err == nil {
		err = s.blobs.Sync(epoch)
	}
	r.summarize(changes)
	return r, err
}

// preImages saves what the changes are about to replace.
func (w *Workspace) preImages(changes []tree.Change) func(*blob.Store) error {
	return func(blobs *blob.Store) error {
		cursor := w.root.Cursor()
		defer cursor.Close()
		capture := tree.NewCapture(blobs)
		for _, change := range changes {
			if !change.InPlace() {
				capture.Add(cursor, change.Path, change.Before)
			}
		}
		return capture.Wait()
	}
}

// saveAndApply applies changes from the store. If that fails after the intent,
// the journal goes back to the record fallback.
func (w *Workspace) saveAndApply(fallback record, changes []tree.Change) (Applied, error) {
	r, err := w.store.save(fallback, changes, w.preImages(changes))
	if err != nil {
		return Applied{}, err
	}
	return w.apply(r.in(StateCommitted, ""), &fallback, changes, nil)
}

// apply brings saved changes into the workspace, and then writes the record
// done. A nil fallback leaves the intent standing after a failure.
func (w *Workspace) apply(done record, fallback *record, changes []tree.Change, donor *safefs.Dir) (Applied, error) {
	s := w.store
	intended := false
	job := apply.Job{
		Root: w.root, Changes: changes, Blobs: s.blobs, Owners: s.owners, Donor: donor, Kept: s.kept, Checkpoint: s.checkpoint,
		Intent: func() error {
			intent := done.in(StateRunning, "")
			intent.Applying, intended = true, true
			return s.writeDurably(intent)
		},
	}
	unlinked, err := w.run(done.ID, job, !s.layers.SameVolume(&w.root.Node))
	if errors.Is(err, unix.EXDEV) && !errors.Is(err, ErrPartlyApplied) {
		// Encryption and project quotas also fence off parts of one volume.
		unlinked, err = w.run(done.ID, job, true)
	}
	if err != nil {
		return Applied{}, w.withdraw(err, intended, fallback)
	}
	w.announce(changes)
	if done.Kind == KindRollback && fallback != nil {
		done.stopClock()
	}
	// The intent is durable, so this record need not be: if it is lost, or cannot
	// be written, resuming finds nothing left to do and writes it then.
	if s.write(done) == nil {
		s.cleaning.Go(func() { _ = s.journal.Sync() })
	}
	return Applied{done.operation(), unlinked}, nil
}

// withdraw takes back the intent of a change that failed and was undone.
func (w *Workspace) withdraw(cause error, intended bool, fallback *record) error {
	if errors.Is(cause, ErrPartlyApplied) {
		return cause
	}
	if conflict, is := errors.AsType[*apply.ConflictError](cause); is {
		cause = conflictError([]tree.Conflict{conflict.Conflict})
	}
	if !intended || fallback == nil {
		return cause
	}
	if standing, _ := w.store.record(fallback.ID); !standing.Applying {
		return cause
	}
	withdrawn := *fallback
	if withdrawn.Reason == "" {
		withdrawn.Reason = cause.Error()
	}
	if err := w.store.writeDurably(withdrawn); err != nil {
		if standing, _ := w.store.record(fallback.ID); standing.Applying {
			return errors.Join(ErrPartlyApplied, err)
		}
	}
	return cause
}

// run gives the job its scratch directory: in the store if entries can be
// renamed from there, and otherwise, for the moment, in the workspace.
func (w *Workspace) run(id string, job apply.Job, inWorkspace bool) ([]string, error) {
	scratch, err := w.store.newScratch(id)
	if err != nil {
		return nil, err
	}
	defer scratch.dir.Close()
	if !inWorkspace {
		defer w.store.removeLayer(scratch.name, job.Changes)
		job.Scratch = scratch.dir
		return apply.Run(job)
	}
	before, err := w.store.owners.Describe(w.root, tree.Root)
	if err != nil {
		return nil, err
	}
	if job.Scratch, err = scratch.spill(w); err != nil {
		return nil, errors.Join(err, w.store.clearLayer(scratch.name))
	}
	defer job.Scratch.Close()
	job.Donor = nil
	unlinked, err := apply.Run(job)
	if i := slices.IndexFunc(job.Changes, func(c tree.Change) bool { return c.Path == tree.Root }); err == nil && i >= 0 {
		before = job.Changes[i].After
	}
	// What cannot be removed now is removed at the next start.
	if w.store.clearLayer(scratch.name) == nil && before != nil {
		_ = tree.SetTimes(&w.root.Node, before)
	}
	return unlinked, err
}
