package gitrepo

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"clawrun/internal/format/gitchange"
	"clawrun/snapshot/internal/tree"
)

// Pair is one repository, before and after a change.
type Pair struct {
	before, after *repository
	own           string // This is the worktree's directory in the repository, with a trailing slash, or "".
	heads         [2]string
	changed       []string // These refs have changed.
	restacked     bool     // The repository's reftables have changed.
	witnesses     []string // These commits may hold a copy of a file of the work tree.
	staged        map[string]bool
	trees         map[string]map[string]string
}

// NewPair takes the git directory dir of two drafts, of which one is the real tree. Close it afterwards.
func NewPair(before, after *tree.Draft, dir, own string) *Pair {
	p := &Pair{before: &repository{Draft: before, dir: dir}, after: &repository{Draft: after, dir: dir}, own: own, trees: map[string]map[string]string{}}
	p.before.open()
	p.after.open()
	p.heads = [2]string{p.before.ref(own + "HEAD"), p.after.ref(own + "HEAD")}
	for _, change := range slices.Concat(before.Changes, after.Changes) {
		switch name := strings.TrimPrefix(change.Path, dir+"/"); {
		case change.KeepsDir():
		case name == packedRefs:
			p.changed = slices.AppendSeq(p.changed, maps.Keys(p.before.packedRefs()))
		case strings.HasPrefix(name, "refs/") && (change.Before.IsFile() || change.After.IsFile()):
			p.changed = append(p.changed, name)
		case strings.HasPrefix(name, tablesDir+"/"):
			p.restacked = true
		}
	}
	if p.restacked {
		p.changed = append(p.changed, differing(p.before.refs(), p.after.refs())...)
	}
	p.changed = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(p.changed))), func(name string) bool {
		return strings.HasPrefix(name, "refs/remotes/") || p.before.ref(name) == p.after.ref(name)
	})
	const nearest = 8
	p.witnesses = slices.Compact(slices.Clone(p.heads[:]))
	for _, name := range p.changed[:min(len(p.changed), nearest)] {
		p.witnesses = slices.AppendSeq(p.witnesses, maps.Keys(p.after.ancestry([]string{p.after.ref(name)}, "", nearest)))
	}
	return p
}

// Close closes the pack files.
func (p *Pair) Close() {
	p.before.close()
	p.after.close()
}

// named returns the objects that a commit or a tag names under one of the keys.
func (r *repository) named(id string, keys ...string) (ids []string) {
	headers, _, _ := bytes.Cut(r.read(id).body, []byte("\n\n"))
	for line := range strings.SplitSeq(string(headers), "\n") {
		if key, digits, _ := strings.Cut(line, " "); slices.Contains(keys, key) && parseID(digits) != "" {
			ids = append(ids, parseID(digits))
		}
	}
	return ids
}

// ancestry returns the commits nearest to the tips. It stops at the wanted commit, or at the limit.
func (r *repository) ancestry(tips []string, wanted string, most int) map[string]bool {
	seen := map[string]bool{}
	for ; len(tips) > 0 && len(seen) < most && !seen[wanted]; tips = tips[1:] {
		if id := tips[0]; id != "" && !seen[id] {
			if seen[id] = true; id != wanted {
				tips = append(tips, r.named(id, "parent", "object")...)
			}
		}
	}
	return seen
}

// entries returns the entries of a tree, or of a commit's tree, by their names.
func (p *Pair) entries(id string) map[string]string {
	if known, read := p.trees[id]; read || id == "" {
		return known
	}
	found, side := map[string]string{}, p.after
	p.trees[id] = found
	of := side.read(id)
	if of.kind == 0 {
		side = p.before
		of = side.read(id)
	}
	if digits, isCommit := bytes.CutPrefix(of.body, []byte("tree ")); isCommit && of.kind == kindCommit {
		p.trees[id] = p.entries(parseID(string(digits[:min(len(digits), 2*len(id))])))
	}
	for _, entry := range treeEntries(of, len(id)) {
		found[entry.Name] = entry.ID
	}
	return p.trees[id]
}

func (p *Pair) at(id, name string) string {
	for part := range strings.SplitSeq(name, "/") {
		id = p.entries(id)[part]
	}
	return id
}

// Tracks reports whether a path of the work tree was in the commit that was checked out.
func (p *Pair) Tracks(name string) bool { return p.at(p.heads[0], name) != "" }

