package access

import (
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/bounds"
	"clawrun/internal/policy/grants"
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

// filterEnvironment takes out the variables that the command must not have, and leaves the rest in working order.
func (p *Plan) filterEnvironment(granted grants.List, sockets []string) {
	allowed, wanted := granted.Values(api.GrantEnv), p.Profile.Environment
	withholds := func(name string, sensitive bool) bool {
		return bounds.Removes(p.Bounds, name) || (namedBy(wanted.Remove, name) || sensitive && !namedBy(wanted.Pass, name)) && !namedBy(allowed, name)
	}
	given, databases := p.Command, databasesOf(p.Profile, granted)
	p.Command.Env = nil
	for _, variable := range given.Env {
		name, value, _ := strings.Cut(variable, "=")
		sensitive := !slices.Contains(sockets, value) && (slices.Contains(desktopVariables, name) || secret.InVariable(name, value) && !databases.logInWith(&given, name, value))
		if number, isValue := strings.CutPrefix(name, gitValue); isValue {
			sensitive = sensitive || isSecretGitValue(given.Getenv(gitKey+number), value)
		} else if name == gitParameters && !namedBy(wanted.Remove, name) {
			if harmless := withoutSecretGitSettings(value); harmless != value && withholds(name, true) {
				p.Removed, variable = append(p.Removed, name), name+"="+harmless
			}
			sensitive = false
		}
		if withholds(name, sensitive) {
			p.Removed = append(p.Removed, name)
		} else {
			p.Command.Env = append(p.Command.Env, variable)
		}
	}
	if p.Removed == nil {
		return
	}
	// A client certificate without its key fails every connection, even one that needs neither.
	p.Command.Env = slices.DeleteFunc(p.Command.Env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		start := strings.TrimSuffix(strings.TrimSuffix(name, "_CERTIFICATE"), "_CERT")
		orphaned := start != name && slices.Contains(p.Removed, start+"_KEY") && withholds(name, true)
		if orphaned {
			p.Removed = append(p.Removed, name)
		}
		return orphaned
	})
	slices.Sort(p.Removed)
	if slices.ContainsFunc(p.Removed, isNumberedGitSetting) {
		p.renumberGitSettings()
	}
}

// These variables pass settings to git.
const (
	gitCount      = "GIT_CONFIG_COUNT"
	gitKey        = "GIT_CONFIG_KEY_"
	gitValue      = "GIT_CONFIG_VALUE_"
	gitParameters = "GIT_CONFIG_PARAMETERS"
)

func isNumberedGitSetting(variable string) bool {
	return strings.HasPrefix(variable, gitCount) || strings.HasPrefix(variable, gitKey) || strings.HasPrefix(variable, gitValue)
}

func isSecretGitValue(key, value string) bool {
	return secret.InVariable(gitValue, value) || secret.InVariable(key[strings.LastIndexByte(key, '.')+1:], value)
}

// renumberGitSettings closes the gaps in git's numbered settings, since git refuses to start if a key or value is missing.
func (p *Plan) renumberGitSettings() {
	before := p.Command
	count, _ := strconv.Atoi(before.Getenv(gitCount))
	p.Command.Env = slices.DeleteFunc(slices.Clone(before.Env), isNumberedGitSetting)
	for number := range min(count, len(before.Env)+len(p.Removed)) {
		key, hasKey := before.LookupEnv(gitKey + strconv.Itoa(number))
		if value, hasValue := before.LookupEnv(gitValue + strconv.Itoa(number)); hasKey && hasValue {
			p.configureGit(key, value)
		}
	}
}

// gitParameter matches one setting of `git -c`, which is 'key'='value' or 'key=value' in the shell's quoting.
var gitParameter = regexp.MustCompile(`(?:'[^']*'|\\.|[^\s'])+`)

func withoutSecretGitSettings(parameters string) string {
	settings := gitParameter.FindAllString(parameters, -1)
	harmless := slices.DeleteFunc(slices.Clone(settings), func(setting string) bool {
		key, value, found := strings.Cut(setting, "'='")
		if !found {
			key, value, _ = strings.Cut(setting, "=")
		}
		return secret.InVariable(gitKey, key) || isSecretGitValue(strings.Trim(key, "'"), strings.Trim(value, "'"))
	})
	if len(harmless) == len(settings) {
		return parameters
	}
	return strings.Join(harmless, " ")
}

// keepReferenced gives an empty value to each removed variable that the project's registry
// settings refer to. Yarn refuses to run at all if one is not set.
func (p *Plan) keepReferenced(workspaceDir string) {
	const longest = 64 << 10
	if p.Removed == nil || workspaceDir == "" {
		return
	}
	for _, name := range []string{".npmrc", ".yarnrc.yml"} {
		file, err := safefs.OpenRegular(path.Join(workspaceDir, name))
		if err != nil {
			continue
		}
		settings, _ := io.ReadAll(io.LimitReader(file, longest))
		_ = file.Close()
		for _, removed := range p.Removed {
			if _, set := p.Command.LookupEnv(removed); !set && strings.Contains(string(settings), "${"+removed+"}") {
				p.Command.Setenv(removed, "")
			}
		}
	}
}
