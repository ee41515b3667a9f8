package snapshot

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"time"

	"clawrun/internal/base/panics"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/live"
	"clawrun/snapshot/internal/reconcile"
	"clawrun/snapshot/internal/tree"
	"clawrun/snapshot/internal/turns"
)

// ErrForeign refuses a live change to a path whose owner or group this user could not restore.
var ErrForeign = live.ErrForeign

var errEnded = errors.New("the command's recording has ended")

// Recording is a live command's history, divided by checkpoints into operations. The first has the
// command's own ID. It is safe for concurrent use; Close must end it.
type Recording struct {
	store  *Store
	job    job
	trees  []recordedTree
	log    *os.File
	watch  Watcher
	member turns.Member[*Recording]
	// began is the time of the first call since the last checkpoint, in Unix nanoseconds, or 0.
	began int64
	calls chan struct{}
	made  madeChanges
	// unlogged has the notes that wait while batching is set.
	unlogged bytes.Buffer
	batching bool
}

func (r *Recording) takeTurn() *turns.Turn[*Recording] { return r.store.turns.Take(nil, &r.member) }

// Watcher is the side that runs a live command.
type Watcher interface {
	// UnderWay returns the absolute paths of the calls that were let go, and may not have finished.
	UnderWay() []string
	// Contacts returns what the command has connected to.
	Contacts() []string
	// Recorded is told of each operation, with the recording locked.
	Recorded(op Operation)
}

type recordedTree struct {
	*live.Tree
	path string
}

type loggedNote struct {
	_    struct{} `cbor:",toarray"`
	Root int
	Note *live.Note
}

const notesFile = "notes"

// Record journals that the command op is starting on the real directories. A
// mount below a root is a root of its own.
func (s *Store) Record(op Operation, roots []Root, watch Watcher) (*Recording, error) {
	if err := s.checkNewID(op.ID); err != nil && !s.isWithdrawn(op.ID) {
		return nil, err
	}
	r := &Recording{store: s, watch: watch, calls: make(chan struct{}, 1), job: job{store: s, first: newRecord(op), contacts: watch.Contacts}}
	r.job.first.Layers = roots
	if watcher, is := watch.(requestWatcher); is {
		r.job.requests = watcher.TakeRequests
	}
	w, err := s.Lock(op.Workspace, r.job.first.otherRoots()...)
	if err != nil {
		return nil, err
	}
	defer w.Unlock()
	if err = r.open(); err == nil {
		err = errors.Join(r.job.persist(), s.write(r.job.first))
	}
	if err != nil {
		r.release(true)
		return nil, err
	}
	s.turns.Add(&r.member)
	return r, nil
}

func (s *Store) isWithdrawn(id string) bool {
	r, _ := s.record(id)
	_, err := s.layers.Stat(id)
	return r.State == StateRunning && !r.Applying && err != nil
}

