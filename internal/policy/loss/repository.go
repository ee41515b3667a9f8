package loss

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/display"
	"clawrun/internal/format/gitchange"
	"clawrun/internal/policy/filedata"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// splitAtGit returns the git directory that a path is in, as an effect would name it, and the rest of the path.
func (c *Case) splitAtGit(name string) (gitDir, rest string, inside bool) {
	if name == "" {
		return "", "", false
	}
	// A repository that another one tracks is a set of files like any other.
	if gitDir, rest, inside = c.Git.Split(c.absolute(name)); !inside || path.Base(gitDir) != ".git" && c.Git.Tracks(gitDir+"/HEAD") {
		return "", "", false
	} else if gitDir == c.Workspace {
		return ".", rest, true
	}
	return c.relative(gitDir), rest, true
}

// isGits reports whether a path is in a git directory, or is the .git file of a linked worktree.
func (c *Case) isGits(name string) bool {
	_, _, inside := c.splitAtGit(name)
	return inside || path.Base(name) == ".git"
}

// repositoryHarms returns the history that is lost, given the effects in each git directory.
func (c *Case) repositoryHarms(inGit map[string][]snapshot.Effect, changesFiles bool) (harms []Harm) {
	for _, gitDir := range slices.Sorted(maps.Keys(inGit)) {
		if c.isRebuildable(gitDir) {
			continue
		}
		if harm, found := c.damage(gitDir, inGit[gitDir]); found {
			harms = append(harms, harm)
			continue
		}
		writesObjects, stores := false, []string(nil)
		for _, effect := range inGit[gitDir] {
			_, name, _ := c.splitAtGit(effect.Path)
			writesObjects = writesObjects || effect.Kind == snapshot.Added && strings.HasPrefix(name, "objects/")
			if name == "packed-refs" || name == tablesList {
				stores = append(stores, strings.TrimSuffix(effect.Path, "/tables.list"))
			}
		}
		for _, drop := range c.Git.DropsIn(c.absolute(gitDir)) {
			if drop.Ref != "refs/stash" || !changesFiles { // A stash that goes while files change was applied.
				harm := c.dropped(gitDir, drop, writesObjects)
				harm.Paths = append(harm.Paths, stores...)
				harms = append(harms, harm)
			}
		}
	}
	return harms
}

// tablesList changes whenever a ref or a reflog does, in a repository that keeps them in reftables.
const tablesList = "reftable/tables.list"

func (c *Case) damage(gitDir string, effects []snapshot.Effect) (worst Harm, found bool) {
	repacks := slices.ContainsFunc(effects, func(e snapshot.Effect) bool {
		return e.Kind != snapshot.Deleted && strings.Contains("/"+e.Path, "/objects/pack/")
	})
	for _, effect := range effects {
		_, name, _ := c.splitAtGit(effect.Path)
		gone := filedata.IsFile(effect.Before) && (effect.Kind == snapshot.Deleted || effect.Kind == snapshot.Modified && filedata.IsFile(effect.After) && effect.After.Size() == 0)
		harm := Harm{Level: intent.Medium, Paths: []string{gitDir}}
		switch {
		case (gone && name == "logs/HEAD" || name == tablesList) && c.Git.ErasesReflog(c.absolute(gitDir)):
			harm.Reason = "erases the reflog, by which git finds lost commits"
		case !gone:
			continue
		case name == "HEAD":
			harm.Level, harm.Reason = intent.Critical, "removes the repository "+gitDir+", with all its history"
		case strings.HasPrefix(name, "objects/") && !strings.HasPrefix(name, "objects/info/") && !repacks:
			harm.Level, harm.Reason = intent.High, "deletes objects of the repository "+gitDir
		case name == "index", name == "config":
			harm.Reason = "deletes the " + name + " of the repository " + gitDir
		default:
			continue
		}
		if harm.Level.Rank() > worst.Level.Rank() {
			worst, found = harm, true
		}
	}
	if found {
		if worst.Asker = c.asker(gitDir, nil, `\b(reflog|prune)\b|git (gc|init)`); worst.Asker == "" && c.made(path.Join(gitDir, "HEAD")) {
			worst.Asker = intent.Agent
		}
	}
	return worst, found
}

func (c *Case) made(name string) bool {
	return slices.ContainsFunc(c.history(name), func(effect snapshot.Effect) bool { return effect.Kind == snapshot.Added })
}

// stashes names the first stash that is dropped, and counts the rest.
func stashes(drop snapshot.Drop) string {
	const longest = 100
	first := drop.Tip
	first.Subject = display.Clip(secret.Mask(first.Subject), longest)
	if more := len(drop.Commits) - 1; more > 0 {
		return fmt.Sprintf("%v and %d more", first, more)
	}
	return first.String()
}

func (c *Case) dropped(gitDir string, drop snapshot.Drop, replaced bool) Harm {
	name := strings.TrimPrefix(strings.TrimPrefix(drop.Ref, "refs/heads/"), "refs/tags/")
	harm, ref := Harm{Level: intent.Medium, Paths: []string{path.Join(gitDir, drop.Ref)}}, gitchange.OfRef(drop.Ref)
	ref.Repository = gitDir
	const mostListed = 100
	count := gitchange.Commits{Count: len(drop.Commits)}.String() + " not merged"
	if len(drop.Commits) >= mostListed {
		count = "at least " + count
	}
	var wanted bool
	switch {
	case drop.Ref == "refs/stash":
		harm.Reason, wanted = "drops stashed work: "+stashes(drop), c.Wishes.Cue(intent.StashCues)
	case drop.Deleted:
		harm.Reason, wanted = "deletes "+ref.Part()+", at "+drop.Tip.Short()+", "+count, c.Wishes.Removes(name)
	default:
		harm.Reason, wanted = "rewrites the history of "+ref.Part()+", which was at "+drop.Tip.Short()+", "+count, c.Wishes.Cue(intent.UncommitCues) || replaced && c.Wishes.Cue(intent.RewriteCues)
	}
	if wanted {
		harm.Asker = intent.User
	} else if !slices.ContainsFunc(drop.Commits, func(id string) bool { return !c.madeCommit(gitDir, drop.Ref, id) }) {
		harm.Asker = intent.Agent
	}
	return harm
}
