package access

import (
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/workspace"
	"clawrun/internal/policy/bounds"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/policy/grants"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

// Refusal returns a clause that says why the machine's ceiling forbids a grant, or "".
func (p *Planner) Refusal(grant api.Grant) string {
	top := p.Ceiling.Recent()
	if top == nil {
		return ""
	}
	return top.Refusal(grant, p.account().HomeDir)
}

// bounded applies a ceiling to one command's files and grants. Its zero value changes nothing.
type bounded struct {
	*api.Bounds
	hidden []string
}

func (p *Planner) boundedBy(top *ceiling.Ceiling, profile profiles.Profile, places profiles.Places) bounded {
	if top == nil {
		return bounded{}
	}
	// Neither HOME nor an XDG variable may move a hidden path away from where the account has it.
	account := profiles.Places{Home: p.account().HomeDir, Workspace: places.Workspace, Getenv: func(string) string { return "" }}
	b := bounded{top.Bounds(places, account), top.Hidden(places, account)}
	b.Fixed = top.Fixed(profile)
	return b
}

func (b bounded) grants(granted grants.List) grants.List {
	return slices.DeleteFunc(granted, func(grant api.Grant) bool { return bounds.Refusal(b.Bounds, grant) != "" })
}

// paths drops what the profile gives and the ceiling does not, now that the paths can be expanded and followed.
func (b bounded) paths(wanted profiles.Filesystem, places profiles.Places) profiles.Filesystem {
	if b.Bounds == nil {
		return wanted
	}
	listed := func(paths []string, kind api.GrantKind, writable bool) []string {
		return slices.DeleteFunc(places.Expand(paths), func(name string) bool {
			return !bounds.Listed(b.Bounds, api.Grant{Kind: kind, Value: name, Writable: writable})
		})
	}
	wanted.Readable, wanted.Writable = listed(wanted.Readable, api.GrantPath, false), listed(wanted.Writable, api.GrantPath, true)
	wanted.Sockets = listed(wanted.Sockets, api.GrantSocket, false)
	return wanted
}

// files has the last word on a view, after an agent's needs and the directories that it was given.
func (b bounded) files(files *reach.Files, request *api.Run) error {
	if b.Bounds == nil {
		return nil
	}
	if request.Workspace != "" && safefs.MatchesAbove(b.hidden, request.Workspace) {
		return fmt.Errorf("no command runs in %s: %s; work elsewhere", request.Workspace, bounds.Says(b.Bounds, "hides it"))
	}
	for _, state := range files.Proxied {
		if bounds.Withholds(b.Bounds, state) || slices.ContainsFunc(b.hidden, func(pattern string) bool { return mayLieIn(pattern, state) }) {
			return fmt.Errorf("the agent did not start, since it needs %s: %s", state, bounds.Says(b.Bounds, "hides that or a part of it"))
		}
	}
	own := append([]string{request.Workspace}, request.Worktrees...)
	if request.Workspace != "" {
		own = append(own, workspace.LinkedGitDir(request.Workspace))
	}
	files.Roots = slices.DeleteFunc(files.Roots, func(root string) bool {
		return safefs.MatchesAbove(b.hidden, root) || !slices.Contains(own, root) && !bounds.Listed(b.Bounds, api.Grant{Kind: api.GrantPath, Value: root, Writable: true})
	})
	withheld := func(name string) bool { return bounds.Withholds(b.Bounds, name) }
	files.Readable, files.Sockets = slices.DeleteFunc(files.Readable, withheld), slices.DeleteFunc(files.Sockets, withheld)
	for _, pattern := range b.hidden {
		if !slices.Contains(files.Hidden, pattern) {
			files.Hidden = append(files.Hidden, pattern)
		}
	}
	return nil
}

// mayLieIn reports whether a pattern can match something in a directory.
func mayLieIn(pattern, dir string) bool {
	names, depth := strings.Split(pattern, "/"), strings.Count(dir, "/")+1
	return len(names) >= depth && safefs.Matches(strings.Join(names[:depth], "/"), dir)
}

// boundNetwork holds the plan's connections to the ceiling as it is when each is made.
func (p *Planner) boundNetwork(plan *Plan) {
	wanted := plan.Sandbox.Network
	plan.Sandbox.Network = func() reach.Network { return bounds.Network(p.Ceiling.Recent().Bounds(), wanted()) }
}

// Remedy returns the usual remedy for running into a key's value, unless the ceiling has set that.
func (p *Plan) Remedy(key, usual string) string {
	if fixed := bounds.Fixes(p.Bounds, key); fixed != "" {
		return fixed
	}
	return usual
}

// EnforcedBy returns the ceiling's file if that enforces policy, or "".
func (p *Plan) EnforcedBy() string {
	if p.Bounds == nil || !p.Bounds.Enforces {
		return ""
	}
	return p.Bounds.File
}
