package blob

import (
	"encoding/binary"
	"math"
	"runtime"
	"testing"
)

// BenchmarkIndex fills an index as the daemon's start does, in memory and with runs on disk, and then searches it.
func BenchmarkIndex(b *testing.B) {
	const entries = 1_000_000
	keyOf := func(i int) (k key) {
		binary.BigEndian.PutUint64(k[:], uint64(i)*0x9e3779b97f4a7c15)
		return k
	}
	for name, most := range map[string]int{"in-memory": math.MaxInt, "on-disk": mostInMemory} {
		index := newTable(b.TempDir(), most)
		b.Run(name+"/load", func(b *testing.B) {
			for b.Loop() {
				index.close()
				for i := range entries {
					index.setUnmerged(keyOf(i), location{length: 1})
				}
				index.merge(0)
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
		})
		b.Run(name+"/search", func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if _, found, err := index.get(keyOf(i % entries)); !found {
					b.Fatal("an entry is missing", err)
				}
			}
		})
		index.close()
	}
}
