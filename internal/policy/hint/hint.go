// Package hint finds the rule that a failed command most likely ran into, and
// says how to lift it. It only explains, so it may guess from the command's words.
package hint

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/bounds"
	"clawrun/sandbox/reach"
)

// Failure is all that is known of a command that failed.
type Failure struct {
	api.Obstacles
	Argv       []string
	Errors     string // Errors is the end of the command's stderr.
	Dir        string
	Removed    []string // Removed has the names of the variables that were taken out of its environment.
	Profile    string
	SearchPath string   // SearchPath is the user's PATH.
	Memory     []string // Memory has the patterns of the agent's own memory files.
}

// Line returns the hint, or "".
func (f Failure) Line() string {
	for _, find := range []func() string{f.sudo, f.gitOverSSH, f.docker, f.denial, f.credentials, f.processes, f.foreign, f.device, f.npmPrefix, f.pathInErrors, f.variable, f.pathInCommand} {
		if line := find(); line != "" {
			return line
		}
	}
	return ""
}

func (f Failure) user() User { return User{Home: f.Home, SearchPath: f.SearchPath, Bounds: f.Bounds} }

func (f Failure) allow(blocked string, kind api.GrantKind, value string, flags ...string) string {
	return blocked + "; " + f.user().Offer(api.Grant{Kind: kind, Value: value}, flags...)
}

func (f Failure) sudo() string {
	if !strings.Contains(f.Errors, NoRoot) && (slices.Index(f.Argv, "sudo") == 0 || f.match(`(?m)(^|: )(sudo|doas|su|pkexec): `) != nil) {
		return NoRoot
	}
	return ""
}

// NoRoot explains why sudo and its like do not work.
const NoRoot = "refused sudo, since a command cannot gain privileges in the sandbox, and no grant lifts that; " +
	"do without it, as by installing into the project or the home directory, or write sudo in the command line itself and not in a script, which asks the user to run that line unless policy.unattended is set"

// gitOverSSH explains a refused git connection. It is tried early, since granting only ssh's port would not be enough.
func (f Failure) gitOverSSH() string {
	for _, denial := range slices.Backward(f.Denials) {
		if denial.Kind == api.DeniedSSH {
			return f.allow("blocked git's use of the user's SSH keys for "+denial.Target, api.GrantSSH, denial.Target)
		}
	}
	return ""
}

// denial explains the latest denial that the command complained of, or else the latest of all.
func (f Failure) denial() string {
	denials := slices.Clone(f.Denials)
	if slices.Reverse(denials); len(denials) == 0 {
		return ""
	}
	denial := denials[max(0, slices.IndexFunc(denials, func(d reach.Denial) bool {
		return d.Kind == reach.DeniedMemory || d.Kind == reach.DeniedProcesses || strings.Contains(f.Errors, d.Target)
	}))]
	switch target := denial.Target; {
	case denial.Kind == reach.DeniedPort && slices.ContainsFunc(f.Debugging, func(port uint16) bool { return fmt.Sprint(port) == target }):
		return "blocked port " + target + ", the managed browser's debugging port; use `clawrun browser`" + f.orDebugging()
	case denial.Kind == reach.DeniedPort:
		return f.allow("blocked port "+target+" on the host's loopback, which is not in the profile's host_ports", api.GrantPort, target) + f.waiting(target) + f.orDatabase(api.GrantPort, target)
	case denial.Kind == reach.DeniedSocket && safefs.WithinAny(safefs.Resolve(target, safefs.FileType).Path, f.Sealed):
		return "blocked " + target + ", which is clawrun's own and cannot be allowed; run clawrun's verbs outside"
	case denial.Kind == reach.DeniedSocket && safefs.WithinAny(target, f.Roots):
		return "blocked the host's socket " + target + ", which cannot be allowed inside the workspace; have the server put it elsewhere, or use its port"
	case denial.Kind == reach.DeniedSocket:
		return f.allow("blocked the host's socket "+target, api.GrantSocket, target) + f.orDatabase(api.GrantSocket, target)
	case denial.Kind == reach.DeniedAbstract:
		return "blocked the host's abstract socket @" + target + ", which cannot be allowed; use the service's socket file or port, or run this outside clawrun"
	case denial.Kind == reach.DeniedAddress:
		return f.allow("blocked the connection to "+target+", "+f.whyBlocked(target), api.GrantAddress, target) + f.orDatabase(api.GrantAddress, target)
	case denial.Kind == reach.DeniedDomain && f.Mode != reach.None:
		// A resolver also tries the name with each search domain after it.
		for _, other := range denials {
			if other.Kind == reach.DeniedDomain && strings.HasPrefix(target, other.Target+".") {
				target = other.Target
			}
		}
		return f.allow("blocked "+target+", which is not on the profile's allowlist", api.GrantDomain, target) + f.waiting(target)
	case denial.Kind == reach.DeniedProtocol && f.Bounds != nil && f.Bounds.Domains.Set:
		return "blocked a connection to port " + target + " that is not HTTPS on port 443; use that, since " + bounds.Says(f.Bounds, "sets an allowlist")
	case denial.Kind == reach.DeniedProtocol:
		return "blocked a connection to port " + target + " that is not HTTPS on port 443, which is all that an allowlist admits; " +
			"use that, or connect by address, which the user can then allow"
	case denial.Kind == reach.DeniedOpened && strings.HasPrefix(target, "localhost:"):
		return "blocked a connection to " + target + ", which has a key or a rule, since clawrun could not see its requests; " +
			"use http://" + target + ", with localhost in NO_PROXY if a proxy is set"
	case denial.Kind == reach.DeniedOpened:
		return "blocked a connection to " + target + ", whose host has a key or a rule, since clawrun could not see its requests; " +
			"use https:// with the host's own name and no final dot, directly or through an HTTP proxy's CONNECT"
	case denial.Kind == reach.DeniedMemory:
		bytes, _ := strconv.ParseFloat(target, 64)
		return f.limit("memory", units.BytesSize(bytes))
	case denial.Kind == reach.DeniedProcesses:
		return f.limit("processes", target)
	default:
		return fmt.Sprintf("blocked %s, since network.mode is \"none\" here and no grant lifts that; %s", target,
			cmp.Or(bounds.Fixes(f.Bounds, "network.mode"), "the user can change it in the profile "+f.Profile+" or in .clawrun.toml"))
	}
}

