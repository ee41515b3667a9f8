// Package access works out what one command may reach, from its profile, its
// workspace's own file and the user's grants.
package access

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/config/workspace"
	"clawrun/internal/policy/agentstate"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/policy/envfile"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/keys"
	"clawrun/internal/policy/requests"
	"clawrun/internal/policy/trust"
	"clawrun/profiles"
	"clawrun/sandbox"
	"clawrun/sandbox/command"
	"clawrun/sandbox/reach"
)

// Planner holds what is the same for every command.
type Planner struct {
	grants *grants.Store
	state  string
	uid    int
	// Some programs, ssh among them, go by the account's home and not by HOME.
	account   func() user.User
	authority func() (*trust.Authority, error)
	bundles   trust.Bundles
	// Debugging returns the managed browsers' ports, keyed by machine.
	Debugging func() map[string]uint16
	// Programs is the directory that holds clawrun's own programs.
	Programs string
	// Keys has the values of keys that were fetched, or seen when they were granted.
	Keys keys.Ring
	// Ceiling bounds every profile and grant.
	Ceiling ceiling.Latest
}

// NewPlanner returns a planner for the user with this ID. From then on, only the grants that the ceiling allows count.
func NewPlanner(granted *grants.Store, state string, uid int) *Planner {
	p := &Planner{grants: granted, state: state, uid: uid, authority: sync.OnceValues(trust.NewAuthority), account: sync.OnceValue(func() user.User {
		if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
			return *account
		}
		return user.User{Username: strconv.Itoa(uid)}
	})}
	granted.Refusal = p.Refusal
	return p
}

// User returns the name of the user's account, or else their ID.
func (p *Planner) User() string { return p.account().Username }

// Plan is one command's access.
type Plan struct {
	Profile profiles.Profile
	Sandbox sandbox.Spec
	Command command.Spec
	Removed []string // Removed has the names of the variables that were taken out of the environment.
	Homes   []string // Homes has the command's HOME and the account's home directory.
	// State is set for a whole agent.
	State *agentstate.Layout
	// Engines has the sockets of the container engines that the command may use.
	Engines []string
	// DockerLogins is the file of Docker's settings, if the command's copy lacks credentials that it has.
	DockerLogins string
	// Roots returns the authorities against which real servers are verified. It is nil if the command does not trust clawrun's own.
	Roots func() *x509.CertPool
	// EnvFiles are shown with placeholders for their secrets.
	EnvFiles envfile.Set
	// Bounds is nil unless the machine has a ceiling.
	Bounds *api.Bounds
}

// Profile loads a command's profile, and tightens it by the workspace's own file and the machine's ceiling.
func (p *Planner) Profile(request *api.Run) (profiles.Profile, error) {
	profile, _, err := p.profileAndCeiling(request)
	return profile, err
}

func (p *Planner) profileAndCeiling(request *api.Run) (profiles.Profile, *ceiling.Ceiling, error) {
	top, err := p.Ceiling.Load()
	if err != nil {
		return profiles.Profile{}, nil, err
	}
	profile, err := profiles.Library(request.Profiles).Load(cmp.Or(request.Profile, profiles.Default))
	if err == nil && request.Workspace != "" {
		profile, err = profile.Tighten(filepath.Join(request.Workspace, profiles.WorkspaceFile))
	}
	return top.Bound(profile), top, err
}

