package snapshot

import (
	"path"
	"strings"

	"clawrun/internal/base/rebuildable"
	"clawrun/snapshot/internal/builds"
	"clawrun/snapshot/internal/gitindex"
	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/tree"
)

// rebuildableIn returns a test for the paths in a root that tools make again. Whatever their names, git's own
// files are not among them, and the log of a database is only if that database is.
func (g *Git) rebuildableIn(root string, patterns []string) func(name string) bool {
	set := rebuildable.Set{Patterns: patterns, Tracks: g.committedOrStaged()}
	return func(name string) bool {
		if !set.Has(root, sqliteunit.Main(name)) {
			return false
		}
		_, _, inGitDir := g.Split(path.Join(root, name))
		return !inGitDir
	}
}

// committedOrStaged returns Tracks, which is also true of what has only been added to the index.
func (g *Git) committedOrStaged() func(file string) bool {
	indexes := map[*checkout]*gitindex.Index{}
	return func(file string) bool {
		c := g.checkoutOf(path.Dir(file))
		if c == nil {
			return false
		} else if g.Tracks(file) {
			return true
		}
		if _, read := indexes[c]; !read {
			indexes[c] = c.Index()
		}
		return indexes[c].Lists(file[len(c.top)+1:])
	}
}

// OnlyByproducts reports whether all that the operation with this full ID changed is nobody's work: untracked paths
// that match the rebuildable patterns, programs that were built again, git's bookkeeping and temporary files.
// It is false if the changes cannot be read.
func (s *Store) OnlyByproducts(id string, rebuildable []string) bool {
	r, found := s.record(id)
	if _, err := s.blobs.Refresh(); err != nil || !found {
		return false
	}
	// A test suite that cleans up leaves only its sequences moved.
	if counts := (Summary{}).withDatabases(r.databaseSummaries()); counts.Added+counts.Modified+counts.Deleted > 0 {
		return false
	}
	git := s.Git(ChangeSet{}, true)
	defer git.Close()
	for _, stored := range r.parts() {
		if stored.Transient {
			continue
		}
		b := byproducts{git: git, root: stored.Root, isRebuildable: git.rebuildableIn(stored.Root, rebuildable)}
		if r.Kind == KindEdit && r.ExitCode != nil {
			return false // An edit tool writes only what it is told to. With no status, the writer may be any program of the agent's.
		}
		if tree.ScanManifest(s.blobs, stored.Manifest, b.take) != nil || b.work || b.emptyDir != "" || b.newProgram && !b.output || b.touched && !b.remade {
			return false
		}
	}
	return true
}

// byproducts sorts the changes in one root, as they are read.
type byproducts struct {
	git           *Git
	root          string
	isRebuildable func(name string) bool

	work bool
	// emptyDir is the last change, if that made a directory. It is work unless something follows in it.
	emptyDir string
	// A new program may have been downloaded, so it counts as built only beside other output.
	newProgram, output bool
	// Installs and builds move the times of files that they leave as they are, so a new time is work only if no tool made anything.
	touched, remade bool
}

// take reports whether no work has been found yet.
func (b *byproducts) take(change tree.Change) bool {
	b.work, b.emptyDir = b.emptyDir != "" && !tree.Below(change.Path, b.emptyDir), ""
	absolute, blobs := path.Join(b.root, change.Path), b.git.store.blobs
	switch gitDir, rest, inGitDir := b.git.Split(absolute); {
	case b.work, change.Incidental:
	case b.isRebuildable(change.Path):
		b.remade, b.output = true, b.output || builds.IsOutput(change.Path)
	case inGitDir:
		b.work = !b.isBookkeeping(change, rest) && !b.isRebuildable(strings.TrimPrefix(path.Dir(gitDir), b.root))
	case change.RenamePair == "" && change.Before.Equivalent(change.After):
		b.touched = true
	case change.Before == nil && change.After.IsDir():
		b.emptyDir = change.Path
	case sqliteunit.Main(change.Path) != change.Path:
		b.work = !strings.HasSuffix(change.Path, "-shm") && (!isEmpty(change.Before) || !isEmpty(change.After))
	case change.NeedsContent() && builds.IsSavedProgram(blobs, change.After) && !b.git.Tracks(absolute):
		b.newProgram = b.newProgram || change.Before == nil
		b.work = change.Before != nil && !builds.IsSavedProgram(blobs, change.Before)
	default:
		b.work = true
	}
	return !b.work
}

func isEmpty(e *tree.Entry) bool { return e == nil || e.IsFile() && e.Content.Size == 0 }

// isBookkeeping reports whether a change at a name in a git directory leaves what git shows as it was.
func (b *byproducts) isBookkeeping(change tree.Change, name string) bool {
	before, after := change.Before, change.After
	switch {
	case before.Equivalent(after), before == nil && strings.HasPrefix(name, "objects/") && !strings.HasPrefix(name, "objects/info/"):
		return true
	case gitindex.Is(b.root, change.Path) && before.IsFile() && after.IsFile():
		old, now := before.Content.Reader(b.git.store.blobs), after.Content.Reader(b.git.store.blobs)
		defer old.Close()
		defer now.Close()
		return gitindex.Same(old, now)
	case strings.Contains("/"+name, "/logs/") && before != nil && (after == nil || after.Content.Size < before.Content.Size):
		return false // An expired reflog may have been the only way to some commits.
	}
	return gitrepo.IsBookkeeping(name, change)
}
