package dbimage_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/test/dbtest"
)

func TestNetIsTheChangeFromFirstToLast(t *testing.T) {
	for seed := range uint64(300) {
		random, blobs := rand.New(rand.NewPCG(seed, 0)), &dbtest.Blobs{}
		states := make([]dbtest.Tables, 2+random.IntN(4))
		for i := range states {
			states[i] = dbtest.Tables{}
			for _, name := range []string{"a", "b", "c"} {
				if random.IntN(3) > 0 {
					states[i][name] = append([]string{"id*"}, slices.Repeat([]string{fmt.Sprint(i)}, 1+random.IntN(3))...)
				}
			}
		}
		net, want := dbimage.Net(blobs.Changes(states...)), blobs.Changes(states[0], states[len(states)-1])[0]
		if len(net) != 1 || len(net[0].Pairs) != len(want.Pairs) || len(net[0].Effects) != len(want.Effects) ||
			slices.ContainsFunc(want.Effects, func(e dbimage.Effect) bool { return !slices.Contains(net[0].Effects, e) }) {
			t.Fatalf("seed %d: got %v, want %v", seed, net[0].Effects, want.Effects)
		}
	}
}
