package snapshot

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/snapshot/internal/blob"
)

// A write through a mapping may move no time, so only reading the file again can find it.
func TestWorkingAheadSavesJustWhatTheCommandLeaves(t *testing.T) {
	r := newRig(t)
	before := r.tree()
	stage := must(r.store.Begin(Operation{ID: commandID, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}))
	stage.WorkAhead()
	upper := stage.Layers()[0].Upper
	r.shell(upper, "echo secret >temporary; echo first >mapped; seq 400000 >large; mkdir many; for i in $(seq 1100); do echo $i >many/$i; done")
	file := must(os.OpenFile(upper+"/mapped", os.O_RDWR, 0))
	mapping := must(unix.Mmap(int(file.Fd()), 0, len("first"), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	copy(mapping, "early")
	time.Sleep(1200 * time.Millisecond)
	copy(mapping, "later")
	_, _ = unix.Munmap(mapping), file.Close()
	r.shell(upper, "rm temporary; touch -r many/7 times; echo x >many/7; touch -r times many/7; rm times")
	if err := commitOrHold(stage, stage.Collect(nil, new(0))); err != nil {
		t.Fatal(err)
	}
	if r.store.blobs.Has(blob.Sum([]byte("secret\n"))) {
		t.Error("the store has a file that the command removed again")
	}
	after := r.tree()
	if err := r.rollBack(otherID, UndoOptions{}, commandID); err != nil {
		t.Fatal(err)
	}
	r.wantTree(before, "after the rollback")
	if err := r.rollBack(heldID, UndoOptions{}, otherID); err != nil {
		t.Fatal(err)
	}
	r.wantTree(after, "after the redo")
	if got := r.read("mapped") + r.read("many/7"); got != "later\nx\n" {
		t.Errorf("the redo gave %q", got)
	}
}
