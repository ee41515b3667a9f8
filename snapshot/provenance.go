package snapshot

import (
	"bytes"
	"encoding/hex"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"clawrun/snapshot/internal/gitrepo"
	"clawrun/snapshot/internal/ledger"
)

// Provenance tells what the user has put in a repository from what confined commands have.
//
// Nothing in a git directory can tell, since a command may write all of it. So the store notes
// each commit that an operation brings onto a ref. The user's commits are those that their
// branches lead to, or once led to, without passing through one of these.
type Provenance struct {
	git    *Git
	ledger *ledger.Ledger
	repos  map[string]*lineage
	err    error
}

// The most commits that one search reads. What lies further back does not count as the user's.
const (
	mostOwn      = 2000
	mostConfined = 256
	mostTips     = 1000
)

// Provenance answers for the repositories around the set. Close it before the Git.
func (g *Git) Provenance() *Provenance { return &Provenance{git: g, repos: map[string]*lineage{}} }

// Close makes durable what has been noted, and reports the first failure to read or write that.
func (p *Provenance) Close() error {
	for _, repo := range p.repos {
		repo.before.Close()
		repo.after.Close()
	}
	if p.ledger != nil {
		p.git.store.ledgerMu.Lock()
		defer p.git.store.ledgerMu.Unlock()
		p.fail(p.ledger.Flush())
	}
	return p.err
}

func (p *Provenance) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// open reads the ledger, and reports whether it can be relied on. It needs the lock.
func (p *Provenance) open() bool {
	if p.ledger == nil && p.err == nil {
		var isNew bool
		if p.ledger, isNew, p.err = ledger.Open(p.git.store.dir); isNew && p.err == nil {
			p.git.store.backfill(p.ledger)
			p.err = p.ledger.Create()
		}
	}
	return p.err == nil
}

var objectID = regexp.MustCompile(`\b[0-9a-f]{40}([0-9a-f]{24})?\b`)

// backfill takes in the history from before there was a ledger: the loose objects that it added, and what it put in files of refs.
func (s *Store) backfill(l *ledger.Ledger) {
	idsIn := func(version Version) map[string]bool {
		var text bytes.Buffer
		if version.entry.IsFile() {
			_ = version.Copy(&text) // A file that was only moved has no saved content, and names no new commit.
		}
		ids := map[string]bool{}
		for _, digits := range objectID.FindAllString(text.String(), -1) {
			ids[digits] = true
		}
		return ids
	}
	for op := range s.Notable() {
		if op.Kind == KindRollback || op.State == StateRunning {
			continue
		}
		set, _ := s.Changes(op.ID) // A damaged list of changes counts as empty.
		had, has := map[string]bool{}, map[string]bool{}
		for effect := range set.Effects() {
			if _, name, isObject := strings.Cut(effect.Path, "/objects/"); isObject && effect.Kind == Added {
				has[strings.Replace(name, "/", "", 1)] = true
			} else if name := op.Absolute(effect.Path); namesRefs(name) && path.Base(name) != "config" && !strings.Contains(name, "/logs/") {
				maps.Copy(had, idsIn(effect.Before))
				maps.Copy(has, idsIn(effect.After))
			}
		}
		for digits := range has {
			if id, err := hex.DecodeString(digits); err == nil && !had[digits] {
				l.Add(ledger.Confined(string(id)))
			}
		}
	}
}

// lineage is one repository, before and after the set.
type lineage struct {
	gitDir        string
	before, after *gitrepo.Graph
	tips          []string        // The user's branches have been at these commits, newest first.
	own           map[string]bool // This caches the tips and their ancestors.
	nearest       []string        // These are the commits in own, nearest to a tip first.
}

// lineage returns nil if nothing is known of a git directory. It remembers where the user's branches are.
func (p *Provenance) lineage(gitDir string) *lineage {
	if repo, known := p.repos[gitDir]; known {
		return repo
	}
	sides, name, found := p.git.around(gitDir)
	if !found {
		return nil
	}
	repo := &lineage{gitDir: gitDir, before: gitrepo.OpenGraph(sides[0], name), after: gitrepo.OpenGraph(sides[1], name)}
	p.repos[gitDir] = repo
	p.update(repo, func(*ledger.Repo) {})
	return repo
}

