package gitchange

import (
	"slices"
	"strings"
)

var refPrefixes = [...]struct {
	prefix string
	kind   Kind
}{{"refs/heads/", Branch}, {"refs/tags/", Tag}, {"refs/remotes/", RemoteBranch}}

// OfRef returns the kind and the short name of a ref.
func OfRef(ref string) Change {
	for _, known := range refPrefixes {
		if name, is := strings.CutPrefix(ref, known.prefix); is {
			return Change{Kind: known.kind, Name: name}
		}
	}
	switch ref {
	case "HEAD":
		return Change{Kind: Head}
	case "refs/stash":
		return Change{Kind: Stash}
	}
	return Change{Kind: Ref, Name: ref}
}

// Sequences maps the files that show an unfinished command to that command's name.
var Sequences = [...]struct{ File, Name string }{
	{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"}, {"MERGE_HEAD", "merge"},
	{"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"}, {"BISECT_START", "bisect"},
}

var bookkeeping = []string{
	"ORIG_HEAD", "FETCH_HEAD", "REBASE_HEAD", "AUTO_MERGE", "COMMIT_EDITMSG", "TAG_EDITMSG", "SQUASH_MSG", "MERGE_MSG", "MERGE_MODE", "MERGE_RR",
	"gc.log", "gc.pid", "shallow", "sequencer", "rr-cache",
}

// OfFile returns the part of a repository that a file in its git directory holds. It finds none
// for a file that people write or read themselves, such as a hook or the config.
func OfFile(name string) (part Change, found bool) {
	if strings.HasSuffix(name, ".lock") {
		return part, false // A lock that was left behind stops git, so the user has to see its path.
	}
	worktree := ""
	if rest, linked := strings.CutPrefix(name, "worktrees/"); linked {
		if worktree, name, _ = strings.Cut(rest, "/"); name == "" || name == "gitdir" || name == "locked" {
			return Change{Kind: Worktree, Name: worktree}, true
		}
	}
	top, rest, _ := strings.Cut(name, "/")
	switch {
	case name == "logs/refs/stash":
		part.Kind = Stash
	case top == "HEAD", top == "refs" && (rest == "stash" || strings.Contains(rest, "/")):
		part = OfRef(name)
	case top == "refs", top == "packed-refs", top == "reftable":
		part.Kind = Refs
	case top == "logs":
		part.Kind = Reflog
	case top == "objects" && rest != "info/alternates":
		part.Kind = Objects
	case top == "index", strings.HasPrefix(top, "sharedindex."):
		part.Kind = Index
	case slices.Contains(bookkeeping, top), strings.HasPrefix(top, "BISECT_"), name == "info/refs":
		part.Kind = Bookkeeping
	}
	for _, sequence := range Sequences {
		if top == sequence.File {
			part = Change{Kind: Sequence, Name: sequence.Name}
		}
	}
	if part.Kind == Head || part.Kind == Index || part.Kind == Sequence {
		part.Worktree = worktree
	}
	return part, part.Kind != ""
}

// OfPath is OfFile for a path whose git directory can be told by its name, which ends in ".git".
func OfPath(name string) (part Change, found bool) {
	at := strings.LastIndex(name, ".git/")
	if at < 0 {
		return part, false
	}
	dir, rest := name[:at+len(".git")], name[at+len(".git/"):]
	part, found = OfFile(rest)
	// A submodule's name may have slashes, so its git directory ends where one of git's names begins.
	for inModule := strings.HasPrefix(rest, "modules/"); inModule && !found && strings.Contains(rest, "/"); {
		top, below, _ := strings.Cut(rest, "/")
		if dir, rest = dir+"/"+top, below; !strings.HasSuffix(dir, ".git/modules") {
			part, found = OfFile(rest)
		}
	}
	part.Repository = dir
	return part, found
}

// Cover reports whether the changes stand for a path, so that a reader does not need to see it. from is the old path of a rename, or "".
func (all Changes) Cover(name, from string) bool {
	return all.cover(name) && (from == "" || all.cover(from))
}

func (all Changes) cover(name string) bool {
	for _, c := range all {
		rest, inside := strings.CutPrefix(name, c.Repository+"/")
		if !inside && (c.Repository != "." || strings.HasPrefix(name, "/")) {
			continue
		}
		if _, isGits := OfFile(rest); isGits || c.Kind == Repository && (c.Action == Deleted && inside || isTemplate(rest)) {
			return true
		}
		if rest == "config" || c.Kind == Worktree && rest == "worktrees/"+c.Name+"/commondir" {
			return true
		}
	}
	return false
}

// isTemplate reports whether git puts a file in every new repository.
func isTemplate(name string) bool {
	return strings.HasPrefix(name, "hooks/") && strings.HasSuffix(name, ".sample") ||
		slices.Contains([]string{"description", "branches", "info/exclude"}, name)
}
