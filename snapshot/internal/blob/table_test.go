package blob

import (
	"maps"
	"math/rand/v2"
	"testing"
)

// A directory that is not there stands for a disk that takes nothing.
func TestTableAgreesWithAMap(t *testing.T) {
	for seed, dir := range []string{t.TempDir(), t.TempDir(), t.TempDir() + "/missing"} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		got, want := newTable(dir, []int{3, 700, 50}[seed]), map[key]location{}
		anyKey := func() key { return key{0: byte(random.IntN(100)), 15: byte(random.IntN(60))} }
		for step := range uint32(12_000) {
			k, saved := anyKey(), location{step % 7, step, 1}
			switch want[k] = saved; {
			case step < 2000:
				got.setUnmerged(k, saved)
			case step%3000 == 0:
				got.set(k, saved)
				must(t, got.deleteFunc(func(entry listing) bool { return entry.packNumber == 3 }))
				maps.DeleteFunc(want, func(_ key, saved location) bool { return saved.packNumber == 3 })
			default:
				got.set(k, saved)
			}
			k = anyKey()
			found, isFound, err := got.get(k)
			if wanted, isWanted := want[k]; err != nil || found != wanted || isFound != isWanted {
				t.Fatalf("seed %d, step %d: got %v, want %v (%v)", seed, step, found, wanted, err)
			}
		}
		all, visits := map[key]location{}, 0
		must(t, got.each(func(entry listing) { all[entry.key], visits = entry.location, visits+1 }))
		if !maps.Equal(all, want) || visits != len(want) || len(got.runs) > 12 {
			t.Errorf("seed %d: %d visits to %d of %d entries, in %d runs", seed, visits, len(all), len(want), len(got.runs))
		}
		got.close()
	}
}

func TestMarksThatCannotBeReadKeepEveryBlob(t *testing.T) {
	using(t, t.TempDir(), func(store *Store) {
		store.SetMostInMemory(2)
		marks := store.NewMarks()
		marks.add(key{1})
		marks.BeginBatch()
		marks.add(key{1})
		marks.add(key{2})
		if marks.Withdraw(); !marks.has(key{1}) || marks.has(key{2}) || marks.has(key{3}) {
			t.Fatal("only the new mark was to be withdrawn")
		}
		marks.set.runs[0].close()
		if !marks.has(key{3}) {
			t.Error("a blob would be swept on a guess")
		}
	})
}
