package snapshot

import (
	"os"
	"testing"
)

const (
	gitSetUp = `export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.com
		commit() { git commit-tree -p main -m "$1" "$(printf '100644 blob %s\tsettings\n' "$(echo "$1" | git hash-object -w --stdin)" | git mktree)"; }
		`
	regular = 0o100644
)

func newRepoRig(t *testing.T, format string) *rig {
	t.Helper()
	r := newRig(t)
	r.git("git init -q -b main --object-format=" + format + "; echo first >settings; git add settings; git commit -qm first")
	return r
}

// git runs a script as the user does, outside any operation.
func (r *rig) git(script string) { r.shell(r.workspace(), gitSetUp+script) }

// confinedGit runs a script as a staged command, whose upper gets the files that it changes.
func (r *rig) confinedGit(id, script string, noted bool) {
	r.t.Helper()
	stage := must(r.store.Begin(Operation{ID: id, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}))
	r.shell(r.dir, gitSetUp+"rm -rf copy; cp -a ws copy; cd copy; "+script+`
		find .git -type f | while read -r name; do cmp -s "$name" "$WS/$name" || cp --parents "$name" `+stage.Layers()[0].Upper+"; done")
	if err := stage.Collect(nil, new(0)); err != nil {
		r.t.Fatal(err)
	}
	if noted {
		r.ask(must(stage.Save()), func(p *Provenance) { p.NoteRefs() })
	}
	must(stage.Commit(true))
}

func (r *rig) ask(set ChangeSet, question func(*Provenance)) {
	r.t.Helper()
	git := r.store.Git(set, false)
	defer git.Close()
	p := git.Provenance()
	question(p)
	if err := p.Close(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) wantOwned(want bool, contents ...string) {
	r.t.Helper()
	for _, content := range contents {
		r.ask(ChangeSet{}, func(p *Provenance) {
			if got := p.Owns(r.workspace()+"/settings", regular, []byte(content+"\n")); got != want {
				r.t.Errorf("%q is the user's: %v", content, got)
			}
		})
	}
}

func TestOnlyTheUsersCommitsVouch(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			r := newRepoRig(t, format)
			r.git("git branch topic $(commit topic); git update-ref refs/remotes/origin/x $(commit fetched)")
			r.confinedGit(commandID, "git branch made $(commit made); git branch x origin/x; git branch -f topic $(commit over); git branch same main; commit planted >../planted", true)
			r.confinedGit(otherID, `echo "$(cat ../planted) and more" >.git/refs/heads/planted`, true)
			r.wantOwned(true, "first", "topic")
			r.wantOwned(false, "made", "fetched", "over", "planted", "never")

			r.git("git gc -q --prune=never; git branch -m made renamed; git branch above $(git commit-tree -p planted -m above planted^{tree}); git branch later $(commit later)")
			r.wantOwned(true, "later")
			r.wantOwned(false, "made", "planted")
			r.ask(ChangeSet{}, func(p *Provenance) {
				if p.Owns(r.workspace()+"/other", regular, []byte("first\n")) || p.Owns(r.workspace()+"/settings", regular|0o111, []byte("first\n")) {
					t.Error("content is the user's at another path, or with another mode")
				}
			})
		})
	}
}

func TestARefThatComesIntoSightIsNoted(t *testing.T) {
	r := newRepoRig(t, "sha1")
	r.confinedGit(commandID, `git config core.repositoryFormatVersion 1; git config extensions.refStorage reftable`, true)
	r.confinedGit(otherID, `cp .git/config ../config; sed -i /refStorage/d .git/config; git branch hidden $(commit hidden); cp ../config .git/config`, true)
	r.confinedGit(heldID, `sed -i /refStorage/d .git/config`, true)
	r.wantOwned(false, "hidden")
	r.wantOwned(true, "first")
}

func TestAnObjectUnderAnotherOnesNameVouchesForNothing(t *testing.T) {
	r := newRepoRig(t, "sha1")
	r.git(`file() { git rev-parse "$1^{tree}" | sed 's|..|.git/objects/&/|'; }; cp -f "$(file "$(commit forged)")" "$(file main)"`)
	r.wantOwned(false, "forged")
}

func TestRefsDoNotVouchWhileALiveCommandMovesThem(t *testing.T) {
	r := newRepoRig(t, "sha1")
	if err := r.store.NoteRefWriter(commandID, r.workspace()+"/.git/refs/heads/live.lock", []string{r.workspace()}); err != nil {
		t.Fatal(err)
	}
	r.git("git branch live $(commit live)")
	r.wantOwned(true, "first")
	r.wantOwned(false, "live")

	// The daemon dies before it has noted that command's commits.
	r.close()
	r.open()
	r.wantOwned(false, "live", "live")
	r.git("git branch later $(commit later)")
	r.wantOwned(true, "first", "later")
}

func TestHistoryFromBeforeTheLedgerCounts(t *testing.T) {
	r := newRepoRig(t, "sha1")
	r.confinedGit(commandID, "git branch made $(commit made)", false)
	r.wantOwned(false, "made")
	r.wantOwned(true, "first")
}

func TestATornLedgerLosesNoLaterFact(t *testing.T) {
	r := newRepoRig(t, "sha1")
	note := func(content string) {
		r.ask(ChangeSet{}, func(p *Provenance) { p.NoteFile(r.workspace()+"/settings", regular, []byte(content+"\n")) })
	}
	note("one")
	facts := r.dir + "/store/provenance/facts"
	if err := os.WriteFile(facts, append(must(os.ReadFile(facts)), "torn"...), 0o600); err != nil {
		t.Fatal(err)
	}
	note("two")
	r.wantOwned(true, "one", "two")
}
