package ceiling

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/bounds"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

// forbiddable has the kinds that `clawrun allow` takes.
var forbiddable = []api.GrantKind{
	api.GrantPort, api.GrantSocket, api.GrantDatabase, api.GrantKey, api.GrantEnv, api.GrantPath, api.GrantDomain, api.GrantAddress, api.GrantGitHub,
	api.GrantSSH, api.GrantSigning, api.GrantDocker, api.GrantGPU, api.GrantDevice, api.GrantBrowser, api.GrantCommand, api.GrantDirectory,
}

func (c *Ceiling) checkKinds() error {
	for _, kind := range c.tables.Grants.Forbid {
		if !slices.Contains(forbiddable, kind) {
			return fmt.Errorf("%s: grants.forbid: %q is no kind of grant; use some of %q", c.at("grants.forbid"), kind, forbiddable)
		}
	}
	return nil
}

// Refusal returns a clause that says why the ceiling forbids a grant, or "". A path below ~ counts in each of the homes.
func (c *Ceiling) Refusal(grant api.Grant, homes ...string) string {
	if c == nil {
		return ""
	}
	var places []profiles.Places
	if grant.Kind == api.GrantPath || grant.Kind == api.GrantSocket || grant.Kind == api.GrantDocker || grant.Kind == api.GrantDatabase {
		for _, home := range homes {
			places = append(places, profiles.Places{Home: home, Workspace: grant.Workspace, Getenv: os.Getenv})
		}
	}
	b := c.Bounds(places...)
	// Since this file was written, only its own signers can have signed a delegation.
	if grant.Kind == api.GrantDirectory && grant.Proof == api.BySignature && c.Signers() != "" && grant.Since.After(c.changed) {
		b.Enforces = false
	}
	return bounds.Refusal(b, grant)
}

// Bounds returns what the ceiling leaves to grants. Its paths are those in all of the places.
func (c *Ceiling) Bounds(places ...profiles.Places) *api.Bounds {
	if c == nil {
		return nil
	}
	files, network := c.own.Filesystem, c.own.Network
	only := func(key string, items []string) api.Only[string] {
		return api.Only[string]{Set: c.sets(key), Items: items}
	}
	b := &api.Bounds{
		File: c.path, Broken: c.file == nil, Mode: reach.Mode(network.Mode), Enforces: c.Enforces(), Forbidden: c.tables.Grants.Forbid,
		Withheld: expand(places, slices.Concat(files.Hidden, files.Redacted, files.EnvFiles)), Removed: c.own.Environment.Remove,
		Domains: only("network.allow", network.Allow), Variables: only("environment.pass", c.own.Environment.Pass), Templates: only("policy.allow", c.own.Policy.Allow),
		Sockets: only("filesystem.sockets", expand(places, files.Sockets)), Readable: only("filesystem.readable", expand(places, files.Readable)),
		Writable: only("filesystem.writable", expand(places, files.Writable)),
	}
	b.Ports.Set, b.Ranges.Set = c.sets("network.all_host_ports") && !network.AllHostPorts, c.sets("network.addresses")
	for _, port := range network.HostPorts {
		b.Ports.Items = append(b.Ports.Items, strconv.Itoa(port))
	}
	for _, written := range network.Addresses {
		prefix, port, _ := profiles.Address(written) // The parser has checked it.
		b.Ranges.Items = append(b.Ranges.Items, reach.Range{Prefix: prefix, Port: port})
	}
	return b
}

// Hidden returns the patterns of the paths that the ceiling hides in the places.
func (c *Ceiling) Hidden(places ...profiles.Places) []string {
	return expand(places, c.own.Filesystem.Hidden)
}

// expand returns each path both as it is written and with its symlinks followed, up to any *.
func expand(places []profiles.Places, paths []string) (expanded []string) {
	for _, place := range places {
		for _, pattern := range place.Expand(paths) {
			fixed := len(pattern)
			if star := strings.IndexByte(pattern, '*'); star >= 0 {
				fixed = strings.LastIndexByte(pattern[:star], '/') + 1
			}
			expanded = append(expanded, pattern, path.Join(safefs.Resolve(pattern[:fixed], safefs.FileType).Path, pattern[fixed:]))
		}
	}
	slices.Sort(expanded)
	return slices.Compact(expanded)
}