// update brings a repository's state up to date, and then changes it.
func (p *Provenance) update(repo *lineage, change func(*ledger.Repo)) {
	p.git.store.ledgerMu.Lock()
	defer p.git.store.ledgerMu.Unlock()
	if !p.open() {
		return
	}
	state, err := p.ledger.Repo(repo.gitDir)
	if p.fail(errors.Join(err, p.ledger.Refresh())); p.err != nil {
		return
	}
	if len(state.Writers) == 0 {
		branches := repo.before.Branches()
		for _, id := range branches {
			if !p.ledger.Has(ledger.Confined(id)) && !slices.Contains(state.Tips, id) {
				state.Tips = append(state.Tips, id)
			}
		}
		state.Tips = state.Tips[max(0, len(state.Tips)-max(mostTips, len(branches))):]
	}
	repo.tips = slices.Clone(state.Tips)
	slices.Reverse(repo.tips)
	change(&state)
	if alive := slices.DeleteFunc(slices.Clone(state.Writers), func(id string) bool { return !slices.Contains(p.git.store.refWriters.GitDirs(id), repo.gitDir) }); len(alive) < len(state.Writers) {
		// Nobody knows what a lost command did, so every tip that is not known to be the user's counts as confined.
		p.confine(repo, repo.before.Tips())
		state.Writers = alive
	}
	p.fail(p.ledger.Save(repo.gitDir, state))
}

// isOwn reports whether a commit is the user's.
func (p *Provenance) isOwn(repo *lineage, id string) bool {
	return slices.Contains(repo.tips, id) || p.ownCommits(repo)[id]
}

func (p *Provenance) ownCommits(repo *lineage) map[string]bool {
	if repo.own == nil && p.err == nil {
		repo.own = map[string]bool{}
		repo.before.Walk(repo.tips, mostOwn, func(id string) bool {
			if !p.ledger.Has(ledger.Confined(id)) || slices.Contains(repo.tips, id) {
				repo.own[id], repo.nearest = true, append(repo.nearest, id)
			}
			return repo.own[id]
		})
	}
	return repo.own
}

// confine notes the tips, and their ancestors, as far as they are not the user's.
func (p *Provenance) confine(repo *lineage, tips []string) {
	repo.after.Walk(tips, mostConfined, func(id string) bool {
		if p.ledger.Has(ledger.Confined(id)) {
			return false
		}
		// A copy of the user's repository has their commits too.
		for _, other := range p.repos {
			if other.before.Has(id) && p.isOwn(other, id) {
				return false
			}
		}
		p.ledger.Add(ledger.Confined(id))
		return true
	})
}

// namesRefs reports whether a path could hold the refs of a repository, or say how they are stored.
func namesRefs(absolute string) bool {
	switch path.Base(absolute) {
	case ".git", "HEAD", "FETCH_HEAD", "packed-refs", "refs", "reftable", "config":
		return true
	}
	return strings.Contains(absolute, "/refs/") || strings.Contains(absolute, "/reftable/")
}

// gitDirsOf returns the git directories whose refs a path may be a part of. A command can take
// a repository apart for a while, so in a place where one may be in use, less is enough to tell.
func gitDirsOf(absolute string, roots []string, exists func(absolute string) bool) (gitDirs []string) {
	if !namesRefs(absolute) {
		return nil
	}
	for dir := absolute; dir != "/"; dir = path.Dir(dir) {
		_, inside, _ := strings.Cut(dir, "/.git/")
		switch {
		case path.Base(dir) == ".git":
		case strings.HasPrefix(inside+"/", "logs/"), path.Base(path.Dir(dir)) == "worktrees":
			continue
		case inside != "" || slices.Contains(roots, dir):
			if !exists(dir+"/refs") && !exists(dir+"/packed-refs") && !exists(dir+"/reftable") || inside == "" && exists(dir+"/.git") {
				continue
			}
		case !exists(dir+"/objects") || !exists(dir+"/refs"):
			continue
		}
		gitDirs = append(gitDirs, dir)
	}
	return gitDirs
}

// NoteRefs notes the commits that the set brings onto refs. For a set that is yet to be applied, it must come first.
// It reports whether any ref moves.
func (p *Provenance) NoteRefs() (moves bool) {
	gitDirs, looked := map[string]bool{}, map[string]bool{}
	for _, part := range p.git.set.parts {
		for _, change := range part.changes {
			if change.KeepsDir() || !namesRefs("/"+change.Path) {
				continue
			}
			if absolute := path.Join(part.root, change.Path); !looked[path.Dir(absolute)] || path.Base(absolute) == ".git" {
				looked[path.Dir(absolute)] = true
				for _, gitDir := range gitDirsOf(absolute, []string{part.root}, p.git.existsOnEitherSide) {
					gitDirs[gitDir] = true
				}
			}
		}
	}
	if len(gitDirs) == 0 {
		return false
	}
	// The workspace's repository is read first, so that the user's commits are known in a clone of it.
	p.checkout(p.git.set.workspace)
	for gitDir := range gitDirs {
		p.lineage(gitDir)
	}
	for gitDir := range gitDirs {
		if repo := p.repos[gitDir]; repo != nil && p.err == nil {
			moved := repo.after.MovedSince(repo.before)
			p.confine(repo, moved)
			moves = moves || len(moved) > 0
		}
	}
	return moves
}
