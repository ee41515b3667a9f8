package setup

import (
	"slices"

	"clawrun/internal/agent/hook"
	"clawrun/internal/config/workspace"
)

// noClaudeSandbox turns Claude Code's own sandbox off in one settings file, since clawrun cannot work inside it.
func noClaudeSandbox(needed bool) change { return onlyIf(needed, key("sandbox.enabled", "false")) }

// claudeProjects turns that sandbox off in each project that turns it on, in the settings file that is not shared.
func (p place) claudeProjects(roots []string, known record) (files []file) {
	roots = slices.Concat(roots, workspace.ReadRoots(p.state.Roots()))
	slices.Sort(roots)
	for _, root := range slices.Compact(roots) {
		local := root + "/.claude/settings.local.json"
		if on := hook.ClaudeSandboxIsOn(local, root+"/.claude/settings.json"); on || known.Files[local] != nil {
			files = append(files, edit(local, noClaudeSandbox(on)))
		}
	}
	return files
}
