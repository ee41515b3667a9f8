package access

import (
	"cmp"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/workspace"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/outside"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

// Opened returns the directories that approvals have opened, and that the request may still write.
func (p *Planner) Opened(request *api.Run, wanted profiles.Filesystem) []string {
	dirs := p.grants.Opened(request.Workspace)
	if len(dirs) == 0 || wanted.Outside != profiles.Hold || request.OwnDir != "" {
		return nil
	}
	var gone []string
	_, _ = p.grants.Review(func(grant api.Grant) grants.Standing { // If this fails, the next command tries again.
		if grant.Closed || grant.Workspace == request.Workspace && grants.IsReplaced(grant) {
			if !grant.Closed {
				gone = append(gone, grant.Value)
			}
			return grants.Closed
		}
		return grants.Unchanged
	})
	isGone := func(dir string) bool { return slices.Contains(gone, dir) }
	trusted := request.Trusted()
	here := workspace.Surroundings{Home: trusted.Getenv("HOME"), Path: trusted.Getenv("PATH"), State: p.state}
	return here.Given(slices.DeleteFunc(dirs, isGone), cmp.Or(request.Workspace, p.state))
}

// addOpened makes roots of the opened directories. A root is a mount, which can be neither removed nor crossed by a
// rename, so a command that would do that reaches the directory through its overlay on home instead.
func (p *Planner) addOpened(files *reach.Files, request *api.Run, wanted profiles.Filesystem) {
	dirs := p.Opened(request, wanted)
	if len(dirs) == 0 {
		return
	}
	text := shellparse.Read(request.Command.Argv)
	command := outside.Command{Text: text, Dir: request.Command.Dir, Getenv: request.Command.Getenv}
	staged := request.Agent == nil && !request.Live && !text.AsksLive && !text.Detaches && !text.RollsBack
	hidden := slices.Clone(files.Hidden)
	for _, pattern := range files.Hidden {
		hidden = append(hidden, outside.Resolve(pattern))
	}
	for _, dir := range dirs {
		holdsRoot := slices.ContainsFunc(files.Roots, func(root string) bool { return safefs.Within(root, dir) })
		switch {
		case safefs.WithinAny(dir, files.Roots), safefs.MatchesAbove(hidden, dir):
		case staged && !holdsRoot && command.Uproots(dir):
		default:
			files.Roots = append(slices.DeleteFunc(files.Roots, func(root string) bool { return safefs.Within(root, dir) }), dir)
		}
	}
}
