package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// normalize checks every value, and brings it into its one spelling.
func (f *file) normalize() error {
	lists := f.lists()
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		clean := cleanPath
		switch {
		case key == "live.commands":
			clean = cleanCommand
		case key == "browser.hosts":
			clean = cleanHost
		case key == "network.allow":
			clean = Domain
		case key == "network.addresses":
			clean = cleanAddress
		case strings.HasPrefix(key, "environment."):
			clean = VariablePattern
		case strings.HasPrefix(key, "policy."):
			clean = func(written string) (string, error) { return cleanPolicyItem(key, written) }
		}
		for i, written := range *lists[key] {
			cleaned, err := clean(written)
			if err == nil && strings.HasPrefix(key, "filesystem.") {
				err = checkPattern(cleaned, slices.Contains([]string{"filesystem.hidden", "filesystem.redacted", "filesystem.disposable", "filesystem.settings", "filesystem.installs", "filesystem.env_files"}, key))
			}
			if err == nil && key == "filesystem.disposable" && strings.IndexAny(cleaned, "/~$") == 0 {
				err = errors.New("is not relative; write it like *.pyc or build/cache, which match at any depth")
			}
			if err == nil && key == "filesystem.env_files" && (strings.IndexAny(cleaned, "/~$!") == 0 || cleaned == "." || strings.HasPrefix(cleaned+"/", "../")) {
				err = errors.New("is not a file in the workspace; write it like .env or apps/*/.env")
			}
			if err != nil {
				return f.problem(key, written, "%s: %q %v", key, written, err)
			}
			(*lists[key])[i] = cleaned
		}
	}
	for _, port := range f.Network.HostPorts {
		if port < 1 || port > 65535 {
			return f.problem("network.host_ports", strconv.Itoa(port), "network.host_ports: %d is not a port; use 1 to 65535", port)
		}
	}
	if f.sets("network.mode") && !slices.Contains(modes, f.Network.Mode) {
		return f.problem("network.mode", "", "network.mode is %q; use one of %q", f.Network.Mode, modes)
	}
	if outside := f.Filesystem.Outside; f.sets("filesystem.outside") && outside != Hold && outside != ReadOnly {
		return f.problem("filesystem.outside", "", "filesystem.outside is %q; use %q or %q", outside, Hold, ReadOnly)
	}
	if f.sets("limits.processes") && f.Limits.Processes < 1 {
		return f.problem("limits.processes", "", "limits.processes is %d; use 1 or more, or leave it out", f.Limits.Processes)
	}
	return cmp.Or(f.checkRules(), f.checkBrowser(), f.checkPolicy(), f.checkApproval(), f.checkSupervisor(), f.checkAgents())
}

