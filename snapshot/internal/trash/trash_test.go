package trash

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachItemIsDeletedOnceUnlessItIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bin Bin
		deleted := make(chan string, 8)
		put := func(root string) { bin.Put(&Item{Root: root, Delete: func() { deleted <- root }}) }
		want := func(roots ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(deleted) > 0 {
				got = append(got, <-deleted)
			}
			if !slices.Equal(got, roots) {
				t.Errorf("%q was deleted, want %q", got, roots)
			}
		}
		put("/replaced")
		put("/taken")
		want("/replaced")
		if bin.Take("/other") != nil || bin.Take("/taken") == nil || bin.Take("") != nil {
			t.Error("an item must go once, and only to its own root")
		}
		put("/expired")
		time.Sleep(lifetime - time.Second)
		want()
		time.Sleep(lifetime)
		want("/expired")
		put("/emptied")
		bin.Empty()
		time.Sleep(2 * lifetime)
		want("/emptied")
	})
}
