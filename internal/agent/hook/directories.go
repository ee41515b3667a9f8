package hook

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/json5"
)

// GivenDirectories returns the directories that the user gave the agent, on its command line and in its settings.
// The paths are absolute, and unresolved. Only settings whose changes are held count, and start is where the agent was started.
func (e Event) GivenDirectories(agent Process, start string) (dirs []string) {
	var names []string
	switch e.Agent {
	case Claude:
		names = append(agent.values("--add-dir", true), claudeDirectories(agent, start)...)
	case Codex:
		var config struct {
			Sandbox struct {
				Roots []string `toml:"writable_roots"`
			} `toml:"sandbox_workspace_write"`
		}
		_ = toml.Unmarshal([]byte(safefs.PeekText(codexDir()+"/config.toml")), &config) // Codex does not start with a faulty file.
		names = append(agent.values("--add-dir", false), config.Sandbox.Roots...)
	case Gemini:
		// A project's settings do not count, since Gemini CLI ignores them unless the user trusts the folder.
		for _, list := range agent.values("--include-directories", false) {
			names = append(names, strings.Split(list, ",")...)
		}
		names = append(names, listAt(safefs.PeekText(geminiDir()+"/settings.json"), "context", "includeDirectories")...)
	default:
	}
	for _, name := range names {
		if name = trimmed(start, name); name != "" {
			dirs = append(dirs, absolute(start, inHome(start, name)))
		}
	}
	return dirs
}

func claudeDirectories(agent Process, start string) (names []string) {
	// A file that --settings names is left out, since a command may be able to write it.
	settings := append(agent.values("--settings", false), safefs.PeekText(claudeManagedSettings))
	chosen := agent.values("--setting-sources", false)
	for _, source := range []struct{ name, file string }{
		{"user", claudeDir() + "/settings.json"}, {"project", start + "/.claude/settings.json"}, {"local", start + "/.claude/settings.local.json"},
	} {
		if len(chosen) == 0 || slices.Contains(strings.Split(strings.ReplaceAll(chosen[len(chosen)-1], " ", ""), ","), source.name) {
			settings = append(settings, safefs.PeekText(source.file))
		}
	}
	for _, text := range settings {
		names = append(names, listAt(text, "permissions", "additionalDirectories")...)
	}
	return names
}

// AddedDirectory returns the directory that the user has just given with /add-dir, or "". A model can cause the event's other sources.
func (e Event) AddedDirectory() string {
	if e.Moment() != DirectoryAdded || e.Source != "slash_command" || e.Directory == "" {
		return ""
	}
	return absolute(e.Dir, e.Directory)
}

// listAt returns a list of strings in some settings. Agents skip faulty settings, so those have none.
func listAt(settings string, keys ...string) (found []string) {
	if root, err := json5.Parse(settings); err == nil && root.At(keys...).IsArray() {
		for _, item := range root.At(keys...).Items {
			found = append(found, item.Text())
		}
	}
	return found
}
