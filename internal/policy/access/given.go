package access

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/workspace"
	"clawrun/sandbox/reach"
)

// addGiven makes the directories writable that the user gave the agent. Unlike a grant, that shows nothing which
// the profile hides. A directory that has gone, or to which a command could have redirected the name, is left out, and other work goes on.
func (p *Planner) addGiven(files *reach.Files, request *api.Run) {
	if addWorktrees(files, request.Worktrees); request.Workspace == "" || len(request.Directories) == 0 {
		return
	}
	hidden := slices.Clone(files.Hidden)
	for _, pattern := range files.Hidden {
		hidden = append(hidden, safefs.Resolve(pattern, safefs.FileType).Path)
	}
	here := workspace.Surroundings{Home: files.Home, Path: request.Trusted().Getenv("PATH"), State: p.state, Roots: files.Roots}
	for _, dir := range here.Given(request.Directories, request.Workspace) {
		if !filepath.IsAbs(dir) || safefs.WithinAny(dir, files.Roots) || safefs.MatchesAbove(hidden, dir) {
			continue
		}
		files.Roots = append(slices.DeleteFunc(files.Roots, func(root string) bool { return safefs.Within(root, dir) }), dir)
	}
}

// addWorktrees makes roots of the directories in which a whole agent keeps worktrees, unless they overlap another root or are symlinks.
func addWorktrees(files *reach.Files, dirs []string) {
	for _, dir := range dirs {
		overlaps := slices.ContainsFunc(files.Roots, func(root string) bool { return safefs.Within(root, dir) || safefs.Within(dir, root) })
		if !overlaps && safefs.Resolve(dir, safefs.FileType).Path == dir && safefs.FileType(dir) == unix.S_IFDIR {
			files.Roots, files.Readable = append(files.Roots, dir), append(files.Readable, dir)
		}
	}
}
