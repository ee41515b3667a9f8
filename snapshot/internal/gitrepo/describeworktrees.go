package gitrepo

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"clawrun/internal/format/gitchange"
	"clawrun/snapshot/internal/gitindex"
)

// worktreeChanges describes what each worktree has for itself: its HEAD, its index, and any unfinished command.
func (d *description) worktreeChanges(refs gitchange.Changes, stashes bool) (changes gitchange.Changes) {
	names := []string{""}
	for _, name := range d.names {
		if rest, linked := strings.CutPrefix(name, "worktrees/"); linked {
			worktree, _, _ := strings.Cut(rest, "/")
			names = append(names, worktree)
		}
	}
	for _, name := range slices.Compact(names) {
		own := ""
		if name != "" {
			own = "worktrees/" + name + "/"
		}
		if head := d.changed[own+"HEAD"]; name != "" && (head.Before == nil) != (head.After == nil) {
			c := gitchange.Change{Kind: gitchange.Worktree, Action: gitchange.Created, Name: name}
			if head.After == nil {
				c.Action, c.Old = gitchange.Deleted, d.commit(d.before.ref(own+"HEAD"))
			} else {
				c.New = d.commit(d.after.ref(own + "HEAD"))
			}
			changes = append(changes, c)
			continue
		}
		head := d.headChanges(own, refs)
		follows := stashes || d.after.ref(own+"HEAD") != d.before.ref(own+"HEAD") || d.past && len(refs)+len(head) > 0
		for _, c := range slices.Concat(head, d.sequenceChanges(own), d.indexChanges(own, follows)) {
			c.Worktree = name
			changes = append(changes, c)
		}
	}
	return changes
}

func (d *description) headChanges(own string, refs gitchange.Changes) gitchange.Changes {
	if !d.touches(own+"HEAD") && !d.touches(own+tablesList) {
		return nil
	}
	was, is := d.before.readRef(own+"HEAD"), d.after.readRef(own+"HEAD")
	c := gitchange.Change{Kind: gitchange.Head, Action: gitchange.Switched, From: gitchange.OfRef(was.Target).Name, Name: gitchange.OfRef(is.Target).Name}
	switch {
	case was == is, slices.ContainsFunc(refs, func(ref gitchange.Change) bool {
		return ref.Action == gitchange.Renamed && ref.From == c.From && ref.Name == c.Name
	}):
		return nil
	case is.Target == "" && is.ID == "":
		return gitchange.Changes{{Kind: gitchange.Head, Action: gitchange.Deleted}}
	case is.Target == "" && was.ID != "" && !slices.ContainsFunc(d.logged(own, "HEAD"), func(e logEntry) bool { return e.command() == "checkout" }):
		return gitchange.Changes{d.ofMove(own, move{"HEAD", was.ID, is.ID})}
	case is.Target == "":
		c.Action = gitchange.Detached
	}
	if c.Old, c.New = d.commit(d.before.ref(own+"HEAD")), d.commit(d.after.ref(own+"HEAD")); was.ID != "" {
		d.countUnmerged(&c, was.ID)
	}
	if d.past && was.Target != "" {
		c.Old = gitchange.Commit{}
	}
	if d.past && is.Target != "" {
		c.New = gitchange.Commit{}
	}
	return gitchange.Changes{c}
}

func (d *description) sequenceChanges(own string) (changes gitchange.Changes) {
	for _, sequence := range gitchange.Sequences {
		change := d.changed[own+sequence.File]
		was, is := change.Before != nil, change.After != nil
		if d.touches(own+tablesList) && !was && !is {
			was, is = d.before.readRef(own+sequence.File).ID != "", d.after.readRef(own+sequence.File).ID != ""
		}
		if c := (gitchange.Change{Kind: gitchange.Sequence, Action: gitchange.Created, Name: sequence.Name}); is && !was {
			changes = append(changes, c)
		} else if c.Action = gitchange.Deleted; was && !is {
			changes = append(changes, c)
		}
	}
	return changes
}

// indexChanges says which paths are staged and unstaged. With follows, HEAD has moved or the
// stash has changed, and the paths that only go along with that are left out.
func (d *description) indexChanges(own string, follows bool) (changes gitchange.Changes) {
	const largest, largestBesideCommit, mostCompared = 16 << 20, 512 << 10, 2000
	change, changed := d.changed[own+"index"]
	if !changed {
		return nil
	}
	head, limit := d.after.ref(own+"HEAD"), int64(largest)
	if follows {
		limit = largestBesideCommit
	}
	read := func(side *repository) *gitindex.Index {
		if file := side.entry(own + "index"); file == nil {
			return &gitindex.Index{}
		} else if file.Content.Size > limit {
			return nil
		}
		return side.index(own)
	}
	was, is := read(d.before), read(d.after)
	switch {
	case change.After == nil && !d.undoing:
		return gitchange.Changes{{Kind: gitchange.Index, Action: gitchange.Deleted}}
	case (was == nil || is == nil) && follows:
		return nil
	case was == nil || is == nil:
		return gitchange.Changes{{Kind: gitchange.Index, Action: gitchange.Changed}}
	}
	paths, trees := map[gitchange.Action][]string{}, map[string]map[string]Blob{}
	differences := gitindex.Differences(was, is)
	for _, difference := range differences {
		action := gitchange.Changed
		if difference.Unmerged {
			action = gitchange.Unmerged
		} else if !d.past && (len(differences) <= mostCompared || head == "") {
			if committed, known := d.committed(trees, head, difference.Name); known && committed == (Blob{difference.Mode, difference.ID}) {
				action = gitchange.Unstaged
			} else if known {
				action = gitchange.Staged
			}
		}
		if !follows || action == gitchange.Unmerged || action == gitchange.Staged {
			paths[action] = append(paths[action], difference.Name)
		}
	}
	for _, action := range []gitchange.Action{gitchange.Unmerged, gitchange.Staged, gitchange.Unstaged, gitchange.Changed} {
		if paths[action] != nil {
			changes = append(changes, listed(gitchange.Index, action, paths[action]))
		}
	}
	return changes
}

// committed returns what a commit has at a path. trees caches the entries of its directories.
func (d *description) committed(trees map[string]map[string]Blob, commit, name string) (found Blob, known bool) {
	if name = strings.TrimSuffix(name, "/"); commit == "" {
		return found, true
	}
	dir := path.Dir(name)
	if _, read := trees[dir]; !read && !d.spent() {
		trees[dir] = nil
		var tree Blob
		if dir != "." {
			tree, known = d.committed(trees, commit, dir)
		} else if digits, is := bytes.CutPrefix(d.object(commit).body, []byte("tree ")); is {
			tree, known = Blob{treeMode, parseID(string(digits[:min(len(digits), 2*len(commit))]))}, true
		}
		if known && tree.Mode != treeMode {
			trees[dir] = map[string]Blob{}
		} else if known && tree.ID != "" {
			trees[dir] = d.entries(tree.ID)
		}
	}
	return trees[dir][path.Base(name)], trees[dir] != nil
}

// entries returns nil for a tree that cannot be read.
func (d *description) entries(id string) map[string]Blob {
	tree := d.object(id)
	if tree.kind != kindTree {
		return nil
	}
	entries := map[string]Blob{}
	for _, entry := range treeEntries(tree, len(id)) {
		entries[entry.Name] = Blob{entry.Mode, entry.ID}
	}
	return entries
}
