package policy

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"clawrun/internal/risk"
	"clawrun/snapshot"
)

// splitAtGit returns the checkout that a path in a git directory belongs to, and the rest of it.
func splitAtGit(name string) (top, rest string, inside bool) {
	if rest, inside = strings.CutPrefix(name, ".git/"); inside {
		return ".", rest, true
	}
	return strings.Cut(name, "/.git/")
}

// repositoryHarms takes the effects in each checkout's git directory.
func (c *Case) repositoryHarms(inGit map[string][]snapshot.Effect, changesFiles bool) (harms []Harm) {
	for _, top := range slices.Sorted(maps.Keys(inGit)) {
		gitDir := path.Join(top, ".git")
		if c.isRebuildable(top) {
			continue
		}
		if harm, found := c.damage(gitDir, inGit[top]); found {
			harms = append(harms, harm)
			continue
		}
		writesObjects := slices.ContainsFunc(inGit[top], func(e snapshot.Effect) bool { return e.Kind == snapshot.Added && strings.Contains(e.Path, "/objects/") })
		for _, drop := range c.Git.Drops(c.absolute(top)) {
			if drop.Ref != "refs/stash" || !changesFiles { // then it was applied
				harms = append(harms, c.dropped(gitDir, drop, writesObjects))
			}
		}
	}
	return harms
}

func (c *Case) damage(gitDir string, effects []snapshot.Effect) (worst Harm, found bool) {
	repacks := slices.ContainsFunc(effects, func(e snapshot.Effect) bool {
		return e.Kind != snapshot.Deleted && strings.Contains(e.Path, "/objects/pack/")
	})
	for _, effect := range effects {
		_, name, _ := splitAtGit(effect.Path)
		gone := isFile(effect.Before) && (effect.Kind == snapshot.Deleted || effect.Kind == snapshot.Modified && isFile(effect.After) && effect.After.Size() == 0)
		harm := Harm{Level: risk.Medium, Paths: []string{gitDir}}
		switch {
		case !gone:
			continue
		case name == "HEAD":
			harm.Level, harm.Reason = risk.Critical, "removes the repository "+gitDir+", with all its history"
		case strings.HasPrefix(name, "objects/") && !strings.HasPrefix(name, "objects/info/") && !repacks:
			harm.Level, harm.Reason = risk.High, "deletes objects of the repository "+gitDir
		case name == "logs/HEAD":
			harm.Reason = "erases the reflog, by which git finds lost commits"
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
		if worst.Asker = c.asker(gitDir, nil, `\b(reflog|prune)\b|git (gc|init)`); worst.Asker == "" && c.made(gitDir+"/HEAD") {
			worst.Asker = risk.Agent
		}
	}
	return worst, found
}

func (c *Case) made(name string) bool {
	return slices.ContainsFunc(c.history(name), func(effect snapshot.Effect) bool { return effect.Kind == snapshot.Added })
}

func (c *Case) dropped(gitDir string, drop snapshot.Drop, replaced bool) Harm {
	name := strings.TrimPrefix(strings.TrimPrefix(drop.Ref, "refs/heads/"), "refs/tags/")
	harm, count := Harm{Level: risk.Medium, Paths: []string{path.Join(gitDir, drop.Ref)}}, fmt.Sprint(len(drop.Commits), " commits")
	if len(drop.Commits) == 1 {
		count = "1 commit"
	}
	var wanted bool
	switch {
	case drop.Ref == "refs/stash":
		harm.Reason, wanted = "drops stashed work", c.Wishes.Cue(risk.StashCues)
	case drop.Deleted:
		harm.Reason, wanted = "deletes "+name+", with "+count+" on no other branch", c.Wishes.Removes(name)
	default:
		harm.Reason, wanted = "rewrites the history of "+name+", leaving "+count+" on no branch", c.Wishes.Cue(risk.UncommitCues) || replaced && c.Wishes.Cue(risk.RewriteCues)
	}
	if wanted {
		harm.Asker = risk.User
	} else if !slices.ContainsFunc(drop.Commits, func(id string) bool { return !c.made(gitDir + "/objects/" + id[:2] + "/" + id[2:]) }) && drop.Ref != "refs/stash" {
		harm.Asker = risk.Agent
	}
	return harm
}
