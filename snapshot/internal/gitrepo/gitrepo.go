// Package gitrepo keeps a rollback from breaking a git repository, and describes changes
// to one. It reads the repository as it is and as it would be, which git itself could not, and it runs
// nothing that the repository's settings name.
package gitrepo

import (
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/snapshot/internal/tree"
)

// The reasons why a rollback is refused, even with force.
const (
	ReasonDismantled = "would be left as part of a git repository, which git cannot open"
	ReasonDangling   = "would lead to git objects that are no longer there"
	ReasonPacked     = "is now in git's packed-refs, so move or delete that ref with git"
	ReasonCompacted  = "has changed since, and history does not have the tables that the operation found, so move or delete its refs with git"
	ReasonMigrated   = "was made or removed when the repository's refs moved to another format, so move or delete the operation's refs with git"
	ReasonMisfit     = "would be missing, or would not fit the rest of the git repository"
)

// IsLasting reports whether a conflict's reason is one that force cannot override.
func IsLasting(reason string) bool {
	return slices.Contains([]string{ReasonDismantled, ReasonDangling, ReasonPacked, ReasonCompacted, ReasonMigrated, ReasonMisfit}, reason)
}

// Guard amends a draft so that it spares the objects that later work needs, and
// returns those repositories. It returns as conflicts what would still break one.
// With whole, a repository that comes back is known to come as it once was.
func Guard(draft *tree.Draft, whole bool) (spared []string, conflicts []tree.Conflict, err error) {
	for _, dir := range candidates(draft.Changes) {
		g := guard{now: &repository{Draft: draft.Real(), dir: dir}, planned: &repository{Draft: draft, dir: dir}}
		switch existed := g.now.exists(); {
		case !g.planned.exists():
			if len(g.planned.names("")) > 0 && (existed || !whole && g.now.entry("") == nil && path.Base(dir) == ".git") {
				conflicts = append(conflicts, tree.Conflict{Path: dir, Reason: ReasonDismantled})
			}
		case existed || !whole:
			if conflict := g.checkLayout(existed); conflict.Reason != "" {
				conflicts = append(conflicts, conflict)
				continue
			}
			if existed {
				if err := g.removeOrphanLogs(); err != nil {
					return nil, nil, err
				}
			}
			spares, broken, err := g.checkObjects()
			if err != nil {
				return nil, nil, err
			}
			if spares {
				spared = append(spared, dir)
			}
			if broken != "" {
				conflicts = append(conflicts, tree.Conflict{Path: path.Join(dir, broken), Reason: ReasonDangling})
			}
		}
	}
	return spared, conflicts, nil
}

