package access

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/broker/guest"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/hint"
	"clawrun/internal/policy/secret"
)

// These variables name sockets that the sandbox cannot reach. Without them, programs
// fall back to running headless instead of failing.
var desktopVariables = []string{
	"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "ICEAUTHORITY", "SESSION_MANAGER", "DBUS_SESSION_BUS_ADDRESS", "SWAYSOCK", "I3SOCK",
	"SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "GNOME_KEYRING_CONTROL", "KRB5CCNAME", "VSCODE_IPC_HOOK_CLI", "VSCODE_GIT_IPC_HANDLE",
}

func namedBy(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

func (p *Plan) filterEnvironment(granted grants.List, sockets []string) {
	allowed, wanted := granted.Values(api.GrantEnv), p.Profile.Environment
	var kept []string
	for _, variable := range p.Command.Env {
		name, value, _ := strings.Cut(variable, "=")
		withheld := namedBy(wanted.Remove, name) ||
			!namedBy(wanted.Pass, name) && !slices.Contains(sockets, value) && (slices.Contains(desktopVariables, name) || secret.InVariable(name, value))
		if !withheld || namedBy(allowed, name) {
			kept = append(kept, variable)
			continue
		}
		if p.Removed = append(p.Removed, name); strings.HasPrefix(name, "GIT_CONFIG_VALUE_") {
			kept = append(kept, name+"=") // The variable stays, empty, since git refuses to start without it.
		}
	}
	slices.Sort(p.Removed)
	p.Command.Env = kept
}

// offerTools points git and gh at the tools that implement the named grants.
func (p *Plan) offerTools(granted grants.List) {
	spec := &p.Command
	// The ssh shim is set even without a grant, so that a hint can name the host.
	// It then goes in GIT_SSH, which a repository's own core.sshCommand overrides.
	if own := spec.Getenv("GIT_SSH_COMMAND"); own != "" || granted.Has(api.GrantSSH) {
		spec.Setenv("GIT_SSH_COMMAND", guest.SSH.Path())
		if own != "" {
			spec.Setenv(guest.OwnSSHVariable, own)
		}
	} else if spec.Getenv("GIT_SSH") == "" {
		spec.Setenv("GIT_SSH", guest.SSH.Path())
	}
	for _, shim := range []struct {
		kind api.GrantKind
		tool guest.Tool
	}{{api.GrantSSH, guest.SSH}, {api.GrantGitHub, guest.GH}} {
		if granted.Has(shim.kind) && spec.Getenv("PATH") != "" {
			spec.Setenv("PATH", path.Dir(shim.tool.Path())+":"+spec.Getenv("PATH"))
		}
	}
	for _, host := range granted.Values(api.GrantGitHub) {
		p.configureGit("credential.https://"+host+".helper", "") // This clears the user's own helper, which could not reach its secrets.
		p.configureGit("credential.https://"+host+".helper", guest.Credential.Path())
	}
	if granted.Has(api.GrantSigning) {
		p.configureGit("gpg.openpgp.program", guest.GPG.Path())
		p.configureGit("gpg.ssh.program", guest.SSHKeygen.Path())
	}
}

// shims returns the scripts that take the place of some of the host's programs.
func shims() map[string]string {
	scripts := map[string]string{"/usr/bin/xdg-open": "#!/bin/sh\nexec " + guest.XDGOpen.Path() + " \"$@\"\n"}
	if safefs.FileType("/usr/bin/sudo") != 0 {
		scripts["/usr/bin/sudo"] = "#!/bin/sh\necho 'clawrun: " + hint.NoRoot + "' >&2\nexit 1\n"
	}
	return scripts
}

// offerBrowser points BROWSER at the managed browser. A Chrome that the command starts itself keeps its profile in /var/tmp.
func (p *Plan) offerBrowser() {
	if p.Command.Getenv("BROWSER") != "none" {
		p.Command.Setenv("BROWSER", guest.XDGOpen.Path())
	}
	p.Command.Setenv("CHROME_CONFIG_HOME", "/var/tmp/clawrun-browsers")
}

// quietGit keeps git from writing during read-only commands, and from leaving background processes.
func (p *Plan) quietGit() {
	if _, set := p.Command.LookupEnv("GIT_OPTIONAL_LOCKS"); !set {
		p.Command.Setenv("GIT_OPTIONAL_LOCKS", "0")
	}
	p.configureGit("gc.autoDetach", "false")
	p.configureGit("maintenance.autoDetach", "false")
}

func (p *Plan) configureGit(key, value string) {
	count, _ := strconv.Atoi(p.Command.Getenv("GIT_CONFIG_COUNT"))
	p.Command.Setenv("GIT_CONFIG_KEY_"+strconv.Itoa(count), key)
	p.Command.Setenv("GIT_CONFIG_VALUE_"+strconv.Itoa(count), value)
	p.Command.Setenv("GIT_CONFIG_COUNT", strconv.Itoa(count+1))
}
