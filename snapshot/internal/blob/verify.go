package blob

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"clawrun/internal/base/panics"
)

// Verified is the outcome of reading every blob.
type Verified struct {
	Blobs, Damaged int
	store          *Store
	damaged        *Marks
}

// Has reports whether the store has a blob, and it was not found damaged.
func (v Verified) Has(id ID) bool { return v.store.Has(id) && !v.damaged.has(id.key()) }

// Verify reads every blob, and checks it against its ID. It counts the bytes as they are stored.
func (s *Store) Verify(ctx context.Context) (Verified, error) {
	s.mu.RLock()
	all := make([]listing, 0, len(s.index))
	for k, saved := range s.index {
		all = append(all, listing{k, saved})
	}
	s.mu.RUnlock()
	slices.SortFunc(all, func(a, b listing) int {
		return cmp.Or(cmp.Compare(a.packNumber, b.packNumber), cmp.Compare(a.offset, b.offset))
	})
	damaged := &Marks{}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(all, 64) {
		workers.Go(func() (err error) {
			defer panics.Recover(&err)
			for i := 0; i < len(batch) && ctx.Err() == nil; i++ {
				if saved, intact := s.check(batch[i].key); !intact && saved != (location{}) {
					damaged.add(batch[i].key)
				}
				s.count(int(batch[i].recordSize()) + indexEntrySize)
			}
			return context.Cause(ctx)
		})
	}
	err := workers.Wait()
	return Verified{len(all), len(damaged.set), s, damaged}, err
}
