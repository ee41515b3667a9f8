package access

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/broker/guest"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/hint"
)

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

var sshWithSettings = regexp.MustCompile(`(?s)\bssh\b.*\s-\w*F`)

// adaptTo makes up for what the user's IDs cannot do in the sandbox.
func (p *Plan) adaptTo(uid int, granted grants.List) {
	spec := &p.Command
	if uid == 0 {
		// Root cannot chown here, and tar would fail on every archive that someone else made.
		spec.Setenv("TAR_OPTIONS", strings.TrimSpace("--no-same-owner "+spec.Getenv("TAR_OPTIONS")))
	} else if !granted.Has(api.GrantSSH) && sshWithSettings.MatchString(strings.Join(spec.Argv, " ")+" "+spec.Getenv(guest.OwnSSHVariable)) && onPath("ssh", spec.Getenv("PATH")) {
		// The shim gets ssh to accept the files of root's that these settings include. The view sees to the usual settings.
		spec.Setenv("PATH", path.Dir(guest.SSH.Path())+":"+spec.Getenv("PATH"))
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

// quietUV tells uv to copy from its cache. No hard link leads from there to the workspace, and uv would warn at each install.
func (p *Plan) quietUV() {
	if p.Command.Getenv("UV_LINK_MODE") == "" && onPath("uv", p.Command.Getenv("PATH")) {
		p.Command.Setenv("UV_LINK_MODE", "copy")
	}
}

func (p *Plan) configureGit(key, value string) {
	count, _ := strconv.Atoi(p.Command.Getenv(gitCount))
	p.Command.Setenv(gitKey+strconv.Itoa(count), key)
	p.Command.Setenv(gitValue+strconv.Itoa(count), value)
	p.Command.Setenv(gitCount, strconv.Itoa(count+1))
}
