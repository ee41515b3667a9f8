package snapshot

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/ledger"
)

// worktree is a directory that a repository checks files out into.
type worktree struct {
	*lineage
	top  string
	own  string // This git directory has the worktree's index.
	head string // This is the name of the worktree's HEAD among the refs.
}

// checkout returns the worktree that a directory is in, on either side of the set. Its lineage is nil if there is none.
func (p *Provenance) checkout(dir string) worktree {
	for ; path.IsAbs(dir) && dir != "/"; dir = path.Dir(dir) {
		found := worktree{top: dir, own: dir + "/.git", head: "HEAD"}
		sides, name, readable := p.git.around(found.own)
		for side := 1; readable && side >= 0; side-- {
			entry, _ := sides[side].At(name)
			if entry == nil {
				continue
			}
			common := found.own
			if text, err := sides[side].ReadFile(name, 4<<10); err == nil {
				found.own = Operation{Workspace: dir}.Absolute(path.Clean(strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir: "))))
				if common = found.own; path.Base(path.Dir(common)) == "worktrees" {
					common, found.head = path.Dir(path.Dir(common)), "worktrees/"+path.Base(common)+"/HEAD"
				}
			}
			found.lineage = p.lineage(common)
			return found
		}
	}
	return worktree{}
}

// gitMode returns the mode that git records for a regular file.
func gitMode(mode uint32) uint32 {
	if mode&unix.S_IXUSR != 0 {
		return 0o100755
	}
	return 0o100644
}

// NoteFile notes that a guarded file has had this content, which is therefore the user's.
func (p *Provenance) NoteFile(file string, mode uint32, data []byte) {
	p.git.store.ledgerMu.Lock()
	defer p.git.store.ledgerMu.Unlock()
	if p.open() {
		p.ledger.Add(ledger.File(file, gitMode(mode), data))
	}
}

// Owns reports whether the user already has this content for a regular file: it was noted
// there, or one of their commits has it at that path. A new checkout inherits the workspace's.
func (p *Provenance) Owns(file string, mode uint32, data []byte) bool {
	p.git.store.ledgerMu.Lock()
	usable := p.open()
	p.git.store.ledgerMu.Unlock()
	if !usable || p.ledger.Has(ledger.File(file, gitMode(mode), data)) {
		return usable
	}
	nearest := p.checkout(path.Dir(file))
	if nearest.lineage == nil {
		return false
	}
	name := file[len(nearest.top)+1:]
	return p.committed(nearest.lineage, name, gitMode(mode), data) ||
		p.Adds(nearest.top) && p.committed(p.checkout(p.git.set.workspace).lineage, name, gitMode(mode), data)
}

func (p *Provenance) committed(repo *lineage, name string, mode uint32, data []byte) bool {
	if repo == nil || len(repo.tips) == 0 || p.err != nil {
		return false
	}
	wanted := gitrepo.Blob{Mode: mode, ID: gitrepo.BlobID(repo.tips[0], data)}
	if !repo.before.Has(wanted.ID) {
		return false
	}
	p.ownCommits(repo)
	return slices.ContainsFunc(repo.nearest, func(commit string) bool {
		found, _ := repo.before.At(commit, name)
		return found == wanted && !p.inherits(repo, commit, name, wanted)
	})
}

// inherits reports whether a commit of the user's has a file only because a confined command's commit below it has.
func (p *Provenance) inherits(repo *lineage, commit, name string, file gitrepo.Blob) (inherited bool) {
	repo.before.Walk([]string{commit}, mostOwn, func(id string) bool {
		found, known := repo.before.At(id, name)
		if !repo.own[id] && p.ledger.Has(ledger.Confined(id)) && (found == file || !known) {
			inherited = true
		}
		return found == file && !inherited
	})
	return inherited
}

// OwnsAbsence reports whether a file goes because the set checks out work that is based on a commit of the user's without it.
func (p *Provenance) OwnsAbsence(file string) (owned bool) {
	tree := p.checkout(path.Dir(file))
	if tree.lineage == nil || p.err != nil {
		return false
	}
	name, was, now := file[len(tree.top)+1:], tree.before.Ref(tree.head), tree.after.Ref(tree.head)
	lacks := func(graph *gitrepo.Graph, commit string) bool {
		found, known := graph.At(commit, name)
		return known && found == gitrepo.Blob{}
	}
	if was == "" || now == "" || lacks(tree.before, was) {
		return false
	}
	tree.after.Walk([]string{now}, mostConfined, func(id string) bool {
		if !lacks(tree.after, id) {
			return false
		}
		owned = owned || p.isOwn(tree.lineage, id)
		return !owned
	})
	return owned
}

// Adds reports whether the set makes a path that was not there.
func (p *Provenance) Adds(absolute string) bool {
	sides, name, found := p.git.around(absolute)
	if !found {
		return false
	}
	before, err := sides[0].At(name)
	after, _ := sides[1].At(name)
	return err == nil && before == nil && after != nil
}

// Restages reports whether the set changes the index, HEAD or stash of the worktree around
// a file. Git then takes the file for changed too, whether or not it is.
func (p *Provenance) Restages(file string) bool {
	tree := p.checkout(path.Dir(file))
	if tree.lineage == nil {
		return false
	}
	for _, part := range p.git.set.parts {
		for _, change := range part.changes {
			if path.Base(change.Path) == "index" && path.Join(part.root, change.Path) == tree.own+"/index" && !change.Incidental && !change.Before.SameData(change.After) {
				return true
			}
		}
	}
	return tree.after.Ref(tree.head) != tree.before.Ref(tree.head) || tree.after.Ref("refs/stash") != tree.before.Ref("refs/stash")
}

// ChecksOut reports whether the set has git take a file for checked out anew: it restages the worktree, and HEAD has the file on either side.
func (p *Provenance) ChecksOut(file string) bool {
	if !p.Restages(file) {
		return false
	}
	tree := p.checkout(path.Dir(file))
	before, _ := tree.before.At(tree.before.Ref(tree.head), file[len(tree.top)+1:])
	after, _ := tree.after.At(tree.after.Ref(tree.head), file[len(tree.top)+1:])
	return before != gitrepo.Blob{} || after != gitrepo.Blob{}
}
