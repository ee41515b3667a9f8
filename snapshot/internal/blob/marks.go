package blob

import "sync"

// Marks is a set of blobs to keep. It is safe for concurrent use.
type Marks struct {
	mu sync.Mutex
	// set has the batch of each mark in the place of a pack's number.
	set       *table
	batch     uint32
	withdrawn map[uint32]bool
}

// NewMarks returns an empty set. Close it after use.
func (s *Store) NewMarks() *Marks {
	return &Marks{set: newTable(s.dir, s.mostInMemory), withdrawn: map[uint32]bool{}}
}

// Close releases the set.
func (m *Marks) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.set.close()
}

// BeginBatch starts the marks that Withdraw would take back.
func (m *Marks) BeginBatch() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.batch++
}

// Withdraw takes back the marks that were new since BeginBatch.
func (m *Marks) Withdraw() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.withdrawn[m.batch] = true
	m.batch++
}

func (m *Marks) add(k key) (isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch mark, found, err := m.set.get(k); {
	case err != nil:
		m.set.set(k, location{}) // An earlier batch may need the blob too, so the mark joins none that can be withdrawn.
	case found && !m.withdrawn[mark.packNumber]:
		return false
	default:
		m.set.set(k, location{packNumber: m.batch})
	}
	return true
}

// has is also true if the set cannot be read, since a blob that may be needed must stay.
func (m *Marks) has(k key) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	mark, found, err := m.set.get(k)
	return err != nil || found && !m.withdrawn[mark.packNumber]
}
