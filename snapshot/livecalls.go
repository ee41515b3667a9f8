package snapshot

import (
	"errors"
	"path"
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/live"
)

// find returns the innermost tree that holds an absolute path, and the path in it.
func (r *Recording) find(absolute string) (found recordedTree, name string) {
	for _, t := range r.trees {
		if safefs.Within(absolute, t.path) && len(t.path) > len(found.path) {
			found, name = t, path.Clean("./"+absolute[len(t.path):])
		}
	}
	return found, name
}

// before prepares a change to an absolute path. One outside the roots needs nothing.
func (r *Recording) before(prepare func(t *live.Tree, name string) error, absolute string, others ...string) error {
	t, name := r.find(absolute)
	if t.Tree == nil {
		return nil
	}
	defer r.takeTurn().End()
	if r.member.Ended {
		return errEnded
	}
	r.noteCall()
	r.checkpointOthers(append(others, absolute))
	for _, other := range r.member.Near {
		if theirs, theirName := other.find(absolute); other != r && theirs.Tree != nil {
			if err := t.Adopt(name, theirs.Tree, theirName); err != nil {
				return err
			}
		}
	}
	if t.Watches(name) { // A rotated log file is opened again under its old name.
		if _, err := r.follow(); err != nil {
			return err
		}
	}
	return prepare(t.Tree, name)
}

func (r *Recording) noteCall() {
	if r.began == 0 {
		r.began = time.Now().UnixNano()
	}
	select {
	case r.calls <- struct{}{}:
	default:
	}
}

// Calls has a value ready if a call was recorded since the last was taken, so that an idle command needs no timer.
func (r *Recording) Calls() <-chan struct{} { return r.calls }

// Create comes before a call that makes an entry at an absolute path, or fails if there is one.
func (r *Recording) Create(absolute string) error { return r.before((*live.Tree).Create, absolute) }

// Write comes before a call that lets a file's content be changed, or creates the file.
func (r *Recording) Write(absolute string) error { return r.before((*live.Tree).Write, absolute) }

// Append comes before a call that opens a file so that it can only be added to. The old content
// of a large file is then not saved, so call SaveAppended before anything that could lift that limit.
func (r *Recording) Append(absolute string) error { return r.before((*live.Tree).Append, absolute) }

// SaveAppended saves the old content of the files that were passed to Append.
func (r *Recording) SaveAppended() (err error) {
	defer r.takeTurn().End()
	if r.member.Ended {
		return errEnded
	}
	_, err = r.follow()
	for _, t := range r.trees {
		err = errors.Join(err, t.SaveAppended())
	}
	return err
}

// Remove comes before a call that takes an entry away.
func (r *Recording) Remove(absolute string) error { return r.before((*live.Tree).Remove, absolute) }

// Adjust comes before a call that sets attributes or times, through the path or an open descriptor.
func (r *Recording) Adjust(absolute string, byDescriptor bool) error {
	return r.before(func(t *live.Tree, name string) error { return t.Adjust(name, byDescriptor) }, absolute)
}

// Link comes before a call that gives a file another name. source is "" for a file that has none.
func (r *Recording) Link(source, absolute string) error {
	from, sourceName := r.find(source)
	return r.before(func(t *live.Tree, name string) error {
		if from.Tree != t {
			sourceName = ""
		}
		return t.Link(sourceName, name)
	}, absolute, source)
}

// Move records a rename. It calls rename itself, since it has to know the outcome.
func (r *Recording) Move(source, absolute string, exchange bool, rename func() error) error {
	from, sourceName := r.find(source)
	if to, _ := r.find(absolute); to.Tree == nil || to.Tree != from.Tree {
		return rename() // The kernel refuses a rename between roots, and one outside them needs no record.
	}
	return r.before(func(t *live.Tree, name string) error {
		err := r.inOneWrite(func() error { return t.Move(sourceName, name, exchange) })
		if err == nil {
			err = rename()
		}
		return errors.Join(err, r.inOneWrite(func() error { return t.Moved(err == nil) }))
	}, absolute, source)
}
