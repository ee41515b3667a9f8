// Package bounds tells which grants an administrator's policy forbids. It reads no policy itself, so the clients can use it for hints.
package bounds

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/overlap"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dburl"
)

// Refusal returns a clause that says why the policy forbids a grant, or "" if it does not.
func Refusal(b *api.Bounds, grant api.Grant) string {
	if b == nil {
		return ""
	}
	if why := whyNot(b, grant); why != "" {
		return Says(b, why)
	}
	return ""
}

// Says returns a clause with the policy as its subject.
func Says(b *api.Bounds, what string) string {
	return "this machine's policy, " + b.File + ", " + what + ", and only its administrator can change that"
}

// Fixes returns a clause which says that the policy has set a key, or "" if a profile could still loosen it.
func Fixes(b *api.Bounds, key string) string {
	if b == nil || !slices.Contains(b.Fixed, key) {
		return ""
	}
	return Says(b, "sets "+key)
}

// Withholds reports whether the policy keeps a path, or one on the way to it, from commands.
func Withholds(b *api.Bounds, name string) bool {
	if b == nil || len(b.Withheld) == 0 {
		return false
	}
	way := safefs.Resolve(name, safefs.FileType)
	return slices.ContainsFunc(append(way.Links, name, way.Path), func(step string) bool { return safefs.MatchesAbove(b.Withheld, step) })
}

// Removes reports whether the policy keeps a variable from commands.
func Removes(b *api.Bounds, name string) bool {
	return b != nil && overlap.Covered(name, b.Removed, overlap.Name)
}

func whyNot(b *api.Bounds, grant api.Grant) string {
	switch {
	case b.Broken:
		return "is broken"
	case slices.Contains(b.Forbidden, grant.Kind):
		return "forbids " + string(grant.Kind) + " grants"
	case grant.Kind == api.GrantGitHub && slices.Contains(b.Forbidden, api.GrantKey):
		return "forbids key grants"
	}
	return whyNotValue(b, grant)
}

func whyNotValue(b *api.Bounds, grant api.Grant) string {
	switch value := grant.Value; grant.Kind {
	case api.GrantDomain:
		return whyNotHost(b, value, "")
	case api.GrantPort:
		return whyNotHost(b, "localhost", value)
	case api.GrantAddress:
		return whyNotRange(b, value)
	case api.GrantGitHub:
		return whyNotService(b, cmp.Or(value, "github.com"), "443")
	case api.GrantSSH:
		return whyNotService(b, value, "22")
	case api.GrantKey:
		return whyNotService(b, grant.Host, "443")
	case api.GrantDatabase:
		return whyNotDatabase(b, dburl.Of(value))
	case api.GrantSocket, api.GrantDocker:
		return whyNotSocket(b, value)
	case api.GrantPath:
		return whyNotPath(b, value, grant.Writable)
	case api.GrantEnv:
		return cmp.Or(when(Removes(b, value), "removes "+value), unlisted(b.Variables, value, overlap.Name, "environment.pass"))
	case api.GrantCommand:
		return when(b.Templates.Set && !slices.Contains(b.Templates.Items, value), "does not list that template in policy.allow")
	case api.GrantAlways, api.GrantDirectory:
		return when(b.Enforces, "enforces policy for each command")
	default:
		return ""
	}
}

// Listed reports whether a profile may list what a grant would give. The forbidden kinds do not apply to profiles.
func Listed(b *api.Bounds, grant api.Grant) bool { return b == nil || whyNotValue(b, grant) == "" }

func whyNotSocket(b *api.Bounds, name string) string {
	target := safefs.Resolve(name, safefs.FileType).Path
	isEngine := slices.ContainsFunc([]string{name, target}, func(socket string) bool {
		return strings.HasPrefix(path.Base(socket), "docker") || strings.HasPrefix(path.Base(socket), "podman")
	})
	if name == "" { // A hint offers the user's own engine without knowing its socket.
		return when(b.Sockets.Set && len(b.Sockets.Items) == 0, "allows no socket")
	}
	return cmp.Or(when(isEngine && slices.Contains(b.Forbidden, api.GrantDocker), "forbids docker grants"), when(Withholds(b, name), "hides "+name),
		unlisted(b.Sockets, target, overlap.Same, "filesystem.sockets"))
}

func whyNotPath(b *api.Bounds, name string, write bool) string {
	allowed, key := b.Readable, "filesystem.readable"
	if write {
		allowed, key = b.Writable, "filesystem.writable"
	}
	holds := func(wide, narrow string) bool { return safefs.Within(narrow, wide) }
	if Withholds(b, name) {
		return "hides " + name
	} else if !allowed.Set {
		return ""
	}
	return unlisted(allowed, safefs.Resolve(name, safefs.FileType).Path, holds, key)
}

func unlisted(only api.Only[string], value string, covers func(wide, narrow string) bool, key string) string {
	return when(only.Set && !overlap.Covered(value, only.Items, covers), "does not list "+value+" in "+key)
}

func when(holds bool, why string) string {
	if holds {
		return why
	}
	return ""
}
