package access

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/gitconfig"
	"clawrun/profiles"
	"clawrun/sandbox/reach"
)

func (p *Planner) network(profile profiles.Profile, workspace string) reach.Network {
	wanted, granted := profile.Network, p.grants.Of(workspace)
	rules := reach.Network{Mode: reach.Mode(wanted.Mode), AllHostPorts: wanted.AllHostPorts, Domains: slices.Concat(wanted.Allow, granted.Values(api.GrantDomain))}
	rules.Published = publishedBy(granted.Values(api.GrantDocker))
	for _, port := range wanted.HostPorts {
		rules.HostPorts = append(rules.HostPorts, uint16(port))
	}
	for host, port := range p.Debugging() {
		if rules.ExceptPorts = append(rules.ExceptPorts, port); profile.Browser.CDP && (host == "" || NamesHost(profile, host)) {
			rules.HostPorts = append(rules.HostPorts, port)
		}
	}
	for _, written := range granted.Values(api.GrantPort) {
		if port, err := strconv.ParseUint(written, 10, 16); err == nil {
			rules.HostPorts = append(rules.HostPorts, uint16(port))
		}
	}
	for _, written := range slices.Concat(wanted.Addresses, granted.Values(api.GrantAddress)) {
		if prefix, port, err := profiles.Address(written); err == nil {
			rules.Ranges = append(rules.Ranges, reach.Range{Prefix: prefix, Port: port})
		}
	}
	for _, written := range granted.Values(api.GrantGitHub) {
		host, _ := api.ParseHost(written)
		if rules.Domains = append(rules.Domains, host.Name); host.Name == "github.com" {
			rules.Domains = append(rules.Domains, "*.github.com", "*.githubusercontent.com")
		}
	}
	rules.Endpoints = append(rules.Endpoints, keyedServices(granted)...)
	admitRuled(&rules, profile)
	rules.Opened = intercepted(profile, granted)
	addDatabases(&rules, p.grants.All(), workspace)
	return rules
}

// NamesHost reports whether commands may use the browser on another machine.
func NamesHost(profile profiles.Profile, host string) bool {
	return slices.ContainsFunc(profile.Browser.Hosts, func(written string) bool {
		named, _ := api.ParseHost(written)
		return named.String() == host
	})
}

var (
	mirrorVariable = regexp.MustCompile(`(?i)^(go)?proxy$|_proxy$|registr|index|mirror|^gosumdb$|^rustup_.*(server|root)$|channel`)
	mirrorFiles    = []string{
		"~/.npmrc", "$NPM_CONFIG_USERCONFIG", "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "~/.yarnrc", "~/.yarnrc.yml", "~/.config/pnpm/rc",
		"~/.bunfig.toml", "~/.config/pip/pip.conf", "~/.pip/pip.conf", "$PIP_CONFIG_FILE", "/etc/pip.conf", "~/.config/uv/uv.toml", "/etc/uv/uv.toml",
		"~/.condarc", "~/.config/go/env", "$GOENV", "~/.cargo/config.toml", "$CARGO_HOME/config.toml", "~/.m2/settings.xml", "~/.gemrc", "~/.bundle/config",
	}
	settingURL   = regexp.MustCompile(`\b(https?|socks[45][ah]?)://[^\s"'<>,|]+`)
	defaultPorts = map[string]uint16{"http": 80, "https": 443}
)

// services returns the proxies and package mirrors that the user's settings
// name. It ignores any settings file that a command could have written.
func services(env []string, places profiles.Places, roots []string) []reach.Service {
	var lines []string
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasSuffix(strings.ToLower(name), "_proxy") && !strings.Contains(value, "://") {
			value = "http://" + value
		}
		if mirrorVariable.MatchString(name) && !strings.EqualFold(name, "no_proxy") {
			lines = append(lines, value)
		}
	}
	for _, name := range places.Expand(mirrorFiles) {
		lines = slices.AppendSeq(lines, strings.Lines(string(readSettings(name, roots))))
	}
	for _, name := range places.Expand([]string{"~/.gitconfig", "~/.config/git/config"}) {
		settings, _ := gitconfig.Parse(readSettings(name, roots))
		for _, setting := range settings {
			if setting.Name == "proxy" {
				lines = append(lines, setting.Value)
			}
		}
	}
	var found []reach.Service
	for _, line := range lines {
		if strings.IndexAny(strings.TrimSpace(line), "#;") == 0 {
			continue
		}
		for _, written := range settingURL.FindAllString(line, -1) {
			if service, valid := serviceAt(written); valid && !slices.Contains(found, service) {
				found = append(found, service)
			}
		}
	}
	return found
}

// readSettings returns a file's content, unless a command could have written it.
func readSettings(name string, roots []string) []byte {
	if found := safefs.Resolve(name, safefs.FileType); !found.DependsOn(roots) {
		return gitconfig.ReadSmall(found.Path)
	}
	return nil
}

func serviceAt(written string) (reach.Service, bool) {
	address, err := url.Parse(written)
	if err != nil {
		return reach.Service{}, false
	}
	service := reach.Service{Host: strings.ToLower(address.Hostname()), Port: defaultPorts[address.Scheme]}
	if port, err := strconv.ParseUint(address.Port(), 10, 16); err == nil {
		service.Port = uint16(port)
	} else if service.Port == 0 {
		service.Port = 1080
	}
	return service, service.Host != ""
}
