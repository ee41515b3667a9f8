package spool

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
)

// A directory that is not there stands for a disk that takes nothing.
func TestSorterAgreesWithASort(t *testing.T) {
	dir := t.TempDir()
	for seed, sorter := range []Sorter{NewSorter(dir, 0), NewSorter(dir, 1), NewSorter(dir, 700), NewSorter(dir+"/missing", 300)} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var want, got []string
		for range 2000 {
			name := strconv.Itoa(random.IntN(3000)) + "\xff"
			sorter.Add(name)
			want = append(want, name)
		}
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("the spool has a name: %v, %v", left, err)
		}
		for name, err := range sorter.Sorted() {
			if got = append(got, name); err != nil {
				t.Fatal(err)
			}
		}
		if slices.Sort(want); !slices.Equal(got, slices.Compact(want)) {
			t.Errorf("seed %d: got %q", seed, got)
		}
	}
}

func TestSorterReportsWhatItCannotRead(t *testing.T) {
	sorter := NewSorter(t.TempDir(), 1)
	sorter.Add("a")
	sorter.file.Close()
	for _, err := range sorter.Sorted() {
		if err != nil {
			return
		}
	}
	t.Error("a name was dropped in silence")
}
