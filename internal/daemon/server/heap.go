package server

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// keepHeapSmall has the garbage collector, which by default lets the heap double,
// run sooner once a huge change set is in memory.
func keepHeapSmall() {
	const slack, leastPercent = 32 << 20, 6
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(leastPercent, min(100, 100*slack/(live[0].Value.Uint64()+1)))))
	// Near its memory limit, the runtime also returns freed memory to the system.
	limit := int64(math.MaxInt64)
	if size := int64(live[0].Value.Uint64()); size > 4*slack {
		limit = size + size/10 + slack
	}
	debug.SetMemoryLimit(limit)
	// The clean-up runs after the next garbage collection.
	runtime.AddCleanup(new([64]byte), func(struct{}) { keepHeapSmall() }, struct{}{})
}
