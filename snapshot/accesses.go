package snapshot

import (
	"io"
	"path"
	"slices"

	"clawrun/internal/base/safefs"
)

// Accesses is how a command used files, where its layers keep no trace of that. Paths are absolute.
type Accesses struct {
	// Appended has the files that it opened to append to.
	Appended map[string]bool
	// Locks has the files that it locked, and whether it wanted one for itself alone.
	Locks map[string]bool
	// Contended has the files that it locked while another program held a lock which it could not see.
	Contended map[string]bool
}

// Observed tells the stage how the command used files, before Collect. The rebuildable paths match at any depth.
// Unless git tracks one, a clash over it is no conflict.
func (st *Stage) Observed(accesses Accesses, rebuildable []string) {
	for _, l := range st.layers {
		l.Appended, l.Locks, l.Contended = within(l.Path, accesses.Appended), within(l.Path, accesses.Locks), within(l.Path, accesses.Contended)
		l.Rebuildable.Patterns = rebuildable
	}
}

// Watcher returns a function to call just before the command changes a file, and after the overlay has copied up one that it appends to.
// With that, a changed time alone is no conflict, and two writers' additions to a log are both kept. Any goroutine may call the function.
func (st *Stage) Watcher() func(absolute string, appends bool) {
	layers := slices.Clone(st.layers)
	return func(absolute string, appends bool) {
		for _, l := range layers {
			if safefs.Within(absolute, l.Path) {
				l.Changing(path.Clean("./"+absolute[len(l.Path):]), appends)
			}
		}
	}
}

func within(root string, absolutes map[string]bool) map[string]bool {
	relative := map[string]bool{}
	for absolute, value := range absolutes {
		if safefs.Within(absolute, root) {
			relative[path.Clean("./"+absolute[len(root):])] = value
		}
	}
	return relative
}

// consultGit lets the layer ask what git tracks, until the returned function is called. Nothing is read before it asks.
func (l *layer) consultGit(s *Store) (done func()) {
	git := s.Git(ChangeSet{}, false)
	l.Rebuildable.Tracks = git.Tracks
	l.Committed = func(name string, content *io.SectionReader) bool {
		return git.Commits(path.Join(l.Path, name), sectionContent{content})
	}
	return git.Close
}

type sectionContent struct{ *io.SectionReader }

func (c sectionContent) Copy(to io.Writer) error {
	_, err := io.Copy(to, c.SectionReader)
	return err
}
