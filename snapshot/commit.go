package snapshot

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/apply"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/reconcile"
	"clawrun/snapshot/internal/tree"
)

// save makes content durable, through fill, together with the lists of changes,
// and returns the record with those lists.
func (s *Store) save(r record, parts []part, fill func(*blob.Store) error) (_ record, err error) {
	defer panics.Recover(&err)
	epoch, err := s.blobs.Refresh()
	if err == nil {
		err = s.beforeStep("save")
	}
	if err == nil {
		err = fill(s.blobs)
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		reconcile.SaveCompanions(s.sparing, s.owners, parts[i].root, parts[i].changes)
	}
	r.Manifest, r.Others = tree.Content{}, nil
	for i := 0; i < len(parts) && err == nil; i++ {
		stored := storedPart{Root: parts[i].root, Transient: parts[i].transient}
		if stored.Manifest, err = tree.SaveManifest(s.blobs, parts[i].changes); stored.Root == r.Workspace {
			r.Manifest = stored.Manifest
		} else {
			r.Others = append(r.Others, stored)
		}
	}
	if err == nil {
		err = s.blobs.Sync(epoch)
	}
	if r.summarize(parts); err == nil {
		s.noteGit(&r, parts)
	}
	return r, err
}

// preImages saves what the changes are about to replace.
func (w *Workspace) preImages(parts []part) func(*blob.Store) error {
	return func(blobs *blob.Store) error {
		blobs = w.progress.counting(blobs, "saving what will be replaced", sizeOf(parts, oldSide))
		for _, p := range parts {
			root, err := w.root(p.root)
			if err == nil {
				err = tree.SaveUnread(blobs, root, p.changes)
			}
			if err == nil {
				err = tree.Update(p.changes, func(some []tree.Change) error { return saveOld(blobs, root, some) })
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func saveOld(blobs *blob.Store, root *safefs.Dir, changes []tree.Change) error {
	cursor, capture := root.Cursor(), tree.NewCapture(blobs)
	defer cursor.Close()
	for _, change := range changes {
		if change.NeedsWhole() {
			capture.Add(cursor, change.Path, change.Before)
		}
	}
	return capture.Wait()
}

// saveAndApply applies changes from the store. If that fails after the intent,
// the journal goes back to the record fallback.
func (w *Workspace) saveAndApply(fallback record, parts []part, answer *Answer, databases []storedDatabase) (Applied, error) {
	r, err := w.store.save(fallback, parts, w.preImages(parts))
	if err != nil {
		return Applied{}, err
	}
	if r.Answer = answer; databases != nil {
		r.Databases, r.Unsettled = databases, true
	}
	return w.apply(r.in(StateCommitted, ""), &fallback, parts, nil)
}

// apply brings saved changes into their roots, and then writes the record done.
// A nil fallback leaves the intent standing after a failure.
func (w *Workspace) apply(done record, fallback *record, parts []part, donors map[string]*safefs.Dir) (Applied, error) {
	return w.applyOver(nil, done, fallback, parts, donors)
}

// applyOver is apply for a caller that knows the patterns of caches, a late write to which needs no decision.
func (w *Workspace) applyOver(caches []string, done record, fallback *record, parts []part, donors map[string]*safefs.Dir) (Applied, error) {
	s := w.store
	paused := s.pauseRecordings(parts)
	defer paused.End()
	checkpointConcerned(paused.Near, parts)
	intended := false
	intend := func() error {
		intent := done.in(StateRunning, "")
		intent.Applying, intended = true, true
		return s.writeDurably(intent)
	}
	unlinked, err := w.run(done, parts, donors, intend, attempt{resuming: fallback == nil, caches: caches})
	if errors.Is(err, unix.EXDEV) && !errors.Is(err, ErrPartlyApplied) {
		// Encryption and project quotas also fence off parts of one volume.
		unlinked, err = w.run(done, parts, nil, intend, attempt{resuming: fallback == nil, again: true, caches: caches})
	}
	if conflict, is := errors.AsType[*apply.ConflictError](err); is && !errors.Is(err, ErrPartlyApplied) {
		err = conflictError(conflictsIn(done.Workspace, parts[conflict.Job].root, conflict.Conflict))
	}
	if _, panicked := errors.AsType[*panics.Error](err); panicked && intended {
		err = errors.Join(ErrPartlyApplied, err)
	}
	if err != nil {
		return Applied{}, w.withdraw(err, intended, fallback)
	}
	rebaseRecordings(paused.Near, parts, nil)
	var applied Applied
	for i, p := range parts {
		w.announce(p)
		for _, name := range unlinked[i] {
			applied.Unlinked = append(applied.Unlinked, shown(done.Workspace, p.root, name))
		}
	}
	if done.Applied = time.Now().UnixNano(); done.Kind == KindRollback && fallback != nil {
		done.stopClock()
	}
	// The intent is durable, so this record need not be: if it is lost, or cannot
	// be written, resuming finds nothing left to do and writes it then.
	if err := s.write(done); err == nil {
		s.cleaning.Go(func() { warn("sync the journal", done.ID, s.history.Sync()) })
	} else {
		warn("record the end of an operation", done.ID, err)
	}
	applied.Operation = done.operation()
	return applied, nil
}

// withdraw takes back the intent of a change that failed and was undone.
func (w *Workspace) withdraw(cause error, intended bool, fallback *record) error {
	if errors.Is(cause, ErrPartlyApplied) || !intended || fallback == nil {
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

// attempt says what came before a run.
type attempt struct {
	resuming bool // A crash interrupted an earlier run.
	again    bool // Renames from the store have failed, and were taken back.
	caches   []string
}

// run applies the parts once.
func (w *Workspace) run(done record, parts []part, donors map[string]*safefs.Dir, intend func() error, try attempt) (unlinked [][]string, err error) {
	defer panics.Recover(&err)
	s := w.store
	var displaced []displacedFile
	defer func() { s.watchDisplaced(done, displaced) }()
	jobs, size := make([]apply.Job, len(parts)), int64(0)
	if len(donors) == 0 {
		size = sizeOf(parts, newSide)
	}
	blobs := w.progress.counting(s.blobs, "changing the workspace", size)
	for i, p := range parts {
		root, err := w.root(p.root)
		if err != nil {
			return nil, err
		}
		scratch, err := s.newScratch(done.ID)
		if err != nil {
			return nil, err
		}
		job := &jobs[i]
		*job = apply.Job{
			Root: root, Changes: p.changes, Blobs: blobs, Owners: s.owners.In(root), Kept: s.kept, BeforeStep: s.beforeStep,
			Undoing: done.Kind == KindRollback, Again: try.again, Resuming: try.resuming, Vast: p.root != done.Workspace,
			Displaced: func(file apply.Displaced) {
				displaced = append(displaced, displacedFile{Displaced: file, root: p.root, caches: try.caches})
			},
		}
		var end scratchEnd
		if !try.again && !job.Owners.Inherits() && s.layers.SameVolume(&root.Node) {
			end = s.scratchInStore(job, scratch, p, donors)
		} else {
			end, err = s.scratchInRoot(job, scratch, p)
		}
		defer func() { end(unlinked != nil) }()
		if err != nil {
			return nil, err
		}
	}
	return apply.Run(jobs, intend)
}
