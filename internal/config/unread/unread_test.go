package unread

import (
	"slices"
	"sync"
	"testing"

	"clawrun/internal/config/session"
)

func TestEachReasonIsTakenOnceInItsWorkspace(t *testing.T) {
	dir := Dir(t.TempDir())
	for id, workspace := range map[string]string{"a1": "/one", "b2": "/one", "c3": "/other"} {
		if err := dir.Leave(About{Workspace: workspace, ID: id}, "not now"); err != nil {
			t.Fatal(err)
		}
	}
	dir.Forget(About{Workspace: "/one", ID: "b2"})
	taken := make([][]string, 8)
	var readers sync.WaitGroup
	for i := range taken {
		readers.Go(func() { taken[i] = dir.Take("/one", "", "") })
	}
	readers.Wait()
	if got := slices.Concat(taken...); !slices.Equal(got, []string{"the user rejected a1, and said: not now"}) {
		t.Errorf("the readers got %q", got)
	}
	if got := dir.Take("/other", "", ""); len(got) != 1 {
		t.Errorf("the other workspace has %q", got)
	}
}

func TestAReasonWaitsForItsConversation(t *testing.T) {
	dir, sessions := Dir(t.TempDir()), session.Dir(t.TempDir())
	if err := sessions.Save("mine", session.Session{Run: "3", Earlier: []string{"1"}}); err != nil {
		t.Fatal(err)
	}
	if err := dir.Leave(About{Workspace: "/one", Run: "1", ID: "a1"}, "not now"); err != nil {
		t.Fatal(err)
	}
	for _, run := range []string{"", "2"} {
		if got := dir.Take("/one", run, sessions); got != nil {
			t.Errorf("the run %q got %q", run, got)
		}
	}
	if got := dir.Take("/one", "3", sessions); len(got) != 1 {
		t.Errorf("the conversation's next run got %q", got)
	}
}