// Moved reports whether another commit is checked out afterwards.
func (p *Pair) Moved() bool { return p.heads[0] != p.heads[1] }

// Content is the content of a regular file.
type Content interface {
	Size() int64
	Copy(io.Writer) error
}

func (p *Pair) idOf(content Content) string {
	sum := p.after.format().newHash()
	if !p.after.exists() {
		sum = p.before.format().newHash()
	}
	if fmt.Fprintf(sum, "blob %d\x00", content.Size()); content.Copy(sum) != nil {
		return "unreadable"
	}
	return string(sum.Sum(nil))
}

// Commits reports whether a commit at hand has this content at the path.
func (p *Pair) Commits(name string, content Content) bool { return p.commits(name, p.idOf(content)) }

func (p *Pair) commits(name, id string) bool {
	return slices.ContainsFunc(p.witnesses, func(commit string) bool { return p.at(commit, name) == id })
}

// Keeps reports whether git can bring the content back afterwards, from a commit, the stash or the index.
func (p *Pair) Keeps(name string, content Content) bool {
	id := p.idOf(content)
	if p.commits(name, id) {
		return true
	} else if !p.after.has(id) {
		return false
	}
	if p.staged == nil {
		p.staged = map[string]bool{}
		if index := p.after.index(p.own); index != nil {
			for _, object := range index.Objects() {
				p.staged[object] = true
			}
		}
	}
	return p.staged[id]
}

// Has reports whether the content is an object of the repository afterwards, whether or not anything leads to it.
func (p *Pair) Has(content Content) bool { return p.after.has(p.idOf(content)) }

// Drop is commits to which no ref leads any more.
type Drop struct {
	Ref     string
	Deleted bool
	Commits []string // These are at most a hundred IDs in hex, newest first.
	Tip     gitchange.Commit
}

// Drops returns what the refs that have changed leave behind, unless it was rebased or squashed into other commits. It searches only the newest commits.
func (p *Pair) Drops() (drops []Drop) {
	const near, far, listed = 64, 5000, 100
	var reached map[string]bool
	commits := newAncestry(p.before, p.after)
	commits.opened = true
	for _, name := range p.changed {
		old, now := p.before.ref(name), p.after.ref(name)
		if old == "" || name == stash || p.after.ancestry([]string{now}, old, near)[old] {
			continue
		}
		if tip := commits.node(old); tip != nil {
			old = tip.id // An annotated tag is not itself a commit.
		}
		if reached == nil {
			reached = p.after.ancestry(p.after.tips(), "", far)
		}
		drop := Drop{Ref: name, Deleted: now == ""}
		for pending := []string{old}; len(pending) > 0 && len(drop.Commits) < listed; pending = pending[1:] {
			if digits := hex.EncodeToString([]byte(pending[0])); !reached[pending[0]] && !slices.Contains(drop.Commits, digits) {
				drop.Commits, pending = append(drop.Commits, digits), append(pending, p.before.named(pending[0], "parent")...)
			}
		}
		if drop.Commits != nil && (len(drop.Commits) == listed || !p.livesOn(drop, old, now)) {
			drops = append(drops, drop)
		}
	}
	if log := p.after.path("logs/" + stash); p.before.Changed(log) || p.after.Changed(log) || p.restacked && p.before.ref(stash) != "" {
		drop, kept := Drop{Ref: stash}, p.after.logged(stash)
		for _, id := range slices.Compact(slices.Sorted(slices.Values(p.before.logged(stash)))) {
			if !slices.Contains(kept, id) {
				drop.Commits = append(drop.Commits, hex.EncodeToString([]byte(id)))
			}
		}
		if drop.Commits != nil {
			drops = append(drops, drop)
		}
	}
	for i, drop := range drops {
		drops[i].Tip = commits.commit(parseID(drop.Commits[0]))
	}
	return drops
}

// ErasesReflog reports whether there was a log of HEAD, and is none afterwards.
func (p *Pair) ErasesReflog() bool {
	return len(p.after.logged("HEAD")) == 0 && len(p.before.logged("HEAD")) > 0
}

// tips lists the checked-out commit first, since the search from the tips has a limit.
func (r *repository) tips() (tips []string) {
	for _, own := range r.worktrees() {
		tips = append(tips, r.ref(own+"HEAD"))
	}
	for name, id := range r.refs() {
		if name != stash && !strings.HasPrefix(name, "refs/original/") {
			tips = append(tips, id)
		}
	}
	return tips
}