func (r *Recording) open() error {
	s, id := r.store, r.job.first.ID
	r.member.Owner = r
	r.member.Roots = []string{path.Join(s.layersDir(), id)} // The layer counts as a root, so that a command with no other also takes turns.
	layer, err := s.layers.MkdirAll(id)
	if err != nil {
		return err
	}
	layer.Close()
	for i, root := range r.job.first.Layers {
		r.member.Roots = append(r.member.Roots, root.Path)
		held, err := s.layers.MkdirAll(id + "/held" + strconv.Itoa(i))
		if err != nil {
			return err
		}
		dir, err := safefs.Open(root.Path)
		if err != nil {
			held.Close()
			return err
		}
		r.trees = append(r.trees, recordedTree{&live.Tree{Root: dir, Owners: s.owners.In(dir), Blobs: s.sparing, Held: held, Log: func(note *live.Note) error {
			if err := tree.Encoding.MarshalToBuffer(loggedNote{Root: i, Note: note}, &r.unlogged); err != nil || r.batching {
				return err
			}
			return r.flushNotes()
		}}, root.Path})
		r.trees[i].Reset()
	}
	if r.log, err = os.OpenFile(path.Join(s.layersDir(), id, notesFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err != nil {
		return err
	}
	// After a crash, these are the notes of the segment that was open.
	return s.readNotes(id, func(logged loggedNote) {
		if logged.Root >= 0 && logged.Root < len(r.trees) {
			r.trees[logged.Root].Restore(logged.Note)
		}
	})
}

func (r *Recording) flushNotes() error {
	_, err := r.log.Write(r.unlogged.Bytes())
	r.unlogged = bytes.Buffer{}
	return err
}

// inOneWrite logs all the notes that a step makes together, since the rename of a directory makes several for each file.
func (r *Recording) inOneWrite(step func() error) error {
	r.batching = true
	defer func() { r.batching = false }()
	return errors.Join(step(), r.flushNotes())
}

// readNotes visits those of a layer, if it has any. The last may be torn.
func (s *Store) readNotes(layer string, visit func(loggedNote)) error {
	log, err := os.Open(path.Join(s.layersDir(), layer, notesFile))
	if safefs.IsMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	for decoder := tree.Decoding.NewDecoder(log); ; {
		var logged loggedNote
		if decoder.Decode(&logged) != nil || logged.Note == nil {
			return log.Close()
		}
		visit(logged)
	}
}

func (r *Recording) release(remove bool) {
	r.store.turns.Remove(&r.member)
	for _, t := range r.trees {
		t.Reset()
		t.Root.Close()
		t.Held.Close()
	}
	if r.log != nil {
		_ = r.log.Close() // Nothing more is read from the log.
	}
	if remove {
		r.store.removeOrWarn(r.job.first.ID)
	}
}

// Busy reports whether anything may have changed since the last checkpoint.
func (r *Recording) Busy() bool {
	defer r.takeTurn().End()
	return slices.ContainsFunc(r.trees, func(t recordedTree) bool { return !t.Empty() })
}

// Discard ends the recording of a command that has not run.
func (r *Recording) Discard(reason string) {
	warn("discard an operation", r.job.first.ID, r.store.write(r.job.first.in(StateDiscarded, reason))) // After a failure, the next start tries again.
	defer r.takeTurn().End()
	r.release(true)
}

// Disown takes what is yet to be recorded out of its run, with a note of why.
func (r *Recording) Disown(why string) {
	defer r.takeTurn().End()
	r.job.first.Run, r.job.first.Request, r.job.first.Intent = "", "", why
}

// Checkpoint makes an operation of what has changed since the last checkpoint. A segment with
// neither changes nor an exit status is no operation, and has no ID. argv, if
// set, is the command line that it belongs to.
func (r *Recording) Checkpoint(argv []string, exitCode *int) (Operation, error) {
	defer r.takeTurn().End()
	return r.checkpoint(argv, exitCode, false)
}

// Close is the last Checkpoint, once no process is left. After an error, the next start tries again.
func (r *Recording) Close(exitCode *int) (Operation, error) {
	defer r.takeTurn().End()
	if r.job.label != nil {
		if _, err := r.checkpoint(nil, nil, true); err != nil {
			r.release(false)
			return Operation{}, err
		}
		own := r.job.next(nil, exitCode)
		op, err := r.job.write(own.in(StateCommitted, ""), true, true)
		r.release(err == nil)
		return op, err
	}
	op, err := r.checkpoint(nil, exitCode, true)
	r.release(err == nil)
	return op, err
}

func (r *Recording) checkpoint(argv []string, exitCode *int, last bool) (_ Operation, err error) {
	defer panics.Recover(&err)
	s := r.store
	moved, err := r.follow()
	if err != nil {
		return Operation{}, fmt.Errorf("record the changes: %w", err)
	}
	r.checkpointOthers(moved) // History must show the rename before what was written since.
	var underWay []string
	if !last {
		underWay = r.watch.UnderWay()
	}
	epoch, err := s.blobs.Current()
	// The command's writes are on disk already, so recording them may use the reserve of free space.
	for _, t := range r.trees {
		t.Blobs = s.blobs
		defer func() { t.Blobs = s.sparing }()
	}
	segments, parts := make([]*live.Segment, len(r.trees)), []part(nil)
	for i := 0; i < len(r.trees) && err == nil; i++ {
		if segments[i], err = r.trees[i].Read(); err == nil && len(segments[i].Changes) > 0 {
			reconcile.MarkRefreshes(s.blobs, r.trees[i].path, segments[i].Changes)
			parts = append(parts, part{r.trees[i].path, r.job.first.Layers[i].Transient, segments[i].Changes})
		}
	}
	next := r.job.next(argv, exitCode)
	if next.Continued = !last && !r.job.begun; r.job.label != nil {
		next = r.job.nextEdit(cmp.Or(r.began, time.Now().UnixNano()), exitCode)
	}
	if err == nil && len(parts) > 0 {
		next, err = s.save(next, parts, func(blobs *blob.Store) error { return blobs.Settle(epoch) })
	}
	if err == nil {
		next.Databases, err = s.saveDatabases(r.made.changes)
	}
	if watcher, is := r.watch.(databaseWatcher); is && r.job.label == nil {
		next.noteConnected(watcher.Connected())
	}
	var op Operation
	empty := len(parts) == 0 && !next.changesDatabases()
	if err == nil && r.job.label != nil {
		op, err = r.job.writeEdit(next.in(StateCommitted, ""), parts)
	} else if err == nil {
		op, err = r.job.write(next.in(StateCommitted, ""), empty, last)
	}
	if err != nil {
		return op, fmt.Errorf("record the changes: %w", err)
	}
	r.began = 0
	r.made.done()
	for i, t := range r.trees {
		t.KeepLinks(segments[i].Changes, s.kept)
	}
	rebaseRecordings(r.member.Near, parts, r)
	if !empty && r.watch != nil {
		r.watch.Recorded(op)
	}
	if last {
		return op, nil
	}
	return op, r.beginSegment(segments, underWay)
}

func (r *Recording) beginSegment(previous []*live.Segment, underWay []string) error {
	err := r.log.Truncate(0)
	for i, t := range r.trees {
		var names []string
		for _, absolute := range underWay {
			if holder, name := r.find(absolute); holder.Tree == t.Tree {
				names = append(names, name)
			}
		}
		err = errors.Join(err, t.Begin(previous[i], names))
	}
	return err
}
