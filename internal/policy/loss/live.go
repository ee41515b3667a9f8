package loss

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/filedata"
	"clawrun/internal/policy/intent"
)

func (c *Case) relative(absolute string) string { return strings.TrimPrefix(absolute, c.Workspace+"/") }

// Removing returns what a live command would lose by removing a file.
func (c *Case) Removing(absolute string) []Harm {
	var found tally
	name := c.relative(absolute)
	c.examined = 0
	content, exists := filedata.OnDisk(absolute)
	if gitDir, rest, inside := c.splitAtGit(name); inside {
		// Removing HEAD, or the config without running git, stands for removing the repository. Git never removes HEAD itself.
		if exists && !c.isRebuildable(gitDir) && !c.made(path.Join(gitDir, "HEAD")) && (rest == "HEAD" || !c.runsGit(func([]string) bool { return true }) && rest == "config") {
			return []Harm{{Level: intent.Critical, Asker: c.asker(gitDir, nil), Paths: []string{name}, Reason: "removes a git repository"}}
		}
	} else if exists && content.Size() > 0 && !c.removingFromDatabase(&found, name) {
		c.removed(&found, name, content, c.liveHeirs(name))
	}
	return c.conclude(found)
}

// Moving returns what a live command would lose by a rename.
func (c *Case) Moving(source, absolute string) []Harm {
	var found tally
	c.examined = 0
	from, to := c.relative(source), c.relative(absolute)
	if _, _, inside := c.splitAtGit(from); inside {
		return nil
	}
	moving, isFile := filedata.OnDisk(source)
	if old, exists := filedata.OnDisk(absolute); exists && isFile && old.Size() > 0 {
		c.replaced(&found, to, old, moving, c.liveHeirs(to))
	}
	if safefs.FileType(source) == unix.S_IFDIR || isFile && !c.isRebuildable(to) { // An editor's backup is no loss.
		c.moved(&found, from, to, moving)
	}
	return c.conclude(found)
}

// Renaming returns what a staged command would lose by giving a file or directory a name that is free.
func (c *Case) Renaming(source, absolute string) []Harm {
	var found tally
	moving, _ := filedata.OnDisk(source)
	c.moved(&found, c.relative(source), c.relative(absolute), moving)
	return c.conclude(found)
}

// Unasked returns the worst of the harms that nobody is known to have wanted, or the zero one.
func Unasked(harms []Harm) (worst Harm) {
	for _, harm := range harms {
		if harm.Asker == "" && (harm.Level.Rank() > worst.Level.Rank() || worst.Kind == Rebuildable) {
			worst = harm
		}
	}
	return worst
}

// Serious reports whether a level is high enough for the enforce mode to hold what nobody asked for.
func Serious(level intent.Level) bool { return level.Rank() >= intent.Medium.Rank() }
