package snapshot

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/apply"
	"clawrun/snapshot/internal/history"
	"clawrun/snapshot/internal/tree"
)

const reasonInterrupted = "clawrund was stopped while the command ran, so what it wrote may be incomplete"

// recover runs before anything else uses the store. The journal is the truth:
// an intent is finished, a command that never got that far is held, and a
// directory that belongs to neither is removed. What fails is logged, and tried again at the next start.
func (s *Store) recover() error {
	names, err := s.layers.Names()
	if err != nil {
		return err
	}
	jobs := map[string]job{}
	for _, name := range names {
		if j, isJob := s.loadJob(name); isJob {
			jobs[name] = j
		} else if r, _ := s.record(name); r.State != StateRunning || r.Applying {
			warn("remove a layer", name, s.clearLayer(name))
		}
	}
	for _, running := range s.history.Having(func(m history.Marks) bool { return m.Have(history.Running) }) {
		id := running.String()
		switch r, _ := s.record(id); {
		case r.Applying && s.lostItsEnd(r):
			warn("record the end of an operation", id, s.write(r.in(StateCommitted, "the record of its end is damaged")))
		case r.Applying:
			// One workspace's trouble must not stop the others. Lock reports it
			// to whoever next uses that workspace.
			w, err := s.Lock(r.Workspace, r.otherRoots()...)
			if warn("finish an interrupted change", id, err); err == nil {
				w.Unlock()
			}
		case r.State != StateRunning, jobs[id].store != nil:
		case s.isDisposable(id):
			warn("discard an operation", id, errors.Join(s.write(r.in(StateDiscarded, reasonInterrupted)), s.clearLayer(id)))
		case slices.Contains(names, id), len(r.Outside) > 0:
			warn("hold an interrupted command", id, s.holdInterrupted(job{store: s, first: r}))
		default:
			warn("discard an operation", id, s.write(r.in(StateDiscarded, reasonInterrupted)))
		}
	}
	for id, j := range jobs {
		if j.first.Mode == ModeLive {
			warn("record an interrupted live command", id, s.closeInterrupted(j))
		} else {
			warn("hold an interrupted command", id, s.holdInterrupted(j))
		}
	}
	return nil
}

// closeInterrupted makes history of what a live command had written when the daemon died.
func (s *Store) closeInterrupted(j job) error {
	r := &Recording{store: s, job: j}
	if err := r.open(); err != nil {
		r.release(false)
		return err
	}
	_, err := r.Close(nil)
	return err
}

// lostItsEnd reports whether an intent stands only because of damage to the journal.
// No later command could have begun in its workspace, and to apply it now could undo one's work.
func (s *Store) lostItsEnd(intent record) bool {
	if s.Gaps() == 0 {
		return false
	}
	for op := range s.Operations() {
		if op.Workspace == intent.Workspace && op.Job == "" && op.Started.UnixNano() > intent.Ended {
			return true
		}
	}
	return false
}

// holdInterrupted keeps what a command wrote before the daemon died. If it
// cannot, the layer stays for the next start to try again.
func (s *Store) holdInterrupted(j job) error {
	r := j.first
	outside, err := s.rescueOutside(r)
	if err != nil {
		return err
	}
	others := r.otherRoots()
	for _, o := range outside {
		others = append(others, o.Root)
	}
	w, err := s.Lock(r.Workspace, others...)
	if err != nil {
		return err
	}
	st := &Stage{store: s, job: j, record: j.next(nil, nil), workspace: w}
	st.record.Duration = 0
	roots := r.Layers
	if roots == nil && r.Workspace != "" {
		roots = []Root{{Path: r.Workspace}}
	}
	for i := 0; i < len(roots) && err == nil; i++ {
		if err = st.openLayer(roots[i]); err == nil {
			started := time.Unix(0, r.Started)
			st.layers[i].Start = tree.Time{Sec: started.Unix(), Nsec: int64(started.Nanosecond())}
			err = st.rescueEnvFiles(roots[i], r.EnvCopies)
		}
	}
	for i := 0; i < len(outside) && err == nil; i++ {
		err = st.TakeOutside(outside[i], nil)
	}
	if err == nil {
		err = st.collect()
	}
	if _, conflicts := errors.AsType[*ConflictError](err); err == nil || conflicts {
		if st.Empty() && j.begun {
			st.release()
			return nil
		} else if st.Empty() {
			_, err = st.Discard(reasonInterrupted)
			return err
		}
		if _, err = st.Hold(reasonInterrupted); err == nil {
			return nil
		}
	}
	st.closeLayers()
	return err
}

// resumeIntents finishes the changes that were decided but not recorded as done.
func (w *Workspace) resumeIntents() error {
	for _, intent := range w.store.history.Intents() {
		id := intent.ID
		r, _ := w.store.record(id)
		if !r.Applying || slices.ContainsFunc(rootsOf(r.Workspace, r.otherRoots()), func(root string) bool { return !w.holds(root) }) {
			continue
		}
		if err := w.resume(r); err != nil {
			return fmt.Errorf("operation %s was interrupted and cannot be finished: %w", id, err)
		}
	}
	return nil
}

// resume leaves alone a path that someone has changed since the interruption,
// as if their change had come just after the operation's, and records that.
func (w *Workspace) resume(r record) (err error) {
	defer panics.Recover(&err)
	set, err := w.store.Changes(r.ID)
	if err != nil {
		return err
	}
	done := r.in(StateCommitted, "")
	for _, p := range set.parts {
		if root, err := w.root(p.root); err == nil { // The rebase below reports a root that cannot be opened.
			apply.RemoveGitLocks(root, p.changes)
			w.spareEdited(root, p)
		}
	}
	rebased, err := w.rebase(set, true)
	if skipped, is := errors.AsType[*ConflictError](err); is {
		done.Reason = fmt.Sprintf("finished after an interruption, during which %v; that was left as it is", skipped)
	} else if err != nil {
		return err
	}
	if _, err = w.store.save(r, nil, w.preImages(rebased.parts)); err != nil {
		return err
	}
	if _, err := w.apply(done, nil, rebased.parts, nil); err != nil {
		return err
	}
	slog.Info("finished an interrupted change", "op", r.ID, "note", done.Reason)
	if standing, _ := w.store.record(r.ID); standing.Applying {
		return w.store.write(done)
	}
	return nil
}

// spareEdited keeps an interrupted overwrite from being repeated over someone's later edit.
func (w *Workspace) spareEdited(root *safefs.Dir, p part) {
	cursor := root.Cursor()
	defer cursor.Close()
	for i, change := range p.changes {
		if !change.Overwrite {
			continue
		}
		if file, err := cursor.Open(change.Path, unix.S_IFREG); err == nil {
			p.changes[i].Overwrite = change.IsHalfWritten(file, w.store.blobs)
			file.Close()
		}
	}
}
