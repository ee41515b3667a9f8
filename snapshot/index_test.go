package snapshot

import (
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// A start from the index, however stale or damaged that is, gives the history that the journal alone gives.
func TestIndexAgreesWithTheJournal(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	var written []record
	var indexes [][]byte
	for len(indexes) < 4 {
		for range 300 {
			next := record{ID: number(random.Uint64()%idBit | idBit).String(), Kind: KindCommand, Intent: strings.Repeat("long ", 200), Summary: [5]int{random.IntN(3)}}
			if earlier := random.IntN(2 * (len(written) + 1)); earlier < len(written) && written[earlier].State == StateHeld {
				next = written[earlier]
			} else if earlier < len(written) {
				next.Kind, next.Reverts, next.Partial = KindRollback, []string{written[earlier].ID}, random.IntN(5) == 0
			}
			if next.State = StateCommitted; random.IntN(5) == 0 && next.Kind == KindCommand && !slices.ContainsFunc(written, func(own record) bool { return own.ID == next.ID }) {
				next.State = StateHeld
			}
			if written = append(written, next); r.store.write(next) != nil {
				t.Fatal("the record was not written")
			}
		}
		r.close()
		indexes = append(indexes, must(os.ReadFile(r.store.indexPath())))
		r.open()
	}
	damaged := slices.Clone(indexes[3])
	damaged[len(damaged)/2] ^= 1
	var want []Operation
	for i, saved := range append([][]byte{nil, damaged, indexes[3][:1000]}, indexes...) {
		r.close()
		if err := os.WriteFile(r.store.indexPath(), saved, 0o600); err != nil {
			t.Fatal(err)
		}
		r.open()
		got := slices.Collect(r.store.Operations())
		if i == 0 {
			want = got
		}
		if wasUsed := r.store.history.unindexed < len(written); !reflect.DeepEqual(got, want) || wasUsed != (i > 2) || r.store.Gaps() > 0 {
			t.Errorf("index %d, which was used: %t, gives another history", i, wasUsed)
		}
	}
	if !slices.ContainsFunc(want, func(op Operation) bool { return op.RevertedBy != "" }) {
		t.Error("no operation is rolled back")
	}
}