// candidates returns the directories that may be repositories whose refs or objects change.
func candidates(changes []tree.Change) []string {
	dirs := map[string]bool{}
	for _, change := range changes {
		switch path.Base(change.Path) {
		case "objects", "refs", "logs", "worktrees", "HEAD", "index", packedRefs, "shallow", tablesDir, "config":
			dirs[path.Dir(change.Path)] = true
		case ".git":
			dirs[change.Path] = true
		default:
			if isSharedIndex(change.Path) {
				dirs[path.Dir(change.Path)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}

// IsTelling reports whether a path has a name by which this package finds repositories, refs and indexes
// in a change set. It looks for those only among the changes in memory.
func IsTelling(name string) bool {
	switch path.Base(name) {
	case "objects", "refs", "logs", "worktrees", "HEAD", "FETCH_HEAD", "index", packedRefs, "shallow", tablesDir, listName, "config", ".git":
		return true
	}
	name = "/" + name
	return isSharedIndex(name) || strings.Contains(name, "/.git/") || strings.Contains(name, "/refs/") || strings.Contains(name, "/"+tablesDir+"/")
}

// guard relies on git's own rule that if an object exists, so do all the objects that it refers to.
type guard struct{ now, planned *repository }

// checkLayout spares the shared indexes that a later index needs, and looks for what git could not read.
func (g guard) checkLayout(existed bool) tree.Conflict {
	if size := g.now.format().hashSize; existed && size != g.planned.format().hashSize && g.planned.hasObjectFiles(size) {
		return tree.Conflict{Path: g.now.path("config"), Reason: ReasonMisfit}
	}
	misfits := g.planned.misfits()
	if existed && len(misfits) > 0 {
		known := g.now.misfits()
		misfits = slices.DeleteFunc(misfits, func(name string) bool { return slices.Contains(known, name) })
	}
	for _, name := range misfits {
		if !isSharedIndex(name) || g.now.entry(name) == nil || !g.planned.entry(path.Dir(name)).IsDir() {
			return tree.Conflict{Path: g.now.path(name), Reason: ReasonMisfit}
		}
		g.planned.Spare(g.now.path(name))
	}
	return tree.Conflict{}
}

func (g guard) checkObjects() (spares bool, broken string, err error) {
	g.now.open()
	defer g.now.close()
	g.planned.open()
	defer g.planned.close()
	roots := g.planned.roots()
	if spares = g.needsRemoved(roots); spares {
		g.planned.close()
		g.planned.Spare(g.planned.path("objects"))
		g.planned.open()
	}
	if err := g.addSparseTrees(); err != nil {
		return false, "", err
	}
	return spares, g.dangling(roots), nil
}

// dangling returns a file that would name what is not there, or "".
func (g guard) dangling(roots map[string]string) string {
	if index := g.brokenPackIndex(); index != "" {
		return index
	}
	borrows := g.planned.entry("objects/info/alternates") != nil ||
		slices.ContainsFunc(g.planned.names("objects/pack"), func(name string) bool { return strings.HasSuffix(name, ".promisor") })
	if borrows {
		return ""
	}
	// The objects that the current refs reach are either complete or were broken before the rollback.
	known := map[string]bool{}
	for id := range g.now.roots() {
		known[id] = g.planned.has(id) == g.now.has(id) || !g.planned.has(id)
	}
	for id := range g.now.shallow {
		if !g.planned.shallow[id] && g.planned.has(id) && !g.isWhole(g.planned.links(id, g.planned.read(id)), known) {
			return "shallow"
		}
	}
	for _, id := range slices.Sorted(maps.Keys(roots)) {
		if !g.isWhole([]link{{id: id}}, known) {
			return roots[id]
		}
	}
	return ""
}

func (g guard) brokenPackIndex() string {
	if g.now.indexOfMissingPack() != "" {
		return ""
	}
	return g.planned.indexOfMissingPack()
}

// isWhole reports whether all linked objects exist. It stops at the packs that are there already.
func (g guard) isWhole(pending []link, known map[string]bool) bool {
	for len(pending) > 0 {
		next := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; known[next.id] {
			continue
		}
		if known[next.id] = true; !g.planned.has(next.id) {
			return false
		}
		if !next.isBlob && !g.now.hasPacked(next.id) {
			pending = append(pending, g.planned.links(next.id, g.planned.read(next.id))...)
		}
	}
	return true
}

// removed returns the objects that would go, and when the first of their files was written.
func (g guard) removed() (gone map[string]bool, since tree.Time) {
	gone, since = map[string]bool{}, tree.Now()
	note := func(id string, file *tree.Entry) {
		if id != "" && !g.planned.has(id) {
			if gone[id] = true; since.After(file.Mtime) {
				since = file.Mtime
			}
		}
	}
	for change := range tree.All(g.planned.Changes) {
		if name, isObject := strings.CutPrefix(change.Path, g.now.path("objects")+"/"); isObject && change.After == nil && change.Before.IsFile() {
			note(looseID(name), change.Before)
		}
	}
	for _, p := range g.now.packs {
		if file := g.now.entry(p.name + ".pack"); file != nil && !slices.ContainsFunc(g.planned.packs, func(other *pack) bool { return other.name == p.name }) {
			for i := range p.count {
				note(p.id(i), file)
			}
		}
	}
	return gone, since
}

// needsRemoved reports whether anything that stays leads to an object that would go.
// Only something that was written after an object can refer to it.
func (g guard) needsRemoved(roots map[string]string) bool {
	if index := g.brokenPackIndex(); index != "" && !g.planned.Changed(g.planned.path(index)) {
		return true
	}
	gone, since := g.removed()
	if len(gone) == 0 {
		return false
	}
	for id := range roots {
		if gone[id] {
			return true
		}
	}
	if g.planned.format().elsewhere {
		return true
	}
	needs := func(id string, of object) bool {
		return slices.ContainsFunc(g.planned.links(id, of), func(to link) bool { return gone[to.id] })
	}
	for _, dir := range g.planned.names("objects") {
		for _, name := range g.planned.names("objects/" + dir) {
			id := looseID(dir + "/" + name)
			if id == "" {
				continue
			}
			// A file that a rollback has brought back has an old modification time.
			if file := g.planned.entry(loosePath(id)); file != nil && (g.planned.Changed(g.planned.path(loosePath(id))) || !since.After(file.Seen.Ctime)) && needs(id, g.planned.readLoose(id)) {
				return true
			}
		}
	}
	// Beyond this many objects, keeping the removed objects is cheaper than reading the pack.
	const mostPacked = 50_000
	for _, p := range g.planned.packs {
		if file := g.planned.entry(p.name + ".pack"); file == nil || since.After(file.Mtime) && !g.planned.Changed(g.planned.path(p.name+".pack")) {
			continue
		}
		for i := range p.count {
			if packed, err := p.read(p.offset(i), 0); err != nil || p.count > mostPacked || needs(p.id(i), packed) {
				return true
			}
		}
	}
	return false
}
