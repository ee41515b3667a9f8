package gitrepo

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"clawrun/internal/format/gitchange"
)

// ancestry reads the commits on both sides of a change. However long the history is, it reads only so much of it.
type ancestry struct {
	before, after *repository
	nodes         map[string]*node
	opened        bool
	budget        int
	deadline      time.Time
	tips          []string
}

// node is a commit. That of a tag is the commit that it names.
type node struct {
	id, subject string
	parents     []string
	time        int64
}

func newAncestry(before, after *repository) *ancestry {
	const mostRead, longest = 4000, time.Second
	return &ancestry{before: before, after: after, nodes: map[string]*node{}, budget: mostRead, deadline: time.Now().Add(longest)}
}

func (a *ancestry) close() {
	a.before.close()
	a.after.close()
}

func (a *ancestry) spent() bool { return a.budget <= 0 || time.Now().After(a.deadline) }

// object opens the packs only if it must, since new commits are loose.
func (a *ancestry) object(id string) object {
	found := a.after.readLoose(id)
	if found.kind == 0 && !a.opened {
		if a.after.open(); a.before != a.after {
			a.before.open()
		}
		a.opened = true
	}
	for _, side := range []*repository{a.after, a.before} {
		if found.kind == 0 {
			found = side.read(id)
		}
	}
	const usualSize = 16 << 10
	a.budget -= 1 + len(found.body)/usualSize
	return found
}

// node returns nil for what cannot be read, or leads to no commit.
func (a *ancestry) node(id string) *node {
	if known, read := a.nodes[id]; read || id == "" {
		return known
	}
	a.nodes[id] = nil
	const longestSubject = 4 << 10
	found := a.object(id)
	headers, message, _ := bytes.Cut(found.body, []byte("\n\n"))
	subject, _, _ := bytes.Cut(bytes.TrimSpace(message), []byte("\n"))
	n := &node{id: id, subject: string(bytes.TrimSpace(subject[:min(len(subject), longestSubject)]))}
	for line := range strings.SplitSeq(string(headers), "\n") {
		switch key, value, _ := strings.Cut(line, " "); {
		case key == "object" && found.kind == kindTag && !a.spent():
			a.nodes[id] = a.node(parseID(value))
			return a.nodes[id]
		case key == "parent" && parseID(value) != "":
			n.parents = append(n.parents, parseID(value))
		case key == "committer":
			seconds, _, _ := strings.Cut(strings.TrimSpace(value[strings.LastIndex(value, ">")+1:]), " ")
			n.time, _ = strconv.ParseInt(seconds, 10, 64) // A commit without a date counts as the oldest.
		}
	}
	if found.kind == kindCommit {
		a.nodes[id] = n
	}
	return a.nodes[id]
}

func (a *ancestry) commit(id string) gitchange.Commit {
	if n := a.node(id); n != nil {
		return gitchange.Commit{ID: hex.EncodeToString([]byte(n.id)), Subject: n.subject}
	}
	return gitchange.Commit{ID: hex.EncodeToString([]byte(id))}
}

// only returns the commits that the tips lead to and the others do not, like `git rev-list tips --not others`.
// counted is false if the search had to give up.
func (a *ancestry) only(tips, others []string) (commits gitchange.Commits, counted bool) {
	w := walk{ancestry: a, excluded: map[*node]bool{}, visited: map[*node]bool{}}
	if tips = slices.DeleteFunc(slices.Clone(tips), func(id string) bool { return id == "" || slices.Contains(others, id) }); len(tips) == 0 {
		return commits, true
	}
	for _, id := range others {
		if a.spent() {
			return commits, false
		}
		w.reach(id, true)
	}
	for _, id := range tips {
		w.reach(id, false)
	}
	for w.goesOn() {
		if a.spent() {
			return commits, false
		}
		w.step()
	}
	const mostListed = 5
	for _, n := range w.found {
		if w.excluded[n] {
			continue
		}
		if commits.Count++; commits.Count <= mostListed {
			commits.Newest = append(commits.Newest, a.commit(n.id))
		}
	}
	if w.incomplete {
		return gitchange.Commits{}, false
	}
	return commits, true
}

// walk goes through commits from the newest on, and spreads the mark of the excluded ones to their parents.
type walk struct {
	*ancestry
	queue      []*node        // The newest commit is last.
	excluded   map[*node]bool // Every commit that was reached has an entry.
	visited    map[*node]bool
	found      []*node // These commits were not excluded when they were visited.
	incomplete bool
}

func (w *walk) reach(id string, excluded bool) {
	for pending := []string{id}; len(pending) > 0; pending = pending[1:] {
		n := w.node(pending[0])
		was, reached := w.excluded[n]
		switch {
		case n == nil:
			w.incomplete = w.incomplete || !excluded
		case !reached:
			at, _ := slices.BinarySearchFunc(w.queue, n.time, func(other *node, time int64) int { return cmp.Compare(other.time, time) })
			w.queue, w.excluded[n] = slices.Insert(w.queue, at, n), excluded
		case excluded && !was:
			if w.excluded[n] = true; w.visited[n] {
				pending = append(pending, w.parents(n)...)
			}
		}
	}
}

func (w *walk) parents(n *node) []string {
	if w.after.shallow == nil {
		w.after.readShallow()
	}
	if w.after.shallow[n.id] {
		return nil
	}
	return n.parents
}

// goesOn reports whether a commit may still be found, or one that was found may still be excluded.
func (w *walk) goesOn() bool {
	if len(w.queue) == 0 {
		return false
	}
	newest := w.queue[len(w.queue)-1]
	return slices.ContainsFunc(w.queue, func(n *node) bool { return !w.excluded[n] }) ||
		slices.ContainsFunc(w.found, func(n *node) bool { return !w.excluded[n] && n.time <= newest.time })
}

func (w *walk) step() {
	n := w.queue[len(w.queue)-1]
	if w.queue, w.visited[n] = w.queue[:len(w.queue)-1], true; !w.excluded[n] {
		w.found = append(w.found, n)
	}
	for _, parent := range w.parents(n) {
		if w.spent() {
			w.incomplete = true
			return
		}
		w.reach(parent, w.excluded[n])
	}
}

// unmerged returns the commits that only these tips led to.
func (a *ancestry) unmerged(tips ...string) (gitchange.Commits, bool) {
	if a.tips == nil {
		a.tips = a.after.tips()
	}
	return a.only(tips, a.tips)
}
