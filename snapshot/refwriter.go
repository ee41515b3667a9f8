package snapshot

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"clawrun/internal/base/safefs"
)

// provenanceState is what the operations of one store share of provenance.
type provenanceState struct {
	// ledger is held while its files are read or written, since operations in different workspaces can share a repository.
	ledger sync.Mutex

	mu sync.Mutex
	// writers has, for each live command, the git directories whose refs it has begun to change. The function journals that, once.
	writers map[string]map[string]func() error
}

func (s *provenanceState) isWriting(command, gitDir string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writers[command][gitDir] != nil
}

func (s *provenanceState) beginWriting(command, gitDir string, journal func() error) func() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writers == nil {
		s.writers = map[string]map[string]func() error{}
	}
	if s.writers[command] == nil {
		s.writers[command] = map[string]func() error{}
	}
	if s.writers[command][gitDir] == nil {
		s.writers[command][gitDir] = sync.OnceValue(journal)
	}
	return s.writers[command][gitDir]
}

// NoteRefWriter comes before each call of the live command with this ID that changes a path in its roots.
// If that may move a ref, the repository's branches say nothing new of the user until ForgetRefWriter.
func (s *Store) NoteRefWriter(id, absolute string, roots []string) error {
	for _, gitDir := range gitDirsOf(absolute, roots, func(name string) bool { return safefs.FileType(name) != 0 }) {
		journal := s.provenance.beginWriting(id, gitDir, func() error {
			return s.changeState(gitDir, func(state *repoState) { state.Writers = append(state.Writers, id) })
		})
		if err := journal(); err != nil {
			return err
		}
	}
	return nil
}

// ForgetRefWriter follows a live command's end. With noted, NoteRefs has seen all its operations.
func (s *Store) ForgetRefWriter(id string, noted bool) (err error) {
	s.provenance.mu.Lock()
	gitDirs := slices.Collect(maps.Keys(s.provenance.writers[id]))
	s.provenance.mu.Unlock()
	for _, gitDir := range gitDirs {
		if noted {
			err = errors.Join(err, s.changeState(gitDir, func(state *repoState) {
				state.Writers = slices.DeleteFunc(state.Writers, func(other string) bool { return other == id })
			}))
		}
	}
	s.provenance.mu.Lock()
	defer s.provenance.mu.Unlock()
	delete(s.provenance.writers, id)
	return err
}

func (s *Store) changeState(gitDir string, change func(*repoState)) error {
	git := s.Git(ChangeSet{}, true)
	defer git.Close()
	p := git.Provenance()
	if repo := p.lineage(gitDir); repo != nil {
		p.update(repo, change)
	}
	return p.Close()
}
