package loss

import (
	"iter"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/filedata"
	"clawrun/internal/policy/intent"
	"clawrun/snapshot"
)

// Harms returns what a command's effects would lose.
func (c *Case) Harms(effects iter.Seq[snapshot.Effect]) []Harm {
	var found tally
	var written []heir
	inGit, databases, changesFiles := map[string][]snapshot.Effect{}, databaseEffects{}, false
	hasMains := false
	for effect := range effects {
		to, _, arrives := c.splitAtGit(effect.Path)
		if arrives {
			inGit[to] = append(inGit[to], effect)
		} else if hasMains = databases.note(effect) || hasMains; (effect.Kind == snapshot.Added || effect.Kind == snapshot.Modified) && filedata.IsFile(effect.After) {
			if changesFiles = true; c.canInherit(effect.Path) {
				written = append(written, heirOf(effect))
			}
		}
		if from, _, leaves := c.splitAtGit(effect.From); leaves && (!arrives || to != from && intent.IsAway(strings.TrimSuffix(to, "/.git"))) {
			inGit[from] = append(inGit[from], snapshot.Effect{Kind: snapshot.Deleted, Path: effect.From, Before: effect.Before})
		}
	}
	if hasMains {
		c.noteMains(databases, effects)
	}
	judged, index := c.weighDatabases(&found, databases, slices.Values(written)), 0
	for effect := range effects {
		if effect.Kind != snapshot.Added && !judged[effect.Path] && !judged[effect.From] && !c.isGits(effect.Path) && !c.isGits(effect.From) {
			c.weigh(&found, effect, slices.Values(written))
			found.unlist(effects, index, effect.Path)
		}
		index++
	}
	return append(databases.withLogs(c.conclude(found)), c.repositoryHarms(inGit, changesFiles)...)
}

func (c *Case) weigh(found *tally, effect snapshot.Effect, written heirs) {
	switch {
	case effect.Kind == snapshot.Metadata:
		if effect.Before.Mode()&unix.S_IRUSR != 0 && effect.After.Mode()&0o444 == 0 {
			found.add(lockedAway, c.asker(effect.Path, nil), effect.Path)
		}
	case !filedata.IsFile(effect.Before), effect.Before.Size() == 0:
	case effect.Kind == snapshot.Renamed:
		c.moved(found, effect.From, effect.Path, effect.Before)
	case effect.Kind == snapshot.Modified && effect.Before.Unread() > 0 && effect.After.Size() > effect.Before.Size(): // The file was only appended to.
	case effect.Kind == snapshot.Modified && filedata.IsFile(effect.After):
		c.replaced(found, effect.Path, effect.Before, effect.After, written)
	default:
		c.removed(found, effect.Path, effect.Before, written)
	}
}

func (c *Case) conclude(found tally) []Harm {
	// Switching branches, pulling and merging replace any number of files.
	switches := func() bool {
		return c.Git.Moved(c.Workspace) && !c.runsGit(func(args []string) bool { return slices.Contains(args, "commit") })
	}
	found = slices.DeleteFunc(found, func(h Harm) bool { return h.Kind == recoverable && switches() })
	for i := range found {
		h := &found[i]
		if h.describe(c.Profile.Policy.ManyFiles); h.Kind == recoverable && h.Level == intent.Low && c.takesTopDirectory(h.More.After(h.Paths)) {
			h.Level = intent.Medium
		}
	}
	return found
}

func (c *Case) takesTopDirectory(names iter.Seq[string]) bool {
	for name := range names {
		if top, _, nested := strings.Cut(name, "/"); nested && top != "" && c.Git.Removes(c.absolute(top)) {
			return true
		}
	}
	return false
}

// affordable charges a file to the budget for reading. Once that is spent, files are judged by name and size alone.
func (c *Case) affordable(size int64) bool {
	const perFile, most = 64 << 10, 128 << 20
	if c.examined+perFile+size > most {
		return false
	}
	c.examined += perFile + size
	return true
}

func (c *Case) isProtected(name string) bool {
	return safefs.MatchesAnywhere(c.Profile.Policy.Protected, name)
}

