package access

import (
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/policy/grants"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

// forCheck takes away whatever lets a write or a connection through the view. The grants that stay only show files, variables and placeholders.
func forCheck(profile profiles.Profile, granted grants.List) (profiles.Profile, grants.List) {
	profile.Network.Mode, profile.Filesystem.Sockets, profile.Filesystem.RealCaches = profiles.None, nil, false
	return profile, slices.DeleteFunc(slices.Clone(granted), func(grant api.Grant) bool {
		return grant.Kind != api.GrantPath && grant.Kind != api.GrantEnv && grant.Kind != api.GrantKey
	})
}

// seal gives a check a task of its own, with no network.
func (p *Plan) seal() {
	p.Sandbox.Disposable, p.Sandbox.Unpublished = true, true
	p.Sandbox.Files.Sockets, p.Sandbox.Files.Devices = nil, nil
	p.Sandbox.Network = func() reach.Network { return reach.Network{Mode: reach.None} }
	p.Sandbox.Services = func() []reach.Service { return nil }
}
