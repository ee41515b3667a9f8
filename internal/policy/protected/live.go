package protected

import (
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/gitconfig"
	"clawrun/snapshot"
)

// Guard is Review for a live command, whose changes cannot wait: it judges each
// call beforehand, as far as its paths tell. Each method returns what is refused, or "".
type Guard struct {
	*judge
	hidden []string
}

// NewGuard returns a guard for one command. hidden has the absolute patterns of the hidden paths in the roots.
func NewGuard(scope Scope, hidden []string, owns Owner) *Guard {
	return &Guard{newJudge(scope, func(func(snapshot.Effect) bool) {}, owns), hidden}
}

// ReadOnly returns the paths to mount read-only, so that a command cannot change them by racing the Guard.
func (g *Guard) ReadOnly() []string {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(g.guarded)), func(name string) bool { return g.guarded[name] == aHook })
	for _, root := range g.Roots {
		dir := root + "/.git"
		if safefs.FileType(dir) == unix.S_IFREG {
			paths = append(paths, dir)
		} else if inDotGit(root) || safefs.FileType(root+"/HEAD") != 0 {
			dir = root
		}
		paths = append(paths, dir+"/hooks", dir+"/config")
	}
	return paths
}

const aHiddenPath Reason = "hidden by the profile"

// Remove judges taking an entry away.
func (g *Guard) Remove(absolute string) Reason {
	if slices.ContainsFunc(g.hidden, func(pattern string) bool { return safefs.Matches(pattern, absolute) }) {
		return aHiddenPath
	}
	// Git's config is not refused here: husky sets the hooks path at each install, and only the content shows a change.
	return g.settingsFinding(absolute, snapshot.Effect{})
}

// Create judges making an entry, or changing one's attributes.
func (g *Guard) Create(absolute string) Reason {
	if g.isHook(absolute) && safefs.FileType(absolute) != unix.S_IFDIR {
		return aHook
	}
	return g.Remove(absolute)
}

// Write judges opening a file for writing. Git itself replaces its config by a rename.
func (g *Guard) Write(absolute string) Reason {
	if g.isConfig(absolute) && safefs.FileType(absolute) != 0 {
		return "git config, which only `git config` may change here"
	}
	return g.Create(absolute)
}

// Edit judges a write by an agent's own tool. What only its content can tell is reviewed afterwards.
func (g *Guard) Edit(absolute string) Reason {
	switch {
	case inDotGit(absolute) && namesCommits(absolute):
		return "one of git's refs"
	case g.isAgentSetting(absolute):
		return agentsSettings
	case g.isCalledByHook(absolute):
		return calledByHook
	}
	for dir := absolute; dir != "/"; dir = path.Dir(dir) {
		if what := g.guarded[dir]; what != "" {
			return what
		}
	}
	return g.Write(absolute)
}

// namesCommits reports whether a path in a git directory says where a branch is.
func namesCommits(absolute string) bool {
	return strings.Contains(absolute, "/refs/") || strings.Contains(absolute, "/reftable/") ||
		slices.Contains([]string{"HEAD", "FETCH_HEAD", "packed-refs"}, path.Base(absolute))
}

// Move judges a rename, or one direction of an exchange.
func (g *Guard) Move(source, absolute string) Reason {
	if g.isConfig(absolute) {
		before, after := gitconfig.ReadSmall(absolute), gitconfig.ReadSmall(source)
		if key := newProgram(before, after, path.Dir(absolute), g.Roots); key != "" && !g.isStockConfig(absolute, before, after) {
			return "git config with " + Reason(key)
		}
	}
	if safefs.FileType(source) != unix.S_IFREG {
		for _, hidden := range g.hidden {
			if safefs.Within(hidden, absolute) || safefs.Within(hidden, source) && (strings.Contains(hidden, "*") || safefs.FileType(hidden) != 0) {
				return "above a path that is " + aHiddenPath
			}
		}
		for guarded, what := range g.guarded {
			if what != aHook && (safefs.Within(guarded, source) && safefs.FileType(guarded) != 0 ||
				safefs.Within(guarded, absolute) && safefs.FileType(source+guarded[len(absolute):]) != 0) {
				return what
			}
		}
	}
	if what := g.Create(absolute); what != "" {
		return what
	}
	return g.Remove(source)
}
