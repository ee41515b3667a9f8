package blob

import (
	"fmt"
	"slices"
)

// Epoch marks the start of a batch of work.
type Epoch int

// Refresh checks that the packs on disk are the ones in memory, and reads them
// again if not. Without it, a blob could be taken as saved in a pack that
// someone has since removed.
func (s *Store) Refresh() (Epoch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	numbers, err := packNumbers(s.dir)
	if err != nil {
		return 0, err
	}
	if s.index != nil && slices.EqualFunc(s.packs, numbers, (*pack).isCurrent) {
		return Epoch(s.lost), nil
	}
	s.forget()
	if err = s.load(numbers); err != nil {
		s.forget()
	}
	return Epoch(s.lost), err
}

// Current is Refresh for a caller that cannot afford a look at the disk each time.
func (s *Store) Current() (Epoch, error) {
	s.mu.RLock()
	loaded, epoch := s.index != nil, Epoch(s.lost)
	s.mu.RUnlock()
	if loaded {
		return epoch, nil
	}
	return s.Refresh()
}

// Settle keeps the blobs put since the epoch, although they are not durable yet,
// from being dropped when another batch fails.
func (s *Store) Settle(since Epoch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pack := range s.packs {
		pack.settled = pack.size
	}
	return s.checkEpoch(since)
}

func (s *Store) checkEpoch(since Epoch) error {
	if Epoch(s.lost) != since {
		return fmt.Errorf("%w: %s changed while it was being written", ErrUnavailable, s.dir)
	}
	return nil
}

func (s *Store) forget() {
	for _, pack := range s.packs {
		_ = pack.file.Close() // Unsynced records are given up, and s.lost reports that.
	}
	if s.index != nil {
		s.index.close()
	}
	s.packs, s.byNumber, s.index = nil, nil, nil
	s.lost++
}

func (s *Store) load(numbers []int64) error {
	s.index, s.byNumber = newTable(s.dir, s.mostInMemory), map[uint32]*pack{}
	for _, number := range numbers {
		pack, err := openPack(packPath(s.dir, number), number, 0)
		if err != nil {
			return err
		}
		s.shelve(pack)
		if err := pack.load(func(id ID, saved location) { s.index.setUnmerged(id.key(), saved) }, s.verify); err != nil {
			return err
		}
	}
	s.index.merge(0)
	return nil
}

func (s *Store) shelve(p *pack) {
	s.issued++
	p.packNumber, s.byNumber[s.issued], s.packs = s.issued, p, append(s.packs, p)
}

// find needs the lock, for reading at least.
func (s *Store) find(k key) (location, bool) {
	if s.pins != nil {
		s.pins.add(k)
	}
	return s.listed(k)
}

// listed is find without the pin. A blob whose entry cannot be read counts as missing, so Put saves it again and Get fails.
func (s *Store) listed(k key) (location, bool) {
	if s.index == nil {
		return location{}, false
	}
	saved, found, _ := s.index.get(k)
	return saved, found
}

// eachListed needs the lock, for reading at least.
func (s *Store) eachListed(visit func(listing)) error {
	if s.index == nil {
		return nil
	}
	return s.index.each(visit)
}
