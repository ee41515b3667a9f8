package access

import (
	"crypto/x509"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/gitconfig"
	"clawrun/internal/policy/trust"
	"clawrun/profiles"
	"clawrun/sandbox/command"
)

// bundleSetting is a line of a tool's settings that names a file of authorities.
type bundleSetting struct {
	file, bundle string
	// variable overrides the setting, if one does.
	variable string
	// scoped is set if the setting holds only for some hosts.
	scoped bool
}

var (
	bundleLine = regexp.MustCompile(`(?m)^[ \t]*(?:--|http\.)?(cafile|httpsCaFilePath|cert|cainfo|ca_bundle|cacert)(?:[ \t]*[=:][ \t]*|[ \t]+)["']?([^"'\r\n]*[^"'\s])`)
	// bundleKeys has each tool's key, its variable, and its files. A relative file is the workspace's.
	bundleKeys = []struct {
		key, variable string
		files         []string
	}{
		{"cafile", npmBundle, []string{"~/.npmrc", "$NPM_CONFIG_USERCONFIG", "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "~/.config/pnpm/rc", "~/.yarnrc", ".npmrc"}},
		{"httpsCaFilePath", "YARN_HTTPS_CA_FILE_PATH", []string{"~/.yarnrc.yml", ".yarnrc.yml"}},
		{"cert", pipBundle, []string{"~/.config/pip/pip.conf", "~/.pip/pip.conf", "$PIP_CONFIG_FILE", "/etc/pip.conf"}},
		{"cainfo", cargoBundle, []string{"~/.cargo/config.toml", "$CARGO_HOME/config.toml", ".cargo/config.toml"}},
		{"ca_bundle", awsBundle, []string{"~/.aws/config", "$AWS_CONFIG_FILE"}},
		{"cacert", "", []string{"~/.curlrc", "~/.config/curlrc"}},
	}
	gitSettingsFiles = []string{"/etc/gitconfig", "~/.config/git/config", "~/.gitconfig", "$GIT_CONFIG_GLOBAL", ".git/config"}
)

// bundleSettings returns what the settings of the usual tools say about whom to trust.
func bundleSettings(places profiles.Places) (found []bundleSetting) {
	add := func(setting bundleSetting) {
		if below, inHome := strings.CutPrefix(setting.bundle, "~/"); inHome {
			setting.bundle = path.Join(places.Home, below)
		} else if !path.IsAbs(setting.bundle) {
			setting.bundle = path.Join("/", places.Workspace, setting.bundle)
		}
		found = append(found, setting)
	}
	for _, tool := range bundleKeys {
		for _, name := range places.Expand(tool.files) {
			for _, line := range bundleLine.FindAllStringSubmatch(strings.TrimPrefix(string(gitconfig.ReadSmall(name)), "\ufeff"), -1) {
				if line[1] == tool.key {
					add(bundleSetting{file: name, bundle: line[2], variable: tool.variable})
				}
			}
		}
	}
	for _, name := range places.Expand(gitSettingsFiles) {
		for _, setting := range gitconfig.Read(name) {
			if setting.Section == "http" && setting.Name == "sslcainfo" {
				add(bundleSetting{file: name, bundle: setting.Value, variable: gitBundle, scoped: setting.Subsection != ""})
			}
		}
	}
	return found
}

// userRoots returns the authorities against which a real server is verified: the system's, and those that the user's environment
// and settings name. Whoever adds one can be sent a key, so nothing counts that a command could have written.
func (p *Planner) userRoots(plan *Plan, user *command.Spec) *x509.CertPool {
	files := &plan.Sandbox.Files
	writable := slices.Clone(files.Roots)
	if files.RealCaches {
		for _, dir := range slices.Concat(files.Caches, files.Prefixes) {
			writable = append(writable, safefs.Resolve(dir, safefs.FileType).Path)
		}
	}
	resolve := func(name string) (string, bool) {
		if !path.IsAbs(name) {
			name = path.Join(user.Dir, name)
		}
		found := safefs.Resolve(name, safefs.FileType)
		return found.Path, !found.DependsOn(writable)
	}
	names, dirs := []string{trust.SystemBundle()}, filepath.SplitList(user.Getenv("SSL_CERT_DIR"))
	if names[0] == "" {
		dirs = append(dirs, "/etc/ssl/certs")
	}
	for _, variable := range bundleVariables {
		names = append(names, user.Getenv(variable))
	}
	for _, setting := range bundleSettings(profiles.Places{Home: files.Home, Workspace: plan.Sandbox.Workspace, Getenv: user.Getenv}) {
		if _, safe := resolve(setting.file); safe && !setting.scoped {
			names = append(names, setting.bundle)
		}
	}
	for _, written := range dirs {
		if dir, safe := resolve(written); safe && written != "" {
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				names = append(names, path.Join(dir, entry.Name()))
			}
		}
	}
	var parts []trust.Bundle
	for _, name := range names {
		if file, safe := resolve(name); safe {
			if bundle := p.bundles.Read(file); bundle.PEM != "" && !slices.Contains(parts, bundle) {
				parts = append(parts, bundle)
			}
		}
	}
	return p.bundles.Pool(parts)
}
