package gitrepo

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// known returns an ancestry that has read all its commits already.
func known(nodes map[string]*node) *ancestry {
	r := &repository{shallow: map[string]bool{}}
	a := newAncestry(r, r)
	a.nodes = nodes
	return a
}

// Commits that share a second are common, and must be counted like any others.
func TestCountsAgreeWithAFullSearch(t *testing.T) {
	for seed := range uint64(500) {
		random, nodes := rand.New(rand.NewPCG(seed, 0)), map[string]*node{}
		size, perSecond := 2+random.IntN(40), 1+random.IntN(20)
		for i := range size {
			n := &node{id: fmt.Sprint(i), time: int64(i / perSecond)}
			for range min(i, 1+random.IntN(2)) {
				n.parents = append(n.parents, fmt.Sprint(max(0, i-1-random.IntN(5))))
			}
			nodes[n.id] = n
		}
		some := func() []string { return []string{fmt.Sprint(random.IntN(size)), fmt.Sprint(random.IntN(size))} }
		reached := func(pending []string) map[string]bool {
			seen := map[string]bool{}
			for ; len(pending) > 0; pending = pending[1:] {
				if !seen[pending[0]] {
					seen[pending[0]], pending = true, append(pending, nodes[pending[0]].parents...)
				}
			}
			return seen
		}
		tips, others, want := some(), some(), 0
		excluded := reached(others)
		for id := range reached(tips) {
			if !excluded[id] {
				want++
			}
		}
		if got, counted := known(nodes).only(tips, others); !counted || got.Count != want {
			t.Fatalf("seed %d: %d commits (counted: %v), want %d", seed, got.Count, counted, want)
		}
	}
}

func TestASearchThatGivesUpGivesNoCount(t *testing.T) {
	nodes := map[string]*node{"a": {id: "a", time: 2, parents: []string{"gone"}}, "b": {id: "b", time: 1}, "gone": nil}
	if got, counted := known(nodes).only([]string{"a"}, []string{"b"}); counted || got.Count != 0 {
		t.Errorf("with a missing parent: %+v, counted: %v", got, counted)
	}
	spent := known(nodes)
	spent.budget = 0
	if got, counted := spent.only([]string{"b"}, []string{"a"}); counted || got.Count != 0 {
		t.Errorf("with no budget: %+v, counted: %v", got, counted)
	}
}
