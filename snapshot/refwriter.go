package snapshot

import (
	"errors"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/ledger"
)

// NoteRefWriter comes before each call of the live command with this ID that changes a path in its roots.
// If that may move a ref, the repository's branches say nothing new of the user until ForgetRefWriter.
func (s *Store) NoteRefWriter(id, absolute string, roots []string) error {
	for _, gitDir := range gitDirsOf(absolute, roots, func(name string) bool { return safefs.FileType(name) != 0 }) {
		err := s.refWriters.Begin(id, gitDir, func() error {
			return s.changeState(gitDir, func(state *ledger.Repo) { state.Writers = append(state.Writers, id) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ForgetRefWriter is called after a live command has ended. With noted, NoteRefs has seen all its operations.
func (s *Store) ForgetRefWriter(id string, noted bool) (err error) {
	for _, gitDir := range s.refWriters.GitDirs(id) {
		if noted {
			err = errors.Join(err, s.changeState(gitDir, func(state *ledger.Repo) {
				state.Writers = slices.DeleteFunc(state.Writers, func(other string) bool { return other == id })
			}))
		}
	}
	s.refWriters.Forget(id)
	return err
}

func (s *Store) changeState(gitDir string, change func(*ledger.Repo)) error {
	git := s.Git(ChangeSet{}, true)
	defer git.Close()
	p := git.Provenance()
	if repo := p.lineage(gitDir); repo != nil {
		p.update(repo, change)
	}
	return p.Close()
}
