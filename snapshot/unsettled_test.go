package snapshot

import (
	"errors"
	"os"
	"sync/atomic"
	"testing"
)

// A job writes its database all the while that one of its operations is recorded, and then rests.
func TestNoRollbackToADatabaseThatWasBeingWritten(t *testing.T) {
	r := newRig(t)
	database := r.workspace() + "/app.db"
	r.shell(r.workspace(), `printf 'SQLite format 3\0' >app.db; yes | head -c 8M >>app.db; truncate -s 8M app.db`)
	before := r.tree()
	job := must(r.store.Record(Operation{ID: commandID, Kind: KindCommand, Mode: ModeLive, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}, idleWatcher{}))
	if err := job.Write(database); err != nil {
		t.Fatal(err)
	}
	file := must(os.OpenFile(database, os.O_WRONLY|os.O_APPEND, 0))
	var rest atomic.Bool
	rested := make(chan error)
	go func() {
		for !rest.Load() {
			must(file.Write(make([]byte, 512)))
		}
		rested <- file.Close()
	}()
	var ids []string
	for unsettled := false; !unsettled; {
		if op := must(job.Checkpoint(nil, nil)); op.Wrote {
			ids = append([]string{op.ID}, ids...)
			for effect := range must(r.store.Changes(op.ID)).Effects() {
				unsettled = effect.After.entry.More().Unsettled
			}
		}
	}
	rest.Store(true)
	if err := <-rested; err != nil {
		t.Fatal(err)
	}
	last := must(job.Close(new(0))).ID
	clash, _ := errors.AsType[*ConflictError](r.rollBack(rollbackID, UndoOptions{Force: true}, last))
	if clash == nil || !clash.Conflicts[0].Lasting() {
		t.Fatal("the last operation alone:", clash)
	}
	if err := r.rollBack(rollbackID, UndoOptions{}, append([]string{last}, ids...)...); err != nil {
		t.Fatal(err)
	}
	r.wantTree(before, "after the rollback of the whole job")
}
