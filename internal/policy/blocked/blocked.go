// Package blocked chooses which of a command's refused connections are worth a question to the user, and words that question.
package blocked

import (
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/policy/hint"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/secret"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
	"clawrun/snapshot"
)

// Rules is what a workspace may reach already, and what no grant would open.
type Rules struct {
	Mode           reach.Mode
	Domains, Ports []string
	Debugging      []uint16 // Debugging has the managed browsers' ports.
}

// Wanted returns the grants that would lift the denials, the latest first.
func Wanted(denials []reach.Denial, rules Rules) (grants []api.Grant) {
	for _, denial := range slices.Backward(denials) {
		grant := api.Grant{Value: denial.Target}
		switch {
		case denial.Kind == reach.DeniedPort && rules.lacksPort(denial.Target):
			grant.Kind = api.GrantPort
		case denial.Kind == reach.DeniedDomain && rules.Mode == reach.Allowlist && isPublicName(denial.Target) && !rules.admits(denial.Target) && !rules.isSearched(denial.Target, denials):
			grant.Kind = api.GrantDomain
		default:
			continue
		}
		if !slices.Contains(grants, grant) {
			grants = append(grants, grant)
		}
	}
	return grants
}

func (r Rules) lacksPort(port string) bool {
	return !slices.Contains(r.Ports, port) && !slices.ContainsFunc(r.Debugging, func(own uint16) bool { return strconv.Itoa(int(own)) == port })
}

func (r Rules) admits(name string) bool {
	return slices.ContainsFunc(r.Domains, func(pattern string) bool { return matches(pattern, name) })
}

func matches(pattern, name string) bool {
	parent, isWild := strings.CutPrefix(pattern, "*")
	return pattern == name || isWild && strings.HasSuffix(name, parent)
}

// isSearched reports whether a name is another that the command asked for, with a resolver's search domain after it.
func (r Rules) isSearched(name string, denials []reach.Denial) bool {
	for i := range name {
		if name[i] == '.' && (r.admits(name[:i]) || slices.Contains(denials, reach.Denial{Kind: reach.DeniedDomain, Target: name[:i]})) {
			return true
		}
	}
	return false
}

// isPublicName reports whether a name could be one HTTPS host's on the internet. The command chose it, so it may be any bytes, or a wildcard.
func isPublicName(name string) bool {
	const longest = 253
	clean, err := profiles.Domain(name)
	dot := strings.LastIndexByte(name, '.')
	return err == nil && clean == name && dot > 0 && len(name) <= longest && !strings.ContainsAny(name[:1], "*_-") && secret.Mask(name) == name &&
		!slices.Contains([]string{"local", "localhost", "localdomain", "internal", "lan", "home", "invalid"}, name[dot+1:])
}

// Verdict returns the verdict of the operation that waits for a grant. A way out of the sandbox has the highest risk.
func Verdict(grant api.Grant) snapshot.Verdict {
	level, what := intent.Medium, "the domain "+grant.Value
	if grant.Kind == api.GrantPort {
		what = "port " + grant.Value + " on the host's loopback"
	}
	reason := "was blocked from " + what + ", which approving allows for every command in this workspace"
	if warning := (hint.User{}).WayOut(grant); warning != "" {
		level, reason = intent.Critical, reason+", and that is "+warning
	}
	return snapshot.Verdict{Decision: string(api.DecidedHold), Risk: string(level), Reason: reason}
}

// Permit returns a grant as an operation's Permit holds it.
func Permit(grant api.Grant) string { return string(grant.Kind) + ":" + grant.Value }

// GrantOf returns the grant that an operation of snapshot.KindAccess waits for.
func GrantOf(op snapshot.Operation) api.Grant {
	kind, value, _ := strings.Cut(op.Permit, ":")
	return api.Grant{Workspace: op.Workspace, Kind: api.GrantKind(kind), Value: value}
}

// Settles reports whether a grant gives all that an operation waits for.
func Settles(grant api.Grant, op snapshot.Operation) bool {
	wanted := GrantOf(op)
	return op.Kind == snapshot.KindAccess && grant.Workspace == wanted.Workspace && grant.Kind == wanted.Kind && matches(grant.Value, wanted.Value)
}
