package keys

import (
	"cmp"
	"io"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dotenv"
	"clawrun/internal/format/gitconfig"
	"clawrun/internal/policy/envfile"
	"clawrun/internal/policy/placeholder"
)

// Sources are the places where a value can be read without running anything.
type Sources struct {
	// Getenv reads the user's own environment.
	Getenv   func(name string) string
	EnvFiles envfile.Set
	// Roots are where commands can write. No setting of npm's is taken from there.
	Roots []string
}

// Value returns a key's value, or "". A key that has a command of its own has no other source.
func (s Sources) Value(key Key) string {
	if key.From != "" {
		return ""
	}
	var found []string
	if key.IsNPM() {
		found = append(found, s.npmToken(key))
	}
	for _, name := range key.Variables {
		found = append(found, s.Getenv(name))
	}
	if value := firstReal(found); value != "" || key.Kind == api.GrantGitHub {
		return value
	}
	inFiles := s.inEnvFiles(key)
	for _, name := range key.Variables {
		found = append(found, inFiles[name]...)
	}
	return firstReal(found)
}

// WaysToSet says how the user can give a value to a key that has none.
func (k Key) WaysToSet() string {
	return "set " + k.Variables[0] + " where clawrun is started, list the .env file that has it under filesystem.env_files in .clawrun.toml, or grant the key again with --from 'COMMAND'"
}

// CallersValue is Value without the env files, where a command can write one.
func (s Sources) CallersValue(key Key) string {
	s.EnvFiles = envfile.Set{}
	return s.Value(key)
}

// envFileRanks lists the files whose values win in development, least first. Any other, such as .env.production, ranks below them.
var envFileRanks = []string{".env", ".env.development", ".env.local", ".env.development.local"}

// inEnvFiles returns the values that the real env files have for a key's variables, the one that counts first.
func (s Sources) inEnvFiles(key Key) map[string][]string {
	names, values := s.EnvFiles.List(), map[string][]string{}
	slices.SortStableFunc(names, func(a, b string) int { return slices.Index(envFileRanks, b) - slices.Index(envFileRanks, a) })
	for _, name := range names {
		file, err := safefs.OpenRegular(path.Join(s.EnvFiles.Workspace, name))
		if err != nil {
			continue
		}
		content, _ := io.ReadAll(io.LimitReader(file, dotenv.Largest))
		_ = file.Close()
		all := dotenv.Parse(content)
		for _, variable := range key.Variables {
			values[variable] = append(values[variable], dotenv.Lookup(all, variable))
		}
	}
	return values
}

func firstReal(values []string) string {
	for _, value := range values {
		if value = strings.TrimSpace(value); value != "" && !placeholder.In(value) {
			return value
		}
	}
	return ""
}

// Placeholders returns those that a command may have of a key, longest first. Their prefixes differ if the sources' values do.
func (s Sources) Placeholders(key Key) (all []string) {
	inFiles := s.inEnvFiles(key)
	for _, name := range key.Variables {
		for _, value := range append([]string{key.Prefix, s.Getenv(name)}, inFiles[name]...) {
			all = append(all, placeholder.For(name, value))
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

// NPMFile returns the path of the user's settings for npm.
func (s Sources) NPMFile() string {
	return cmp.Or(s.Getenv("npm_config_userconfig"), s.Getenv("NPM_CONFIG_USERCONFIG"), path.Join(s.Getenv("HOME"), ".npmrc"))
}

// NPMRegistry returns the URL of the registry that the user has chosen, or else of the public one.
func (s Sources) NPMRegistry() *url.URL {
	written := cmp.Or(s.Getenv("npm_config_registry"), s.Getenv("NPM_CONFIG_REGISTRY"), s.npmSettings()["registry"])
	if registry, err := url.Parse(written); err == nil && registry.Host != "" {
		return registry
	}
	return &url.URL{Scheme: "https", Host: api.PresetNPM.Host()}
}

// NPMTokenSettings returns the names under which the user's settings have a token for the key's host. The chosen registry's comes first.
func (s Sources) NPMTokenSettings(key Key) (names []string) {
	for name := range s.npmSettings() {
		place, isToken := strings.CutSuffix(name, ":_authToken")
		if registry, err := url.Parse(place); isToken && err == nil {
			if host, _ := CleanHost(registry.Host); host == key.Host {
				names = append(names, name)
			}
		}
	}
	registry := s.NPMRegistry()
	fit := func(name string) int {
		if place := strings.TrimSuffix(name, ":_authToken"); strings.HasPrefix("//"+registry.Host+registry.Path+"/", place) {
			return len(place)
		}
		return 0
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(fit(b)-fit(a), strings.Compare(a, b)) })
	return names
}

func (s Sources) npmToken(key Key) string {
	if names := s.NPMTokenSettings(key); names != nil {
		return s.npmSettings()[names[0]]
	}
	return ""
}

func (s Sources) npmSettings() map[string]string {
	found := safefs.Resolve(s.NPMFile(), safefs.FileType)
	if !path.IsAbs(s.NPMFile()) || found.DependsOn(s.Roots) {
		return nil
	}
	settings := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(string(gitconfig.ReadSmall(found.Path)), "\ufeff")) {
		name, value, _ := strings.Cut(line, "=")
		value, _, _ = strings.Cut(strings.ReplaceAll(value, ";", "#"), "#")
		if value = strings.Trim(value, " \t\r\n\"'"); strings.Contains(value, "${") {
			value = os.Expand(value, func(variable string) string { return s.Getenv(strings.TrimSuffix(variable, "?")) })
		}
		settings[strings.TrimSpace(name)] = value
	}
	return settings
}