// Plan works out a command's access from the profile and the grants as they are now.
func (p *Planner) Plan(request *api.Run) (*Plan, error) {
	profile, top, err := p.profileAndCeiling(request)
	if err != nil {
		return nil, err
	}
	if err := requests.CheckSchemas(profile.Network.Rules); err != nil {
		return nil, err
	}
	granted, trusted := p.grants.Of(request.Workspace), request.Trusted()
	if request.Sealed {
		profile, granted = forCheck(profile, granted)
	}
	places := profiles.Places{Home: trusted.Getenv("HOME"), Workspace: request.Workspace, Getenv: trusted.Getenv}
	limits := p.boundedBy(top, profile, places)
	granted = limits.grants(granted)
	files, err := p.files(limits.paths(profile.Filesystem, places), places, granted)
	if err != nil {
		return nil, err
	}
	addDevices(&files, granted)
	databases := databasesOf(profile, granted)
	files.Sockets = append(files.Sockets, databases.sockets()...)
	hideState(&files, profile.Agents, places)
	p.addGiven(&files, request)
	p.addOpened(&files, request, profile.Filesystem)
	if request.OwnDir != "" {
		files.Caches, files.Prefixes, files.RealCaches = nil, []string{request.OwnDir}, true
	} else if len(files.Caches) > 0 {
		sharePnpmStore(&files, places)
	}
	var state *agentstate.Layout
	if request.Agent != nil {
		state = p.openState(&files, request)
		p.showToAgent(&files, request.Agent)
		profile.Environment.Pass = slices.Concat(profile.Environment.Pass, request.Agent.Secrets)
	}
	if err := limits.files(&files, request); err != nil {
		return nil, err
	}
	plan := &Plan{Profile: profile, Bounds: limits.Bounds, State: state, Command: request.Command, Homes: []string{places.Home, p.account().HomeDir}}
	plan.EnvFiles = envFiles(profile, request.Workspace, granted)
	plan.filterEnvironment(granted, files.Sockets)
	plan.keepReferenced(request.Workspace)
	if plan.Command.Setenv("CLAWRUN_OP", request.ID); request.Run != "" {
		plan.Command.Setenv(api.RunVariable, request.Run)
	}
	plan.Sandbox = sandbox.Spec{
		Workspace: request.Workspace, Profile: profile.Name, Files: files, SearchPath: trusted.Getenv("PATH"),
		Network:  func() reach.Network { return p.network(profile, places.Workspace) },
		Services: func() []reach.Service { return services(trusted.Env, places, files.Roots) },
		Limits:   reach.Limits{Memory: profile.Limits.Memory.Bytes, Disk: profile.Limits.Disk.Bytes, Processes: profile.Limits.Processes},
	}
	plan.offerKeys(request, granted, &p.Keys)
	plan.offerPasswords(databases, trusted, p.User())
	if err := p.offerTrust(plan, request, places, len(intercepted(profile, granted)) > 0); err != nil {
		return nil, err
	}
	if request.Agent != nil {
		plan.prepareAgent(request.Agent)
		plan.connectAgent(request.Agent.Network)
		p.boundNetwork(plan)
		return plan, nil
	}
	p.boundNetwork(plan)
	plan.offerTools(granted)
	plan.offerDocker(granted, trusted.Getenv)
	plan.adaptTo(p.uid, granted)
	plan.quietUV()
	plan.offerBrowser()
	plan.quietGit()
	if request.Sealed {
		plan.seal()
	}
	return plan, nil
}

func (p *Planner) files(wanted profiles.Filesystem, places profiles.Places, granted grants.List) (reach.Files, error) {
	files := reach.Files{
		Home: places.Home, RealCaches: wanted.RealCaches, Programs: shims(),
		Hidden: places.Expand(wanted.Hidden), Redacted: places.Expand(wanted.Redacted),
		Readable: append(places.Expand(wanted.Readable), granted.Values(api.GrantPath)...),
		Sockets:  append(places.Expand(wanted.Sockets), granted.Values(api.GrantSocket)...),
		Caches:   places.Expand(wanted.Caches), Prefixes: places.Expand(wanted.Prefixes), Private: places.Expand([]string{profiles.PrivateCache}),
	}
	if account := p.account().HomeDir; account != places.Home {
		other := profiles.Places{Home: account, Getenv: func(string) string { return "" }}
		files.Hidden = slices.Concat(files.Hidden, other.Expand(slices.DeleteFunc(slices.Clone(wanted.Hidden), filepath.IsAbs)))
		files.Redacted = append(files.Redacted, other.Expand(wanted.Redacted)...)
	}
	writable := places.Expand(wanted.Writable)
	for _, grant := range granted {
		// A directory that has gone since it was granted has nothing to write to.
		if grant.Writable && safefs.FileType(grant.Value) == unix.S_IFDIR {
			writable = append(writable, grant.Value)
		}
	}
	files.Readable = append(files.Readable, writable...)
	var err error
	files.Roots, err = p.roots(places.Workspace, writable)
	return files, err
}

// roots returns the directories that get an overlay, none inside another.
func (p *Planner) roots(workspaceDir string, writable []string) ([]string, error) {
	var roots []string
	if workspaceDir != "" {
		roots = append(roots, workspaceDir)
		if gitDir := workspace.LinkedGitDir(workspaceDir); gitDir != "" {
			roots = append(roots, gitDir)
		}
	}
	var ways []safefs.Resolution
	for _, name := range writable {
		way := safefs.Resolve(name, safefs.FileType)
		if safefs.Within(name, workspaceDir) && workspaceDir != "" && way.Links == nil {
			continue
		}
		if problem := (workspace.Surroundings{State: p.state}).Unwritable(way.Path); problem != "" {
			return nil, fmt.Errorf("the profile's writable path %s %s; name a directory that exists, or take it out of the profile", name, problem)
		}
		ways, roots = append(ways, way), append(roots, way.Path)
	}
	for _, way := range ways {
		if way.Through(roots) {
			return nil, fmt.Errorf("the writable path %s is reached through the symlink %s, which a command could change; name the directory itself", way.Path, way.Links[len(way.Links)-1])
		}
	}
	var outermost []string
	for _, root := range roots {
		if !slices.Contains(outermost, root) && (root == "/" || !safefs.WithinAny(filepath.Dir(root), roots)) {
			outermost = append(outermost, root)
		}
	}
	return outermost, nil
}
