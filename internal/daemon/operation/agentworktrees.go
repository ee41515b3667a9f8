package operation

import (
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/internal/config/workspace"
)

// worktrees returns the directories in the agent's state that its commands may write. Each costs a command one more
// overlay, so it counts only once the workspace's repository has had a worktree there. It then stays, so that a command can undo a removal.
func (a *Agent) worktrees() (dirs []string) {
	for _, dir := range a.Request.Worktrees {
		if _, used := a.usedWorktrees.Load(dir); used || slices.ContainsFunc(workspace.Worktrees(a.Request.Workspace), func(top string) bool { return safefs.Within(top, dir) }) {
			a.usedWorktrees.Store(dir, true)
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
