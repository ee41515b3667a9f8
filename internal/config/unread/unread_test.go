package unread

import (
	"slices"
	"sync"
	"testing"
)

func TestEachReasonIsTakenOnceInItsWorkspace(t *testing.T) {
	dir := Dir(t.TempDir())
	for id, workspace := range map[string]string{"a1": "/one", "b2": "/one", "c3": "/other"} {
		if err := dir.Leave(workspace, id, "not now"); err != nil {
			t.Fatal(err)
		}
	}
	dir.Forget("/one", "b2")
	taken := make([][]string, 8)
	var readers sync.WaitGroup
	for i := range taken {
		readers.Go(func() { taken[i] = dir.Take("/one") })
	}
	readers.Wait()
	if got := slices.Concat(taken...); !slices.Equal(got, []string{"the user rejected a1, and said: not now"}) {
		t.Errorf("the readers got %q", got)
	}
	if got := dir.Take("/other"); len(got) != 1 {
		t.Errorf("the other workspace has %q", got)
	}
}
