package snapshot

import (
	"io"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/memo"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/gitchange"
	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/tree"
)

// Git tells what the repositories around a change set can bring back. It runs no git. Paths are absolute.
type Git struct {
	store     *Store
	set       ChangeSet
	applied   bool
	drafts    map[string][2]*tree.Draft
	checkouts map[string]*checkout        // This maps each directory to the checkout that it lies in.
	pairs     map[[2]string]*gitrepo.Pair // The key is the git directory and the worktree's own directory in it.
	locator   *gitrepo.Locator
}

type checkout struct {
	*gitrepo.Pair
	top string
}

// Git reads the repositories as they are before and after a set, which has been applied or has not. Close it afterwards.
func (s *Store) Git(set ChangeSet, applied bool) *Git {
	g := &Git{store: s, set: set, applied: applied, drafts: map[string][2]*tree.Draft{}, checkouts: map[string]*checkout{}, pairs: map[[2]string]*gitrepo.Pair{}}
	g.locator = gitrepo.NewLocator(g.existsOnEitherSide)
	return g
}

func (g *Git) existsOnEitherSide(absolute string) bool {
	return safefs.FileType(absolute) != 0 || slices.ContainsFunc(g.set.parts, func(p part) bool {
		name, inside := strings.CutPrefix(absolute, p.root+"/")
		_, changed := tree.Find(p.changes, name)
		return inside && changed
	})
}

// Split returns the innermost git directory above a path, before or after the set, and the rest of
// the path. That directory may have any name. A linked worktree's counts as part of its repository's.
func (g *Git) Split(absolute string) (gitDir, rest string, inside bool) {
	return g.locator.Split(absolute)
}

// Close lets go of the repositories.
func (g *Git) Close() {
	for _, pair := range g.pairs {
		pair.Close()
	}
	for _, sides := range g.drafts {
		sides[0].Root.Close()
	}
}

// around returns the trees that hold a path, before and after, and its name in them.
func (g *Git) around(absolute string) (sides [2]*tree.Draft, name string, found bool) {
	holder := part{root: path.Dir(absolute)}
	if at := slices.IndexFunc(g.set.parts, func(p part) bool { return safefs.Within(absolute, p.root) }); at >= 0 {
		holder = g.set.parts[at]
	}
	name = path.Clean("./" + absolute[len(holder.root):])
	if sides, found = g.drafts[holder.root]; found {
		return sides, name, true
	}
	root, err := safefs.Open(holder.root)
	if err != nil {
		return sides, "", false
	}
	sides[0] = &tree.Draft{Root: root, Owners: g.store.owners.In(root), Blobs: g.store.blobs}
	sides[1] = sides[0].Real()
	for _, change := range holder.changes {
		// Only what was saved can be read, and a work tree's files are not needed, but a page may hold directories.
		if change.Rest != nil || change.Before.IsDir() || change.After.IsDir() || !change.Before.SameData(change.After) && g.isGits(path.Join(holder.root, change.Path)) {
			sides[1].Changes = append(sides[1].Changes, change)
		}
	}
	if g.applied {
		invert(sides[1].Changes)
		sides[0], sides[1] = sides[1], sides[0]
	}
	g.drafts[holder.root] = sides
	return sides, name, true
}

func (g *Git) isGits(absolute string) bool {
	_, _, inside := g.Split(absolute)
	return inside || strings.Contains(absolute, ".git")
}

func (g *Git) pair(gitDir, own string) *gitrepo.Pair {
	key := [2]string{gitDir, own}
	if g.pairs[key] == nil {
		if sides, name, found := g.around(gitDir); found {
			g.pairs[key] = gitrepo.NewPair(sides[0], sides[1], name, own)
		}
	}
	return g.pairs[key]
}

func (g *Git) small(absolute string) string {
	sides, name, found := g.around(absolute)
	if !found {
		return ""
	}
	text, _ := sides[0].ReadFile(name, 4<<10)
	return strings.TrimSpace(string(text))
}

func (g *Git) checkoutOf(dir string) *checkout {
	if known, looked := g.checkouts[dir]; looked || dir == "/" {
		return known
	}
	gitDir, own := dir+"/.git", ""
	if safefs.FileType(gitDir) == 0 {
		memo.Put(g.checkouts, dir, g.checkoutOf(path.Dir(dir)))
		return g.checkouts[dir]
	}
	if target, linked := strings.CutPrefix(g.small(gitDir), "gitdir: "); linked {
		if gitDir = path.Clean(target); !path.IsAbs(target) {
			gitDir = path.Join(dir, target)
		}
		if path.Base(path.Dir(gitDir)) == "worktrees" && g.existsOnEitherSide(gitDir+"/commondir") {
			gitDir, own = path.Dir(path.Dir(gitDir)), "worktrees/"+path.Base(gitDir)+"/"
		}
	}
	g.checkouts[dir] = nil
	if pair := g.pair(gitDir, own); pair != nil {
		g.checkouts[dir] = &checkout{pair, dir}
	}
	return g.checkouts[dir]
}

// Content is the content of a regular file, as a Version has it.
type Content interface {
	Size() int64
	Copy(io.Writer) error
}

// Tracks reports whether a file was in the commit that was checked out.
func (g *Git) Tracks(file string) bool {
	c := g.checkoutOf(path.Dir(file))
	return c != nil && c.Tracks(file[len(c.top)+1:])
}

// Commits reports whether a commit that was or is checked out, or that the set makes, has this content for a file.
func (g *Git) Commits(file string, content Content) bool {
	c := g.checkoutOf(path.Dir(file))
	return c != nil && c.Commits(file[len(c.top)+1:], content)
}

// Keeps is Commits, and also true of what is staged afterwards. With an empty set, git may be
// in the middle of its work, so it is enough that it has the object.
func (g *Git) Keeps(file string, content Content) bool {
	c := g.checkoutOf(path.Dir(file))
	if c != nil && g.set.Empty() {
		return c.Has(content)
	}
	return c != nil && c.Keeps(file[len(c.top)+1:], content)
}

// Moved reports whether another commit is checked out in a directory afterwards.
func (g *Git) Moved(dir string) bool {
	c := g.checkoutOf(dir)
	return c != nil && c.Moved()
}

// Removes reports whether the set takes a directory away.
func (g *Git) Removes(dir string) bool {
	sides, name, found := g.around(dir)
	if !found {
		return false
	}
	after, err := sides[1].At(name)
	return err == nil && after == nil
}

// Drop is commits to which no ref leads any more.
type Drop struct {
	Ref     string
	Deleted bool     // The ref was deleted, and not only moved.
	Commits []string // At most a hundred are listed.
	// Tip is the commit that the ref was at or, for the stash, the first that is dropped. Its subject is not masked.
	Tip gitchange.Commit
}

// Drops returns the drops in the repository that is checked out in a directory.
func (g *Git) Drops(dir string) []Drop {
	if c := g.checkoutOf(dir); c != nil {
		return dropsOf(c.Pair)
	}
	return nil
}

// DropsIn returns the drops in the repository in a git directory.
func (g *Git) DropsIn(gitDir string) []Drop {
	if pair := g.pair(gitDir, ""); pair != nil {
		return dropsOf(pair)
	}
	return nil
}

func dropsOf(pair *gitrepo.Pair) (drops []Drop) {
	for _, drop := range pair.Drops() {
		drops = append(drops, Drop(drop))
	}
	return drops
}

// ErasesReflog reports whether a git directory had a log of HEAD, and has none afterwards.
func (g *Git) ErasesReflog(gitDir string) bool {
	pair := g.pair(gitDir, "")
	return pair != nil && pair.ErasesReflog()
}