func (f Failure) orDebugging() string {
	if fixed := bounds.Fixes(f.Bounds, "browser.cdp"); fixed != "" {
		return ", since " + fixed
	}
	return ", or the user can set browser.cdp = true in the profile, which gives commands the whole browser and its logins, whatever browser.level says"
}

// orDatabase offers a database's grant only where the ceiling would allow it.
func (f Failure) orDatabase(kind api.GrantKind, target string) string {
	if f.Bounds != nil && (slices.Contains(f.Bounds.Forbidden, api.GrantDatabase) || !bounds.Listed(f.Bounds, api.Grant{Kind: kind, Value: target})) {
		return ""
	}
	return orDatabase(kind, target)
}

// mayOfferKey reports whether the ceiling leaves both ways to pass a variable, whatever the key's host is.
func (f Failure) mayOfferKey(name string) bool {
	return f.Bounds == nil || !f.Bounds.Domains.Set && !slices.Contains(f.Bounds.Forbidden, api.GrantKey) && bounds.Refusal(f.Bounds, api.Grant{Kind: api.GrantEnv, Value: name}) == ""
}

// waiting names the held operation that asks the user for a domain or a port, if there is one.
func (f Failure) waiting(target string) string {
	if f.Held[target] == "" {
		return ""
	}
	return fmt.Sprintf("; the request is held as %[1]s, so `clawrun approve %[1]s` does the same", f.Held[target])
}

func (f Failure) whyBlocked(target string) string {
	if address, _ := netip.ParseAddrPort(target); f.Mode == reach.Allowlist && !address.Addr().IsPrivate() {
		return "since an allowlist admits only its domains' public addresses, by name"
	}
	return "which is private or the host's own"
}

func (f Failure) limit(key, value string) string {
	return fmt.Sprintf("the command reached its limit on %s, %s; %s", key, value,
		cmp.Or(bounds.Fixes(f.Bounds, "limits."+key), "the user can raise limits."+key+" in the profile "+f.Profile+" or in .clawrun.toml"))
}

func (f Failure) match(pattern string) []string {
	return regexp.MustCompile(pattern).FindStringSubmatch(f.Errors)
}

// processes explains a failed fork on a host where no cgroup reports that the limit was reached.
func (f Failure) processes() string {
	if f.Processes > 0 && f.match(`(?i)cannot fork|resource temporarily unavailable|EAGAIN`) != nil {
		return f.limit("processes", strconv.Itoa(f.Processes))
	}
	return ""
}

func (f Failure) foreign() string {
	const cause = "an overlay cannot change a file or directory of another owner or group; "
	line := f.match(`(?i).*(?:value too large for defined data type|EOVERFLOW).*`)
	if line == nil {
		return ""
	}
	// Home is read-only for a live command.
	if slices.ContainsFunc(f.mentioned(line[0]), func(found safefs.Resolution) bool {
		return found.Missing == "" && safefs.Within(found.Path, resolved(f.Home)) && !safefs.WithinAny(found.Path, f.Roots)
	}) {
		return cause + "ask the user to make this change outside clawrun"
	} else if f.CouldBeLive {
		return cause + "put `clawrun --live --` before the command, also from inside"
	}
	return ""
}

func (f Failure) credentials() string {
	if !strings.Contains(f.Errors, "fatal: ") && !strings.Contains(f.Errors, "gh auth login") || strings.Contains(f.Errors, "clawrun: ") {
		return ""
	}
	if asked := f.match(`could not read (?:Username|Password) for 'https://(?:[^@']*@)?([^/']+)|gh auth login`); asked != nil {
		host := cmp.Or(asked[1], "github.com")
		if host == "github.com" {
			asked[1] = "" // That is the grant's default.
		}
		return f.allow("blocked the user's credentials for "+host, api.GrantGitHub, asked[1])
	}
	if !f.Signs && f.match(`gpg failed to sign|unable to sign the tag|Couldn't load public key|Couldn't get agent socket`) != nil {
		return f.allow("blocked the user's signing key", api.GrantSigning, "")
	}
	return ""
}

func (f Failure) variable() string {
	text := f.Errors + "\n" + strings.Join(f.Argv, "\n")
	for _, name := range f.Removed {
		if strings.Contains(text, name) && regexp.MustCompile(`\b`+regexp.QuoteMeta(strings.ToValidUTF8(name, ""))+`\b`).MatchString(text) {
			offer := f.user().Offer(api.Grant{Kind: api.GrantEnv, Value: name})
			if grant := keyGrant(name); grant != "" && f.mayOfferKey(name) {
				offer = "to let commands send it to its server unseen, the user runs `clawrun allow key " + grant + "` in this workspace, outside clawrun, or `clawrun allow env " + name + "` to let them read it"
			}
			return "removed the variable " + name + " from the command's environment; " + offer
		}
	}
	return ""
}
