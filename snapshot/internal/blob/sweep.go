package blob

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// rewriting is added to the name of a pack's successor until it is whole.
const rewriting = ".new"

// Mark adds a blob to marks, and returns the space that it takes unless it was marked already.
func (s *Store) Mark(marks *Marks, id ID) (size int64, isNew bool) {
	if !marks.add(id.key()) {
		return 0, false
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if saved, found := s.listed(id.key()); found {
		size = saved.recordSize() + int64(indexEntrySize)
	}
	return size, true
}

// Pin adds every blob that is put or asked for to marks, until it is called with nil.
func (s *Store) Pin(marks *Marks) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pins = marks
}

// Size returns the space that the packs and their indexes take.
func (s *Store) Size() (size int64) {
	files, _ := os.ReadDir(s.dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += min(info.Size(), 512*info.Sys().(*syscall.Stat_t).Blocks)
		}
	}
	return size
}

// Sweep removes the blobs that are not pinned, from each pack in which they make up
// more than the share slack. It calls step before each change, which that can fail.
func (s *Store) Sweep(slack float64, step func(name string) error) error {
	s.mu.RLock()
	packs, kept := slices.Clone(s.packs), map[uint32]int64{}
	err := s.eachListed(func(saved listing) {
		if s.pins.has(saved.key) {
			kept[saved.packNumber] += saved.recordSize()
		}
	})
	if s.mu.RUnlock(); err != nil {
		return err
	}
	// The packs that need the least room come first, and free room for the rest.
	slices.SortStableFunc(packs, func(a, b *pack) int { return cmp.Compare(kept[a.packNumber], kept[b.packNumber]) })
	for _, p := range packs {
		if size := p.sizeOnDisk(); size == 0 || float64(size-kept[p.packNumber]) > slack*float64(size) {
			if err := s.shrink(p, step); err != nil {
				return err
			}
		}
	}
	return nil
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// shrink frees a pack's garbage, also where there is no room for a second copy of the rest.
func (s *Store) shrink(p *pack, step func(string) error) error {
	noRoom := s.rewrite(p, step)
	if !isFull(noRoom) {
		return noRoom
	}
	survivors, err := s.condemn(p)
	if err == nil {
		err = s.dropIndex(p, step)
	}
	// Without its index, a pack is read record by record, and holes are stepped over.
	start := int64(0)
	for _, next := range append(survivors, listing{location: location{offset: uint32(p.sizeOnDisk()) + uint32(recordHeaderSize)}}) {
		if end := int64(next.offset) - int64(recordHeaderSize); end > start && err == nil {
			err = unix.Fallocate(int(p.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, start, end-start)
		}
		start = int64(next.offset) + int64(next.length)
	}
	if err != nil {
		return errors.Join(noRoom, err)
	}
	if err := s.rewrite(p, step); !isFull(err) {
		return err
	}
	return nil
}

// dropIndex must run before a pack changes, since an index is trusted without reading its pack.
func (s *Store) dropIndex(p *pack, step func(string) error) error {
	if err := step("remove index"); err != nil {
		return err
	}
	if err := os.Remove(p.indexPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return safefs.SyncDir(s.dir)
}

// rewrite replaces a pack, in one rename, by one with its pinned blobs alone.
func (s *Store) rewrite(old *pack, step func(string) error) (err error) {
	survivors, err := s.condemn(old)
	if err != nil {
		return err
	}
	var next *pack
	if len(survivors) > 0 {
		if next, err = openPack(old.path+rewriting, old.number, os.O_CREATE|os.O_TRUNC); err != nil {
			return err
		}
		defer func() {
			if next.path != old.path {
				err = errors.Join(err, next.file.Close(), os.Remove(next.path))
			}
		}()
		if err := copyRecords(old, next, survivors, step); err != nil {
			return err
		}
	}
	if err := s.dropIndex(old, step); err != nil {
		return err
	}
	if err := step("replace pack"); err != nil {
		return err
	}
	return s.replace(old, next, survivors)
}

func (s *Store) checkShelved(p *pack) error {
	if s.byNumber[p.packNumber] != p {
		return fmt.Errorf("%s changed while it was being collected", s.dir)
	}
	return nil
}

// condemn seals a pack and forgets its unpinned blobs, which Put then saves afresh.
func (s *Store) condemn(p *pack) (survivors []listing, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkShelved(p); err != nil {
		return nil, err
	}
	if err := p.sync(); err != nil {
		s.forget()
		return nil, err
	}
	p.sealed = true
	if err := s.index.deleteFunc(func(saved listing) bool {
		if saved.packNumber != p.packNumber {
			return false
		} else if !s.pins.has(saved.key) {
			return true
		}
		survivors = append(survivors, saved)
		return false
	}); err != nil {
		s.forget()
		return nil, err
	}
	slices.SortFunc(survivors, func(a, b listing) int { return cmp.Compare(a.offset, b.offset) })
	return survivors, nil
}

// copyRecords leaves each survivor with its new location.
func copyRecords(old, next *pack, survivors []listing, step func(string) error) (err error) {
	if err := step("copy pack"); err != nil {
		return err
	}
	next.packNumber = old.packNumber
	var record []byte
	for i, s := range survivors {
		record = slices.Grow(record[:0], int(s.recordSize()))[:s.recordSize()]
		if _, err := old.file.ReadAt(record, int64(s.offset)-int64(recordHeaderSize)); err != nil {
			return err
		}
		if survivors[i].location, err = next.append(s.key[:], record); err != nil {
			return err
		}
	}
	if err := step("sync pack"); err != nil {
		return err
	}
	return next.syncData()
}

func (s *Store) replace(old, next *pack, survivors []listing) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkShelved(old); err != nil {
		return err
	}
	at := slices.Index(s.packs, old)
	if next == nil {
		if err := os.Remove(old.path); err != nil {
			return err
		}
		s.packs = slices.Delete(s.packs, at, at+1)
		delete(s.byNumber, old.packNumber)
		return old.file.Close()
	}
	if err := os.Rename(next.path, old.path); err != nil {
		return err
	}
	next.path, s.packs[at], s.byNumber[old.packNumber] = old.path, next, next
	for _, moved := range survivors {
		if saved, found := s.listed(moved.key); !found || saved.packNumber == old.packNumber { // Otherwise the blob was found damaged meanwhile, and saved again elsewhere.
			s.index.set(moved.key, moved.location)
		}
	}
	// Until its name is durable, nothing may be added to it, and no index may describe it.
	err := safefs.SyncDir(s.dir)
	if next.sealed = err != nil; next.sealed {
		next.synced, next.settled = next.size, next.size
	} else {
		next.extendIndex()
	}
	return errors.Join(err, old.file.Close())
}

// removeLeftovers clears what an interrupted sweep was writing.
func removeLeftovers(dir string) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if strings.HasSuffix(file.Name(), ".pack"+rewriting) {
			_ = os.Remove(filepath.Join(dir, file.Name())) // The next start tries again.
		}
	}
}
