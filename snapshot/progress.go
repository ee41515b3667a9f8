package snapshot

import (
	"sync"
	"sync/atomic"

	"clawrun/snapshot/internal/blob"
	"clawrun/snapshot/internal/tree"
)

// Progress is how far some work has come. It is safe for concurrent use, and nil is told nothing.
type Progress struct {
	mu    sync.Mutex
	step  string
	total int64
	done  atomic.Int64
}

// Read returns what is being done, or "", and how many bytes of how many, if that is known.
func (p *Progress) Read() (step string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.step, min(p.done.Load(), p.total), p.total
}

func (p *Progress) begin(step string, total int64) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.step, p.total = step, total
		p.done.Store(0)
	}
}

// counting begins a step that is measured by what goes through the handle that it returns.
func (p *Progress) counting(blobs *blob.Store, step string, total int64) *blob.Store {
	if p.begin(step, total); p == nil {
		return blobs
	}
	return blobs.Counting(&p.done)
}

type sides struct{ before, after bool }

var oldSide, newSide, bothSides = sides{before: true}, sides{after: true}, sides{true, true}

// sizeOf returns about how many bytes of content the changes have.
func sizeOf(parts []part, wanted sides) (size int64) {
	add := func(entry *tree.Entry) {
		if entry != nil {
			size += entry.Content.Size
			for _, hole := range entry.Content.Holes() {
				size -= hole.End - hole.Start
			}
		}
	}
	for _, p := range parts {
		for change := range tree.All(p.changes) {
			if wanted.before && change.NeedsWhole() {
				add(change.Before)
			}
			if wanted.after && change.NeedsWhole() {
				add(change.After)
			}
		}
	}
	return size
}
