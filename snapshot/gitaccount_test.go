package snapshot

import (
	"regexp"
	"testing"

	"clawrun/internal/format/gitchange"
)

func TestAnOperationOfAnEarlierReleaseIsDescribedAfterGitPrunedItsCommit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		r := newRepoRig(t, format)
		r.git("git pack-refs --all")
		r.confinedGit("0123456789ab", "echo second >settings; git commit -qam 'Change it'", false)
		r.git("git reset -q --soft HEAD~; git reset -q; git reflog expire --expire=now --all; git gc -q --prune=now")
		op := must(r.store.Find("0123456789ab"))
		stored := op.Git.Changes.Sentence()
		if !regexp.MustCompile(`^commits on branch main: [0-9a-f]{7} "Change it"$`).MatchString(stored) {
			t.Errorf("%s: the record says %q", format, stored)
		}
		op.Git = gitchange.Account{}
		if got := r.store.WithGit(op).Git.Changes.Sentence(); got != stored {
			t.Errorf("%s: without the record's account it is %q, want %q", format, got, stored)
		}
	}
}
