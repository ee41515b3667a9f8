package api

import (
	"slices"
	"time"
)

// KeyValue is the real value of a key. It is kept in memory only.
type KeyValue struct {
	User   string // User is the account that a token from git's credential helper belongs to.
	Secret string
}

// KeyPatience is how long a command may take to print a key, which may include asking the user for a passphrase.
const KeyPatience = 2 * time.Minute

// BrokeredKeys has the client start a helper that fetches keys after it has exited, on the one descriptor.
const BrokeredKeys GrantKind = "key-helper"

// KeyPreset is the name of a key whose variables and host are known.
type KeyPreset string

// These are the presets. That of GitHub is stored as a grant of the kind github.
const (
	PresetGitHub    KeyPreset = "github"
	PresetNPM       KeyPreset = "npm"
	PresetOpenAI    KeyPreset = "openai"
	PresetAnthropic KeyPreset = "anthropic"
)

var presets = []struct {
	name      KeyPreset
	host      string
	variables []string
}{
	{PresetGitHub, "github.com", []string{"GH_TOKEN", "GITHUB_TOKEN"}},
	{PresetNPM, "registry.npmjs.org", []string{"NPM_TOKEN", "NODE_AUTH_TOKEN"}},
	{PresetOpenAI, "api.openai.com", []string{"OPENAI_API_KEY"}},
	{PresetAnthropic, "api.anthropic.com", []string{"ANTHROPIC_API_KEY"}},
}

// Host returns the preset's usual host, or "" if there is no such preset.
func (p KeyPreset) Host() string {
	for _, preset := range presets {
		if preset.name == p {
			return preset.host
		}
	}
	return ""
}

// Variables returns the preset's variables, or nil if there is no such preset.
func (p KeyPreset) Variables() []string {
	for _, preset := range presets {
		if preset.name == p {
			return preset.variables
		}
	}
	return nil
}

// PresetOf returns the preset that has a variable, or "".
func PresetOf(variable string) KeyPreset {
	for _, preset := range presets {
		if slices.Contains(preset.variables, variable) {
			return preset.name
		}
	}
	return ""
}