func (f *file) checkBrowser() error {
	endpoint, err := url.Parse(f.Browser.SearchURL)
	switch b := f.Browser; {
	case f.sets("browser.level") && (b.Level < 1 || b.Level > 3):
		return f.problem("browser.level", "", "browser.level is %d; use 1, 2 or 3", b.Level)
	case f.sets("browser.port") && (b.Port < 1024 || b.Port > 65535):
		return f.problem("browser.port", "", "browser.port is %d; use 1024 to 65535", b.Port)
	case strings.Contains(b.Program, "/") && b.Program[0] != '/' && !strings.HasPrefix(b.Program, "~/"):
		return f.problem("browser.program", "", "browser.program is %q; use a name on PATH, or an absolute path", b.Program)
	case !slices.Contains([]string{"", "searxng", "brave"}, b.Search):
		return f.problem("browser.search", "", `browser.search is %q; use "searxng" or "brave"`, b.Search)
	case b.SearchURL != "" && (err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https"):
		return f.problem("browser.search_url", "", "browser.search_url is %q; write it like http://localhost:8888/search", b.SearchURL)
	}
	return nil
}

func cleanHost(written string) (string, error) {
	if written == "" || written[0] == '-' || strings.ContainsAny(written, " \t\n/*") {
		return "", errors.New("is not an SSH host; write it like me@desktop or me@desktop:2222")
	}
	return written, nil
}

func (f *file) sets(key string) bool { return f.lines[key] != 0 }

// checkPattern refuses what would be taken for a pattern, and match nothing.
func checkPattern(name string, starAllowed bool) error {
	switch {
	case !starAllowed && strings.Contains(name, "*"):
		return errors.New("has a *, which only hidden, redacted, disposable, settings, installs, env_files and policy paths can have; name each path")
	case starAllowed && (strings.Contains(name, "**") || strings.ContainsAny(name, "?[{")):
		return errors.New("has **, ?, [ or {; the only pattern is a single *, for any part of one name")
	}
	return nil
}

func cleanPath(written string) (string, error) {
	switch {
	case strings.TrimSpace(written) == "", strings.ContainsRune(written, 0):
		return "", errors.New("is not a path; remove it")
	case written != strings.TrimSpace(written):
		return "", errors.New("begins or ends with a space; remove the space")
	case written[0] == '~' && written != "~" && written[1] != '/':
		return "", errors.New("names another user's home; write its absolute path")
	}
	start, rest, _ := strings.Cut(written, "/")
	if start != "~" && !strings.HasPrefix(start, "$") {
		return path.Clean(written), nil
	}
	if name, braced := strings.CutPrefix(start, "${"); braced {
		start = "$" + strings.TrimSuffix(name, "}")
	}
	if start == "$HOME" {
		start = "~"
	}
	// The rest is cleaned separately, so that ".." does not remove the variable.
	return strings.TrimSuffix(start+"/"+path.Clean("./"+rest), "/."), nil
}

// Domain checks a domain name, which may begin with "*.", and returns it in lower case.
func Domain(written string) (string, error) {
	domain := strings.TrimSuffix(strings.ToLower(written), ".")
	if _, err := netip.ParseAddr(domain); err == nil {
		return "", errors.New("is an address, not a domain; list it under network.addresses, or run `clawrun allow address`")
	}
	for label := range strings.SplitSeq(strings.TrimPrefix(domain, "*."), ".") {
		if label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return "", errors.New("is not a domain; write it like example.com or *.example.com, in ASCII, with no scheme, port or path")
		}
	}
	return domain, nil
}

// Template checks the template of a command, in which a {placeholder} stands for a name.
func Template(written string) (string, error) {
	switch template := strings.TrimSpace(written); {
	case template == "", template[0] == '{':
		return "", errors.New("does not begin with a program's name; write it in quotes, like 'rm -r reports/{name}'")
	case strings.Count(template, "{") != strings.Count(template, "}"):
		return "", errors.New("has a brace without its partner; write a placeholder like {name}")
	default:
		return template, nil
	}
}

// VariablePattern checks a variable's name, in which * stands for any text.
func VariablePattern(written string) (string, error) {
	if written == "" || strings.ContainsAny(written, "=$/[\\ \x00") {
		return "", errors.New("is not a variable's name; write it like NPM_TOKEN or AWS_*, with no $ and no value")
	}
	return written, nil
}

// Address reads an address, a range like 10.0.0.0/8, or an address with a port.
// The port is 0 if there is none.
func Address(written string) (netip.Prefix, uint16, error) {
	if prefix, err := netip.ParsePrefix(written); err == nil && !prefix.Addr().Is4In6() {
		return prefix.Masked(), 0, nil
	}
	target, err := netip.ParseAddrPort(written)
	if address, bareErr := netip.ParseAddr(written); bareErr == nil {
		target = netip.AddrPortFrom(address, 0)
	} else if err != nil || target.Port() == 0 {
		return netip.Prefix{}, 0, errors.New("is not an address; write it like 10.0.0.5, 10.0.0.5:5432 or 10.0.0.0/24")
	}
	address := target.Addr().Unmap().WithZone("")
	if address.IsLoopback() {
		return netip.Prefix{}, 0, fmt.Errorf("is the host's loopback; name its port alone, under network.host_ports or with `clawrun allow port`")
	}
	return netip.PrefixFrom(address, address.BitLen()), target.Port(), nil
}

func cleanCommand(written string) (string, error) {
	if command := strings.Join(strings.Fields(written), " "); command != "" {
		return command, nil
	}
	return "", errors.New("is not a command; remove it")
}

func cleanAddress(written string) (string, error) {
	_, _, err := Address(written)
	return written, err
}
