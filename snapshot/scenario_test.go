package snapshot

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"testing"
)

// scenario is a change to interrupt, after what it needs has been done.
type scenario struct {
	id      string // of its operation, if it makes one
	prepare func(*rig) error
	change  func(*rig) error
}

func nothing(*rig) error         { return nil }
func commitMoving(r *rig) error  { return r.commit(true) }
func commitCopying(r *rig) error { return r.commit(false) }

var scenarios = map[string]scenario{
	"commit by moving":  {commandID, nothing, commitMoving},
	"commit by copying": {commandID, nothing, commitCopying},
	"rollback":          {rollbackID, commitMoving, func(r *rig) error { return r.rollBack(rollbackID, UndoOptions{}, commandID) }},
	"forced rollback of two": {rollbackID, func(r *rig) error {
		err := commitMoving(r)
		r.write(otherID, "mkdir kept; echo again >kept/edited; cp -a $WS/moved.2 moved.3; mknod moved.2 c 0 0", StateCommitted)
		r.shell(r.workspace(), "echo human >dir-to-file; echo human >file-to-dir/f; touch -d 2004-04-04 dir-to-file file-to-dir/f file-to-dir")
		return err
	}, func(r *rig) error { return r.rollBack(rollbackID, UndoOptions{Force: true}, otherID, commandID) }},
	"approval, home around": homeScenarios["approval, home around"],
	"rollback, home around": homeScenarios["rollback, home around"],
	"paged removal":         {commandID, addBulk, removeBulk},
	"paged rollback": {rollbackID, func(r *rig) error { return errors.Join(addBulk(r), removeBulk(r)) }, func(r *rig) error {
		r.store.pageEverything()
		return r.rollBack(rollbackID, UndoOptions{}, commandID)
	}},
	// One pack goes whole, and another keeps what the held operation and the last need.
	"gc": {"", func(r *rig) error {
		r.write("a0a0a0a0a0a0", "seq 5000 >first", StateCommitted)
		r.close()
		r.shell(r.dir, "for pack in store/blobs/*.pack; do echo torn >>$pack; done")
		r.open()
		r.write(otherID, "seq 6000 >second", StateCommitted)
		r.write(heldID, "seq 7000 >held", StateHeld)
		return commitMoving(r)
	}, func(r *rig) error {
		_, err := r.store.Collect(context.Background(), Retention{Age: math.MaxInt64}, nil)
		return err
	}},
}

func (s scenario) start(t *testing.T) *rig {
	t.Helper()
	r := newRig(t)
	if err := s.prepare(r); err != nil {
		t.Fatal(err)
	}
	return r
}

// trees runs the scenario undisturbed, and counts its steps.
func (s scenario) trees(t *testing.T) (before, after string, steps int) {
	t.Helper()
	r := s.start(t)
	before, size := r.tree(), r.store.Size()
	r.store.beforeStep = func(string) error { steps++; return nil }
	if err := s.change(r); err != nil {
		t.Fatal(err)
	}
	if after = r.tree(); after == before && r.store.Size() >= size || steps < 10 {
		t.Fatalf("the scenario changes too little, in %d steps", steps)
	}
	return before, after, steps
}

// wantWhole restarts the store, and wants the tree that the journal speaks of, a
// sound store, and nothing left over. It reports whether the change happened.
func (s scenario) wantWhole(r *rig, before, after string) (happened bool) {
	r.t.Helper()
	r.open()
	op, _ := r.store.Find(s.id)
	if happened = op.State == StateCommitted; op.State == StateRunning {
		r.t.Fatal("the operation is still running")
	}
	if s.id == "" {
		_, err := r.store.Find(otherID)
		if happened = errors.Is(err, ErrExpired); !happened && err != nil {
			r.t.Fatal(err)
		}
		if must(r.store.Find(heldID)).State != StateHeld || must(r.store.Find(commandID)).State != StateCommitted {
			r.t.Fatal("an operation that was to be kept has changed")
		}
	}
	want := before
	if happened {
		want = after
	}
	r.wantTree(want, "for an operation that is "+string(op.State))
	// That covers all content that a rollback of any operation would need.
	if checked := must(r.store.Check(context.Background(), nil)); checked.Gaps+checked.BadBlobs+len(checked.Damage) > 0 {
		r.t.Fatalf("the store is damaged: %+v", checked)
	}
	r.store.cleaning.Wait()
	r.store.trash.Wait()
	for _, pattern := range []string{"layers/*", "*.new", "blobs/*.new"} {
		if left := must(filepath.Glob(r.dir + "/store/" + pattern)); len(left) > 0 {
			r.t.Fatalf("%s was left behind", left[0])
		}
	}
	return happened
}

// Commands that come at any step of a collection, and reuse content that it is about to remove, lose nothing.
func TestSweepCommandAtEveryStepOfACollection(t *testing.T) {
	s := scenarios["gc"]
	_, _, steps := s.trees(t)
	for comeAt := 1; comeAt <= steps; comeAt++ {
		r, step, done := s.start(t), 0, make(chan struct{})
		before := r.tree()
		command := func() {
			defer close(done)
			r.write(rollbackID, "mknod first c 0 0; mknod second c 0 0", StateCommitted)
		}
		r.store.beforeStep = func(name string) error {
			if step > comeAt { // the command's own steps
				return nil
			}
			if step++; step == comeAt {
				// While the journal is rewritten, a command waits.
				if step++; !slices.Contains([]string{"copy journal", "sync new journal", "replace journal", "journal sync"}, name) {
					command()
				} else {
					go command()
				}
			}
			return nil
		}
		err := s.change(r)
		<-done
		r.close()
		r.open()
		if err = errors.Join(err, r.rollBack("f0f0f0f0f0f0", UndoOptions{}, rollbackID)); err != nil {
			t.Fatalf("step %d: %v", comeAt, err)
		}
		r.wantTree(before, "after the rollback")
	}
}
