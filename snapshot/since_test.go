package snapshot

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"
)

// follower reads a store's history in pages, and remembers what it has not got yet.
type follower struct {
	cursor Cursor
	owed   map[string]string
}

func (f *follower) read(t *testing.T, s *Store, most int) {
	t.Helper()
	ops, end, err := s.Since(f.cursor)
	if err != nil {
		t.Fatal(err)
	}
	for op, next := range ops {
		if reason, owed := f.owed[op.ID]; !owed || reason != op.Reason {
			t.Fatalf("got %s as %q, which is not new", op.ID, op.Reason)
		}
		delete(f.owed, op.ID)
		if f.cursor, most = next, most-1; most == 0 {
			return
		}
	}
	if f.cursor = end; len(f.owed) > 0 {
		t.Fatalf("never got %v", f.owed)
	}
}

func TestAFollowerGetsEachStateOnceThroughCollectionsAndRestarts(t *testing.T) {
	for seed := range uint64(4) {
		r, random, f := newRig(t), rand.New(rand.NewPCG(seed, 0)), &follower{owed: map[string]string{}}
		expired := 0
		for step := range 200 {
			switch choice := random.IntN(20); {
			case choice < 14:
				started := newRecord(Operation{ID: fmt.Sprintf("%012x", 1+random.IntN(40)), Kind: KindCommand})
				next := started.in([]State{StateHeld, StateDiscarded}[random.IntN(2)], fmt.Sprint(step))
				if f.owed[next.ID] = next.Reason; r.store.write(next) != nil {
					t.Fatal("cannot write")
				}
			case choice < 17:
				f.read(t, r.store, 1+random.IntN(6))
			case choice < 19:
				r.store.KeepSince(func() []Cursor { return []Cursor{f.cursor} })
				expired += must(r.store.Collect(t.Context(), Retention{}, nil)).Expired
			default:
				r.close()
				r.open()
			}
		}
		if f.read(t, r.store, -1); expired == 0 {
			t.Errorf("seed %d lets nothing expire", seed)
		}
	}
}

func TestWithoutItsPositionsACursorStartsAgain(t *testing.T) {
	r, f := newRig(t), &follower{owed: map[string]string{commandID: "", heldID: ""}}
	for id, state := range map[string]State{commandID: StateDiscarded, heldID: StateHeld, otherID: StateRunning} {
		started := newRecord(Operation{ID: id, Kind: KindCommand})
		if err := r.store.write(started.in(state, "")); err != nil {
			t.Fatal(err)
		}
	}
	f.read(t, r.store, -1)
	must(r.store.Collect(t.Context(), Retention{Age: time.Nanosecond}, nil))
	r.close()
	if err := os.Remove(r.dir + "/store/positions"); err != nil {
		t.Fatal(err)
	}
	r.open()
	for op := range r.store.Operations() {
		f.owed[op.ID] = op.Reason
	}
	f.read(t, r.store, -1)
}