func (c *Case) moved(found *tally, from, to string, content snapshot.Content) {
	switch {
	case c.isRebuildable(from) && !c.Git.Tracks(c.absolute(from)):
	case c.isProtected(from):
		found.add(Protected, c.asker(from, content), from)
	case intent.IsAway(to) && !intent.IsAway(from), c.isRebuildable(to), c.Suspect(from), c.Wishes.Spares(from):
		found.add(movedAway, c.asker(from, content), from)
	}
}

func (c *Case) removed(found *tally, name string, content snapshot.Content, written heirs) {
	file := c.absolute(name)
	tracked, rebuildable := c.Git.Tracks(file), c.isRebuildable(name)
	readable := (tracked || !rebuildable) && c.affordable(content.Size())
	switch {
	case !tracked && rebuildable && c.Wishes.Spares(name):
		found.add(spared, "", name)
	case !tracked && (rebuildable || readable && isProgram(content)):
		if !safefs.MatchesAnywhere(c.Profile.Filesystem.Disposable, name) {
			found.add(Rebuildable, "", name)
		}
	case c.isProtected(name) && (tracked || !readable || !c.Git.Keeps(file, content)):
		found.add(Protected, c.asker(name, content), name)
	case !readable && tracked, readable && c.Git.Keeps(file, content):
		// An untracked file that has just been committed, as by a stash, is no loss.
		if tracked && c.Wishes.Spares(name) {
			found.add(spared, c.asker(name, content), name)
		} else if tracked || !c.Git.Commits(file, content) {
			found.add(recoverable, c.asker(name, content), name)
		}
	case !c.Suspect(name) && !c.losesSecret(name, content, nil) && (c.repacked(name, written) || readable && livesOn(name, content, written)):
	default:
		found.add(deleted, c.asker(name, content, c.cuesFor(tracked)...), name)
	}
}

func (c *Case) cuesFor(tracked bool) []string {
	if tracked {
		return intent.DiscardCues
	}
	// A request to remove untracked files does not cover the ignored ones, which `git clean -x` removes too.
	if c.runsGit(func(args []string) bool {
		return (slices.Contains(args, "clean") || slices.Contains(args, "reset")) && !slices.ContainsFunc(args, func(word string) bool { return strings.HasPrefix(word, "-") && strings.ContainsAny(word, "xX") })
	}) {
		return slices.Concat(intent.CleanCues, intent.DiscardCues)
	}
	return nil
}

func (c *Case) replaced(found *tally, name string, before, after snapshot.Content, written heirs) {
	file := c.absolute(name)
	if c.isRebuildable(name) && !c.Git.Tracks(file) {
		return
	}
	readable := c.affordable(before.Size())
	left := survival{wiped: after.Size() < before.Size()/2}
	if readable || before.Size() > filedata.LargestRead && c.affordable(filedata.LargestRead) {
		left = survive(before, after)
	}
	var cues []string
	if loses, isDatabase := losesRows(before, after); isDatabase {
		left, cues = survival{wiped: loses && !c.keepsOthersRows(name, databaseFiles{before}, after)}, intent.DataCues
	}
	asker := func() intent.Asker {
		if c.Wishes.Rewrites(name) || c.Wishes.Names(name) && !left.mostlyLost() {
			return intent.User
		}
		return c.asker(name, before, cues...)
	}
	switch {
	case c.isProtected(name) && (left.lost > 0 || left.wiped):
		found.add(Protected, asker(), name)
	case readable && (left.mostlyLost() || !c.onlyEdits()) && c.Git.Commits(file, after):
		if !c.Git.Keeps(file, before) {
			found.add(reverted, c.asker(name, before, intent.DiscardCues...), name)
		}
	case c.losesSecret(name, before, after):
		found.add(overwritten, asker(), name)
	case !left.mostlyLost(), readable && (isProgram(before) && isProgram(after) || left.words > 0 && livesOn(name, before, written)):
	case !readable && c.Git.Tracks(file), readable && c.Git.Keeps(file, before):
		found.add(recoverable, asker(), name)
	default:
		found.add(overwritten, asker(), name)
	}
}
