package blob

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"clawrun/internal/base/panics"
)

// Verified is the outcome of reading every blob.
type Verified struct {
	Blobs, Damaged int
	store          *Store
	damaged        map[key]bool
}

// Has reports whether the store has a blob, and it was not found damaged.
func (v Verified) Has(id ID) bool { return v.store.Has(id) && !v.damaged[id.key()] }

// Verify reads every blob, and checks it against its ID. It counts the bytes as they are stored.
func (s *Store) Verify(ctx context.Context) (Verified, error) {
	verified := Verified{store: s, damaged: map[key]bool{}}
	for _, packs := range s.packsInGroups() {
		var all []listing
		s.mu.RLock()
		err := s.eachListed(func(saved listing) {
			if packs[s.byNumber[saved.packNumber].number] {
				all = append(all, saved)
			}
		})
		if s.mu.RUnlock(); err == nil {
			err = verified.add(ctx, all)
		}
		if err != nil {
			return verified, err
		}
	}
	return verified, nil
}

// packsInGroups returns the packs' numbers, in sets whose records can be listed in memory.
func (s *Store) packsInGroups() (groups []map[int64]bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	records := 0
	for _, p := range s.packs {
		if records += p.records; groups == nil || records > s.mostInMemory {
			groups, records = append(groups, map[int64]bool{}), p.records
		}
		groups[len(groups)-1][p.number] = true
	}
	return groups
}

func (v *Verified) add(ctx context.Context, all []listing) error {
	slices.SortFunc(all, func(a, b listing) int {
		return cmp.Or(cmp.Compare(a.packNumber, b.packNumber), cmp.Compare(a.offset, b.offset))
	})
	var mu sync.Mutex
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(all, 64) {
		workers.Go(func() (err error) {
			defer panics.Recover(&err)
			for i := 0; i < len(batch) && ctx.Err() == nil; i++ {
				if saved, intact := v.store.check(batch[i].key); !intact && saved != (location{}) {
					mu.Lock()
					v.damaged[batch[i].key] = true
					mu.Unlock()
				}
				v.store.count(int(batch[i].recordSize()) + indexEntrySize)
			}
			return context.Cause(ctx)
		})
	}
	err := workers.Wait()
	v.Blobs, v.Damaged = v.Blobs+len(all), len(v.damaged)
	return err
}
