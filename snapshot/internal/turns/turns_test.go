package turns

import (
	"slices"
	"testing"
	"testing/synctest"
)

func TestTurnReachesMembersThroughOthers(t *testing.T) {
	var q Queue[string]
	ended := &Member[string]{Owner: "ended", Roots: []string{"/a"}}
	for _, m := range []*Member[string]{{Owner: "indirect", Roots: []string{"/b/c"}}, {Owner: "direct", Roots: []string{"/a", "/b"}}, {Owner: "far", Roots: []string{"/ab"}}, ended} {
		q.Add(m)
	}
	q.Remove(ended)
	turn := q.Take([]string{"/a/x"}, nil)
	defer turn.End()
	if want := []string{"direct", "indirect"}; !slices.Equal(turn.Near, want) {
		t.Errorf("near are %q, want %q", turn.Near, want)
	}
}

func TestOverlappingTurnsWaitInOrderAndOthersDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue[string]
		served := make(chan string, 3)
		first := q.Take([]string{"/a"}, nil)
		for _, root := range []string{"/a/x", "/a", "/b"} {
			go func() {
				defer q.Take([]string{root}, nil).End()
				served <- root
			}()
			synctest.Wait()
		}
		first.End()
		if got, want := []string{<-served, <-served, <-served}, []string{"/b", "/a/x", "/a"}; !slices.Equal(got, want) {
			t.Errorf("the order is %q, want %q", got, want)
		}
	})
}
