package snapshot

import (
	"errors"
	"fmt"
	"slices"

	"clawrun/internal/base/panics"
	"clawrun/internal/format/dbimage"
	"clawrun/snapshot/internal/ahead"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// Stage is a command's operation from its start until it is committed, held or
// discarded. Exactly one of those must end it, unless it is kept open.
type Stage struct {
	// admitted means that the changes outside the roots need no approval.
	admitted bool
	store    *Store
	job      job
	record   record // This is the record of the changes that are being collected.
	open     bool
	progress *Progress
	layers   []*layer
	settings *Settings
	ahead    *ahead.Worker

	workspace *Workspace // The workspace is locked from Collect until the operation ends.
	parts     []part
	saved     bool
	split     bool // SplitOff has left changes in the uppers that must not be applied.
	yielded   []Operation
	made      madeChanges
	stayed    Operation
}

// Begin records that the command op is starting, and prepares an empty layer over
// each root. The workspace, if it has one, is among them.
func (s *Store) Begin(op Operation, roots []Root) (*Stage, error) { return s.BeginWith(op, roots, nil) }

// BeginWith is Begin for a command that can also write outside its roots. After a crash, all that it wrote there is held with the rest.
func (s *Store) BeginWith(op Operation, roots []Root, outside []Outside) (*Stage, error) {
	if err := s.checkNewID(op.ID); err != nil {
		return nil, err
	}
	st := &Stage{store: s, record: newRecord(op)}
	if slices.ContainsFunc(roots, func(root Root) bool {
		return root.Path != op.Workspace || len(root.Covered)+len(root.Hidden)+len(root.EnvPatterns) > 0
	}) {
		st.record.Layers = roots
	}
	for _, o := range outside {
		if err := o.describe(); err != nil {
			return nil, err
		}
		st.record.Outside = append(st.record.Outside, o.Upper)
	}
	st.job = job{store: s, first: st.record}
	// This happens under the lock, so that no command starts on half a commit.
	w, err := s.Lock(op.Workspace, st.record.otherRoots()...)
	if err != nil {
		return nil, err
	}
	defer w.Unlock()
	for i := 0; i < len(roots) && err == nil; i++ {
		if err = st.makeLayer(roots[i]); err == nil && roots[i].EnvFiles != nil {
			st.record.EnvCopies = st.layers[i].EnvCopies
			st.job.first = st.record
		}
	}
	if err == nil {
		err = s.write(st.record)
	}
	if err != nil {
		st.release()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range st.layers {
		s.running[l] = struct{}{}
	}
	return st, nil
}

// Report makes the stage report its progress from now on. contacts returns what its command has connected to.
func (st *Stage) Report(progress *Progress, contacts func() []string) {
	st.progress, st.job.contacts = progress, contacts
}

// KeepOpen says whether processes still use the layers. While they do, Commit, Hold
// and Discard end only the current operation, and the next Collect begins another.
func (st *Stage) KeepOpen(open bool) error {
	for _, l := range st.layers {
		l.InUse = open
	}
	if st.open = open; open && len(st.layers)+len(st.job.first.Outside) > 0 && !st.job.begun {
		return st.job.persist()
	}
	return nil
}

// Collect reads what the command wrote. argv, if set, is the command line that it
// belongs to, and exitCode is nil if it is not known. The roots stay locked until
// the operation ends.
//
// A *ConflictError means that the changes are known but must not be committed.
func (st *Stage) Collect(argv []string, exitCode *int) error {
	st.ahead.Stop()
	st.record, st.yielded, st.stayed = st.job.next(argv, exitCode), nil, Operation{}
	st.record.Settings, st.settings = st.settings, nil
	st.record.Continued = st.open && !st.job.begun
	st.workspace = st.store.lock(st.record.Workspace, st.roots())
	st.workspace.Report(st.progress)
	st.progress.begin("reading the changes", 0)
	if err := st.workspace.resumeIntents(); err != nil && !errors.Is(err, ErrNoWorkspace) {
		return err
	}
	return st.collect()
}

func (st *Stage) collect() (err error) {
	defer panics.Recover(&err)
	var conflicts []Conflict
	for _, l := range st.layers {
		found, err := l.collect(st.workspace)
		if err != nil {
			return err
		}
		conflicts = append(conflicts, conflictsIn(st.record.Workspace, l.Path, found...)...)
		if len(l.result.Changes) > 0 {
			st.parts = append(st.parts, part{l.Path, l.transient, l.result.Changes})
		}
	}
	if i := slices.IndexFunc(conflicts, func(c Conflict) bool { return c.Reason == tree.ReasonEntangled || c.Reason == tree.ReasonMixed }); i >= 0 {
		st.record.Entangled = conflicts[i].Path
	}
	st.record.refuseUnkept(conflicts)
	return conflictError(conflicts)
}

// Empty reports whether Collect found nothing to apply.
func (st *Stage) Empty() bool { return len(st.parts) == 0 }

// Untouched is Empty, and also means that no database was changed.
func (st *Stage) Untouched() bool { return st.Empty() && !dbimage.Changed(st.made.changes) }

// capture fills in the changes' content, and saves it unless blobs is nil.
func (st *Stage) capture(blobs *blob.Store) error {
	if blobs != nil {
		blobs = st.progress.counting(st.ahead.Blobs(st.store.sparing), "saving the changes", sizeOf(st.parts, bothSides))
	}
	for _, l := range st.layers {
		if l.result != nil {
			if err := l.result.Capture(blobs); err != nil {
				return err
			}
		}
	}
	return nil
}

func (st *Stage) save(fill func(*blob.Store) error) error {
	if st.saved || st.Empty() {
		return nil
	}
	r, err := st.store.save(st.record, st.parts, fill)
	if err != nil {
		return fmt.Errorf("save the changes: %w", err)
	}
	st.record, st.saved = r, true
	return nil
}

// Save makes the collected changes durable, and returns them for a judge to read.
func (st *Stage) Save() (ChangeSet, error) {
	return ChangeSet{st.record.Workspace, st.parts, st.store.blobs, st.made.changes}, st.save(st.capture)
}

// SplitOff takes saved changes out of the stage: those at and below the paths,
// which are as in an Effect. They become the operation id, held or discarded.
func (st *Stage) SplitOff(paths []string, id string, state State, reason string) (Operation, error) {
	// What a split takes out of a page is a copy, which a later capture would not fill in.
	if slices.ContainsFunc(st.parts, func(p part) bool { return tree.IsPaged(p.changes) }) {
		if _, err := st.Save(); err != nil {
			return Operation{}, err
		}
	}
	rest, splitOff := split(st.parts, st.record.Workspace, paths)
	return st.splitInto(rest, splitOff, id, state, reason)
}

func (st *Stage) splitInto(rest, splitOff []part, id string, state State, reason string) (Operation, error) {
	if err := st.store.checkNewID(id); err != nil {
		return Operation{}, err
	}
	own, err := st.store.save(st.record, rest, st.capture)
	if err != nil {
		return Operation{}, err
	}
	other, err := st.store.save(st.record.in(state, reason), splitOff, st.capture)
	if other.ID, other.SplitFrom, other.Requests = id, st.record.ID, other.Requests.HostsOnly(); err == nil {
		err = st.store.writeDurably(other)
	}
	if err == nil {
		st.record, st.parts, st.split = own, rest, true
	}
	return other.operation(), err
}

// ID returns the ID of the current operation.
func (st *Stage) ID() string { return st.record.ID }
