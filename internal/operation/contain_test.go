package operation

import (
	"os"
	"strings"
	"testing"

	"clawrun/internal/wire"
	"clawrun/snapshot"
)

func TestAPanicWhileJudgingHoldsTheChanges(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	state, workspace, id := t.TempDir(), t.TempDir(), wire.NewID()
	store, err := snapshot.Open(state, state)
	check(err)
	defer func() { check(store.Close()) }()
	stage, err := store.Begin(snapshot.Operation{ID: id, Kind: snapshot.KindCommand, Mode: snapshot.ModeStaged, Workspace: workspace}, []snapshot.Root{{Path: workspace}})
	check(err)
	check(os.WriteFile(stage.Layers()[0].Upper+"/new", []byte("work"), 0o600))

	// With no plan, judging dereferences nil.
	c := &execution{service: &Service{Store: store}, request: &wire.Run{ID: id, Workspace: workspace}, stage: stage, ended: make(chan struct{})}
	_, err = c.settle(nil, new(0), true, true)
	if failure := wire.AsFailure(err); failure.Kind != wire.Held || !strings.Contains(failure.Message, "clawrun report") {
		t.Fatalf("it ended with %v", err)
	}
	if _, err := os.Stat(workspace + "/new"); err == nil || !c.settling.TryLock() || stage.Pending() {
		t.Fatal("the change was applied, or a lock is still held")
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
