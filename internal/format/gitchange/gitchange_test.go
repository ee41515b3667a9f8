package gitchange

import (
	"strings"
	"testing"
)

func TestPathsAreNamedByWhatTheyHold(t *testing.T) {
	for name, want := range map[string]string{
		".git/refs/heads/a/b":                 "branch a/b",
		"lib/.git/refs/tags/v1":               "tag v1 in lib",
		"/srv/x.git/refs/remotes/origin/main": "remote branch origin/main in /srv/x.git",
		".git/modules/a/b/refs/heads/main":    "branch main in submodule a/b",
		".git/modules/logs/HEAD":              "HEAD in submodule logs",
		".git/worktrees/fix/index":            "git's index in worktree fix",
		".git/logs/refs/stash":                "the stash",
		".git/rebase-merge/done":              "the rebase in progress",
		".git/index.lock":                     "",
		".git/hooks/pre-commit":               "",
		".git/objects/info/alternates":        "",
		"src/refs/heads/main":                 "",
	} {
		if part, found := OfPath(name); found != (want != "") || found && part.Part() != want {
			t.Errorf("%s is %q (found: %v), want %q", name, part.Part(), found, want)
		}
	}
}

func TestChangesCoverOnlyGitsOwnFiles(t *testing.T) {
	commit := Changes{{Repository: ".git", Kind: Branch, Action: Committed}}
	for name, want := range map[string]bool{
		".git/objects/ab/cd": true, ".git/COMMIT_EDITMSG": true,
		".git/info/exclude": false, ".git/hooks/x": false, ".git/notes.txt": false, "index": false, "sub/.git/index": false,
	} {
		if commit.Cover(name, "") != want {
			t.Errorf("a commit covers %s: %v", name, !want)
		}
	}
	if commit.Cover(".git/objects/plan", "plan") {
		t.Error("a commit covers a file that was moved into the repository")
	}
}

func TestNamesAndSubjectsStayText(t *testing.T) {
	const hostile = "x\x1b[2J\n\u202ediff --git"
	commit := Commit{ID: "1a2b3c4d", Subject: hostile}
	for _, kind := range []Kind{Repository, Branch, Tag, Ref, Head, Stash, Index, Config, Worktree, Sequence} {
		for _, action := range []Action{Created, Deleted, Renamed, Committed, Amended, Merged, Reset, Switched, Detached, Staged, Changed} {
			for count := range 3 {
				c := Change{
					Repository: hostile, Kind: kind, Action: action, Name: hostile, From: hostile, Worktree: hostile,
					Old: commit, New: commit, Dropped: Commits{1, []Commit{commit}}, Count: count, Names: []string{hostile},
				}
				if text := strings.Join(append(Changes{c}.Lines(), c.Brief(), c.InTheWay("was modified")), " "); strings.ContainsAny(text, "\x1b\n\u202e") {
					t.Fatalf("%s %s: %q", kind, action, text)
				}
			}
		}
	}
}
