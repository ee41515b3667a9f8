package report

import (
	"clawrun/internal/api"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/gitchange"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// GitAccount returns what happened to repositories as clients see it. The changes to databases count among those that it does not cover.
func GitAccount(account gitchange.Account, databases []dbimage.Summary) api.GitAccount {
	if len(account.Changes) == 0 {
		return api.GitAccount{}
	}
	n, objects := account.Files, dbimage.Count(databases)
	return api.GitAccount{Git: account.Changes.Worded(), Files: api.Summary{
		Added: n[0] + objects[dbimage.Added], Modified: n[1] + objects[dbimage.Modified], Deleted: n[2] + objects[dbimage.Deleted], Renamed: n[3], Metadata: n[4] + objects[dbimage.Moved],
	}}
}

// ReadGitConflicts adds to the first conflicts in a repository where each ref is now.
func ReadGitConflicts(store *snapshot.Store, workspace string, conflicts []api.Conflict) {
	const most = 50
	for i := range conflicts[:min(most, len(conflicts))] {
		if part, isGits := store.GitPart(workspace, conflicts[i].Path); isGits && conflicts[i].Database == "" {
			conflicts[i].Git = conflictInGit(part, conflicts[i].Reason)
		}
	}
}

// Forcing says what a forced rollback would do to repositories, as a clause that follows the offer of it.
func Forcing(store *snapshot.Store, plan snapshot.Undoing) string {
	if len(plan.Forced) == 0 {
		return ""
	}
	if sentence := store.GitAccount(plan.Changes).Changes.Sentence(); sentence != "" {
		return "; that " + sentence
	}
	return ""
}

// Approving warns of the commits that approving a held operation would leave on no branch, as a clause that follows the offer.
func Approving(op snapshot.Operation) string {
	for _, c := range op.Git.Changes {
		if c.Unmerged.Count > 0 {
			return " (which " + c.String() + ")"
		}
	}
	return ""
}

func conflictInGit(part gitchange.Change, reason string) *gitchange.Change {
	part.Text = secret.Mask(part.InTheWay(reason))
	return &part
}
