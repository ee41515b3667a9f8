package operation

import (
	"errors"
	"maps"
	"path"
	"slices"
	"sync"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/statedir"
	"clawrun/internal/daemon/tmpsync"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/bounds"
	"clawrun/internal/policy/protected"
	"clawrun/sandbox"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// Confinement is what one request may reach: its plan, and a lease on the task and the view that enforce it.
// Hooks and MCP calls get one too, so that they are judged as a command in that workspace would be.
type Confinement struct {
	Request *api.Run
	Plan    *access.Plan
	// Staged is set once a command has been given an overlay.
	Staged bool

	service *Service
	lease   *sandbox.Lease
	// hidden caches the result of hiddenInRoots.
	hidden func() []string
	memory func() []string
}

var ownMounts = sync.OnceValue(api.OwnMounts)

// Confine works out what a request may reach, and gets its task. Call Release afterwards.
func (s *Service) Confine(request *api.Run, callerPID int) (_ *Confinement, err error) {
	c := &Confinement{service: s, Request: request}
	if _, err := s.Settings.Load(); err != nil {
		return nil, err
	}
	if c.Plan, err = s.Planner.Plan(request); err != nil {
		return nil, err
	}
	if len(c.Plan.EnvFiles.Patterns) > 0 {
		c.Plan.EnvFiles.Committed = s.committedIn(request.Workspace)
	}
	s.hideRecord(&c.Plan.Sandbox.Files)
	c.Plan.Sandbox.Caller, c.hidden = callerPID, sync.OnceValue(c.hiddenInRoots)
	c.Plan.Sandbox.SameMounts = request.Mounts != 0 && request.Mounts == ownMounts()
	c.memory = sync.OnceValue(func() []string { return c.Resolved(request.Memory) })
	c.lease, err = s.Sandbox.Acquire(c.Plan.Sandbox)
	return c, err
}

// Release ends the lease on the task.
func (c *Confinement) Release() { c.lease.Release() }

// Operation returns the start of the request's record.
func (c *Confinement) Operation(runs snapshot.Mode) snapshot.Operation {
	return c.service.forRecord(snapshot.Operation{
		ID: c.Request.ID, Kind: snapshot.KindCommand, Mode: runs, Profile: c.Plan.Profile.Name, Removed: c.Plan.Removed, ProofRule: c.Plan.ProofRule(),
		Workspace: c.Request.Workspace, Dir: c.Request.Command.Dir, Argv: c.Request.Command.Argv, Intent: c.Request.Intent, Run: c.Request.Run, Request: c.Request.Request,
	})
}

// Obstacles describes what the view hides or keeps read-only, from which a refusal is explained.
func (c *Confinement) Obstacles() *api.Obstacles {
	view := c.Plan.Sandbox.Files
	hidden, redacted := c.lease.Withheld()
	return &api.Obstacles{
		Mode: reach.Mode(c.Plan.Profile.Network.Mode), Processes: c.Plan.Profile.Limits.Processes, Bounds: c.Plan.Bounds,
		Roots: view.Roots, Sealed: c.service.Sealed, Hidden: hidden, Redacted: redacted, Shown: view.Readable, Caches: view.Caches, Home: view.Home, Devices: view.Devices,
		Debugging: slices.Collect(maps.Values(c.service.Planner.Debugging())),
		Signs:     c.service.Grants.Of(c.Request.Workspace).Has(api.GrantSigning),
	}
}

// Reach returns a function that reports whether a command could read and write a path, or its agent could as a part of its memory.
func (c *Confinement) Reach() func(absolute string) bool {
	_, redacted := c.lease.Withheld()
	hidden := append(c.hiddenInRoots(), redacted...)
	return func(absolute string) bool {
		return !safefs.MatchesAbove(hidden, absolute) && safefs.WithinAny(absolute, c.Plan.Sandbox.Files.Roots) || safefs.MatchesAbove(c.Memory(), absolute)
	}
}

// NewGuard returns a guard, which tells for each call whether its change would take effect outside the sandbox.
func (c *Confinement) NewGuard() *protected.Guard {
	return protected.NewGuard(c.scope(), c.hidden(), c.service.userOwns)
}

// hiddenInRoots returns the absolute patterns of what is hidden in the roots.
func (c *Confinement) hiddenInRoots() (hidden []string) {
	for _, root := range c.Plan.Sandbox.Files.Roots {
		_, patterns := c.lease.Masks(root)
		for _, pattern := range patterns {
			hidden = append(hidden, path.Join(root, pattern))
		}
	}
	return hidden
}

// Tmp returns the exchange of files between the host's /tmp and the task's.
func (c *Confinement) Tmp() *tmpsync.Exchange {
	return c.service.TmpFiles.With(c.lease.Scratch(), c.notScratch())
}

// Memory returns the patterns of the agent's own memory files, free of symlinks.
func (c *Confinement) Memory() []string { return c.memory() }

// Resolved follows the symlinks in patterns, and leaves out those that a command could have redirected.
func (c *Confinement) Resolved(patterns []string) (resolved []string) {
	for _, pattern := range patterns {
		if found := safefs.Resolve(pattern, safefs.FileType); !found.Through(c.Plan.Sandbox.Files.Roots) && !safefs.WithinAny(found.Path, c.service.Sealed) && !bounds.Withholds(c.Plan.Bounds, found.Path) {
			resolved = append(resolved, found.Path)
		}
	}
	return resolved
}

// notScratch returns the paths that the view shows or hides. Even below /tmp, they are not the task's scratch files.
func (c *Confinement) notScratch() []string {
	view := c.Plan.Sandbox.Files
	hidden, _ := c.lease.Withheld()
	excluded := slices.Concat(view.Roots, view.Readable, hidden)
	if view.RealCaches {
		excluded = append(excluded, slices.DeleteFunc(slices.Concat(view.Caches, view.Prefixes), func(dir string) bool { return dir == "/tmp" || dir == "/var/tmp" })...)
	}
	if home := path.Clean(view.Home); home != "/" && home != "/tmp" && home != "/var/tmp" {
		excluded = append(excluded, home)
	}
	return excluded
}

// LiveRoots returns the roots to record, among them the mounts below the workspace.
func (c *Confinement) LiveRoots() (roots []snapshot.Root) {
	below, _ := c.lease.MountsBelow()
	for _, dir := range slices.Concat(c.Plan.Sandbox.Files.Roots, below) {
		roots = append(roots, snapshot.Root{Path: dir})
	}
	return roots
}

// whyNotLive returns what keeps the command from the real workspace, or nil.
func (c *Confinement) whyNotLive() error {
	switch profile := c.Plan.Profile; {
	case c.Request.DryRun:
		return errors.New("a dry run cannot be live; leave --dry-run out")
	case !profile.Live.Allowed:
		return errors.New(c.Plan.Remedy("live.allowed", "live.allowed is false in the profile "+profile.Name+" or in .clawrun.toml; the user can choose another profile"))
	case profile.Limits.Disk.Bytes > 0:
		return errors.New("limits.disk cannot be enforced on a live command; " + c.Plan.Remedy("limits.disk", "the user can take it out of the profile"))
	default:
		return c.lease.CanGoLive()
	}
}

func (c *Confinement) couldBeLive() bool {
	return len(c.Plan.Sandbox.Files.Roots) > 0 && c.whyNotLive() == nil
}

// locate returns where on the host a file lies that the command could have written, or "".
func (c *Confinement) locate(absolute string) string {
	resolved := safefs.Resolve(absolute, safefs.FileType).Path
	switch {
	case c.isEnvFile(resolved): // A finding could quote a line of it.
	case safefs.WithinAny(resolved, c.Plan.Sandbox.Files.Roots) && !safefs.MatchesAbove(c.hidden(), resolved):
		return resolved
	case safefs.WithinAny(absolute, []string{"/tmp", "/var/tmp"}):
		return c.lease.Scratch() + absolute
	}
	return ""
}

func (c *Confinement) scope() protected.Scope {
	return protected.Scope{
		Workspace: c.Request.Workspace, Home: c.Plan.Sandbox.Files.Home, Roots: c.Plan.Sandbox.Files.Roots, Memory: c.Memory(),
		Settings: append(c.service.ownFiles(), append([]string{c.Request.Profiles}, c.Plan.Profile.Files...)...), SearchPath: c.Plan.Sandbox.SearchPath,
	}
}

// ProtectedIn returns the changes of a planned rollback that would take effect outside the sandbox.
func (c *Confinement) ProtectedIn(plan snapshot.ChangeSet) ([]protected.Finding, error) {
	git := c.service.Store.Git(plan, false)
	defer git.Close()
	provenance, scope := git.Provenance(), c.scope()
	scope.Git = provenance
	return protected.Review(scope, plan.Effects()), provenance.Close()
}

// ownFiles returns the settings and the programs, which agents run outside the sandbox.
func (s *Service) ownFiles() []string {
	own := []string{s.Settings.Path, path.Join(path.Dir(s.Settings.Path), statedir.AgentsDir)}
	for _, name := range []string{"clawrun", "clawrund", api.HelperProgram, "clawrun-runc", "rollback"} {
		own = append(own, path.Join(s.Programs, name))
	}
	return own
}

// SeeHost lets the command see at once what has just changed on the host, outside its roots.
func (c *Confinement) SeeHost() { c.lease.Refresh() }
