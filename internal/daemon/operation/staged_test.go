package operation

import (
	"os"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/policy/access"
	"clawrun/sandbox"
	"clawrun/snapshot"
)

// An execution with no process dereferences nil before it collects, and one with no judge while it judges.
func TestAPanicWhileSettlingHoldsTheChanges(t *testing.T) {
	t.Run("collecting", func(t *testing.T) { settleWithAPanic(t, nil) })
	t.Run("judging", func(t *testing.T) { settleWithAPanic(t, &sandbox.Process{}) })
}

func settleWithAPanic(t *testing.T, process *sandbox.Process) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	state, workspace, id := t.TempDir(), t.TempDir(), api.NewID()
	store, err := snapshot.Open(state, state)
	check(err)
	defer func() { check(store.Close()) }()
	stage, err := store.Begin(snapshot.Operation{ID: id, Kind: snapshot.KindCommand, Mode: snapshot.ModeStaged, Workspace: workspace}, []snapshot.Root{{Path: workspace}})
	check(err)
	check(os.WriteFile(stage.Layers()[0].Upper+"/new", []byte("work"), 0o600))

	c := &execution{Confinement: &Confinement{service: &Service{Store: store}, Request: &api.Run{ID: id, Workspace: workspace}, Plan: &access.Plan{}}, process: process, notices: &notices{}}
	c.mode, c.job = &staged{execution: c, stage: stage}, &job{execution: c, ended: make(chan struct{})}
	_, err = c.job.settle(checkpoint{exitCode: new(0), last: true, quiescent: true})
	if failure := api.AsFailure(err); failure.Kind != api.Held || !strings.Contains(failure.Message, "clawrun report") {
		t.Fatalf("it ended with %v", err)
	}
	if _, err := os.Stat(workspace + "/new"); err == nil || !c.job.settling.TryLock() {
		t.Fatal("the change was applied, or a lock is still held")
	}
	if pending, err := stage.Salvage(); pending || err != nil {
		t.Fatalf("the stage has not ended (%v)", err)
	}
	locked, err := store.Lock(workspace)
	check(err)
	defer locked.Unlock()
	_, err = locked.Approve(id)
	check(err)
	if content, _ := os.ReadFile(workspace + "/new"); string(content) != "work" {
		t.Errorf("approving it gives %q", content)
	}
}
