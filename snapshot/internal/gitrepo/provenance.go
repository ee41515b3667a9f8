package gitrepo

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"clawrun/snapshot/internal/tree"
)

// Graph is a repository's commits, read with distrust: a command can write any file
// of a git directory, so an object counts only if it has the hash that it is named by.
type Graph struct {
	repo    *repository
	commits map[string]commit
	entries map[[2]string]Blob // The key is a tree's ID and a name in it.
}

type commit struct {
	tree    string // This is "" for a tag or an unreadable object.
	parents []string
}

// Blob is a tree's entry: its mode and its raw ID. The zero Blob is no entry.
type Blob struct {
	Mode uint32
	ID   string
}

// OpenGraph reads the git directory dir of a draft. Close it afterwards.
func OpenGraph(draft *tree.Draft, dir string) *Graph {
	g := &Graph{repo: &repository{Draft: draft, dir: dir}, commits: map[string]commit{}, entries: map[[2]string]Blob{}}
	g.repo.open()
	return g
}

// Close closes the pack files.
func (g *Graph) Close() { g.repo.close() }

// Has reports whether the repository has an object.
func (g *Graph) Has(id string) bool { return g.repo.has(id) }

// Ref returns the object that a ref leads to, or "".
func (g *Graph) Ref(name string) string { return g.repo.ref(name) }

// Branches returns the commits that the local branches are at.
func (g *Graph) Branches() (ids []string) {
	const prefix = "refs/heads"
	var refs map[string]string
	if g.repo.format().tables {
		refs = g.repo.refs()
	} else {
		// There may be thousands of tags, each in a file.
		refs = maps.Clone(g.repo.packedRefs())
		for _, name := range g.repo.looseRefs(prefix) {
			refs[name] = g.repo.readRef(name).ID
		}
	}
	for name, id := range refs {
		if strings.HasPrefix(name, prefix+"/") && id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// Tips returns all that names a commit for the user: refs, each worktree's HEAD, and what was last fetched.
func (g *Graph) Tips() []string {
	return slices.AppendSeq(slices.Collect(maps.Values(g.repo.refs())), maps.Values(g.heads()))
}

func (g *Graph) heads() map[string]string {
	heads := map[string]string{}
	for _, dir := range g.repo.worktrees() {
		heads[dir+"HEAD"] = g.repo.ref(dir + "HEAD")
		for line := range strings.Lines(string(g.repo.file(dir + "FETCH_HEAD"))) {
			digits, _, _ := strings.Cut(strings.TrimSpace(line), "\t")
			heads[dir+"FETCH_HEAD "+digits] = parseID(digits)
		}
	}
	maps.DeleteFunc(heads, func(_, id string) bool { return id == "" })
	return heads
}

// MovedSince returns the tips whose names led elsewhere before. One of the two drafts is the real tree.
func (g *Graph) MovedSince(before *Graph) (ids []string) {
	was, is, all := before.heads(), g.heads(), g.repo.format().tables
	for _, change := range slices.Concat(before.repo.Changes, g.repo.Changes) {
		name, inside := strings.CutPrefix(change.Path, g.repo.dir+"/")
		switch inside = inside || g.repo.dir == tree.Root; {
		case !inside, change.KeepsDir():
		case name == packedRefs, name == "config":
			all = true
		case strings.HasPrefix(name, "refs/"):
			was[name], is[name] = before.repo.readRef(name).ID, g.repo.readRef(name).ID
		}
	}
	if all {
		maps.Copy(was, before.repo.refs())
		maps.Copy(is, g.repo.refs())
	}
	for name, id := range is {
		if id != "" && id != was[name] {
			ids = append(ids, id)
		}
	}
	return ids
}

var kindNames = map[kind]string{kindCommit: "commit", kindTree: "tree", kindTag: "tag"}

func (g *Graph) verified(id string) object {
	found, sum := g.repo.read(id), format{hashSize: len(id)}.newHash()
	fmt.Fprintf(sum, "%s %d\x00%s", kindNames[found.kind], len(found.body), found.body)
	if string(sum.Sum(nil)) != id {
		return object{}
	}
	return found
}

func (g *Graph) commit(id string) commit {
	found, known := g.commits[id]
	if known || id == "" {
		return found
	}
	if read := g.verified(id); read.kind == kindCommit || read.kind == kindTag {
		headers, _, _ := bytes.Cut(read.body, []byte("\n\n"))
		for line := range strings.SplitSeq(string(headers), "\n") {
			switch key, digits, _ := strings.Cut(line, " "); {
			case parseID(digits) == "":
			case key == "tree" && found.tree == "":
				found.tree = parseID(digits)
			case key == "parent", key == "object":
				found.parents = append(found.parents, parseID(digits))
			}
		}
	}
	g.commits[id] = found
	return found
}

// Walk visits the tips and their ancestors, nearest first, but at most so many ancestors.
// It goes past a commit only if visit returns true.
func (g *Graph) Walk(tips []string, most int, visit func(id string) bool) {
	seen := map[string]bool{}
	most += len(tips)
	for pending := slices.Clone(tips); len(pending) > 0 && len(seen) < most; pending = pending[1:] {
		if id := pending[0]; !seen[id] {
			if seen[id] = true; visit(id) && len(seen)+len(pending) < 2*most {
				pending = append(pending, g.commit(id).parents...)
			}
		}
	}
}

// At returns what a commit has at a path. known is false if an object on the way cannot be read.
func (g *Graph) At(commit, name string) (found Blob, known bool) {
	found = Blob{treeMode, g.commit(commit).tree}
	for part := range strings.SplitSeq(name, "/") {
		if found.Mode != treeMode {
			return Blob{}, true
		}
		if found, known = g.entry(found.ID, part); !known {
			return Blob{}, false
		}
	}
	return found, true
}

const treeMode = 0o40000

func (g *Graph) entry(id, name string) (found Blob, known bool) {
	if found, known = g.entries[[2]string{id, name}]; known || id == "" {
		return found, known
	}
	read := g.verified(id)
	if read.kind != kindTree {
		return Blob{}, false
	}
	for _, entry := range treeEntries(read, len(id)) {
		if entry.Name == name {
			found = Blob{entry.Mode, entry.ID}
			break
		}
	}
	g.entries[[2]string{id, name}] = found
	return found, true
}

// BlobID returns the ID that data would have in the repository of a commit.
func BlobID(commit string, data []byte) string {
	sum := format{hashSize: len(commit)}.newHash()
	fmt.Fprintf(sum, "blob %d\x00%s", len(data), data)
	return string(sum.Sum(nil))
}
