package launch

import (
	"os"
	"path/filepath"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/profiles"
)

// addWorktrees has the directories recorded in which the agent makes worktrees of the workspace's repository.
func (s *Start) addWorktrees(needs profiles.Agent) {
	if s.Request.Workspace == "" || safefs.FileType(s.Request.Workspace+"/.git") == 0 {
		return
	}
	for _, name := range s.places.Expand(needs.Worktrees) {
		way := safefs.Resolve(name, safefs.FileType)
		if slices.ContainsFunc(way.Links, func(link string) bool { return s.isWritable(filepath.Dir(link), needs) }) {
			s.Notes = append(s.Notes, "the agent's worktrees in "+name+" are not in history, since it could have made the symlink that leads there; make that a directory")
		} else if !slices.Contains(s.Request.Worktrees, way.Path) && os.MkdirAll(way.Path, 0o700) == nil {
			// A root must exist before the agent starts. If it cannot be made, neither can a worktree.
			s.Request.Worktrees = append(s.Request.Worktrees, way.Path)
		}
	}
}

// isWritable reports whether an earlier start of the agent could have made an entry in a directory.
func (s *Start) isWritable(dir string, needs profiles.Agent) bool {
	return slices.ContainsFunc(append(s.places.Expand(needs.State), s.Request.Workspace), func(own string) bool {
		return safefs.Within(dir, safefs.Resolve(own, safefs.FileType).Path)
	})
}
