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

// An execution with no process dereferences nil before it collects, and one with no trial while it judges.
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

	c := &execution{service: &Service{Store: store}, request: &api.Run{ID: id, Workspace: workspace}, stage: stage, process: process, plan: &access.Plan{}, ended: make(chan struct{})}
	_, err = c.settle(nil, new(0), true, true)
	if failure := api.AsFailure(err); failure.Kind != api.Held || !strings.Contains(failure.Message, "clawrun report") {
		t.Fatalf("it ended with %v", err)
	}
	if _, err := os.Stat(workspace + "/new"); err == nil || !c.settling.TryLock() {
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
