package launch

import (
	"io"
	"strings"

	"clawrun/internal/agent/hook"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/json5"
)

// textOf returns the text of a settings file, or "" if it cannot be read.
func textOf(name string) string {
	const longest = 4 << 20
	file, err := safefs.Peek(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	text, _ := io.ReadAll(io.LimitReader(file, longest))
	return strings.TrimPrefix(string(text), "\uFEFF")
}

// jsonSettings returns the settings in a file. One that is missing or faulty has none, and the agent reports that itself.
func jsonSettings(name string) *json5.Node {
	root, err := json5.Parse(textOf(name))
	if err != nil {
		return nil
	}
	return root
}

// firstSetting returns a key's value in the first of the settings that have it, or nil.
func firstSetting(settings []*json5.Node, keys ...string) *json5.Node {
	for _, root := range settings {
		if value := root.At(keys...); value != nil {
			return value
		}
	}
	return nil
}

// hasOwnHook reports whether `clawrun setup` has put its hook for an event in the settings.
func hasOwnHook(settings *json5.Node, agent hook.Agent, event string) bool {
	return strings.Contains(settings.At("hooks", event).Canonical(), " hook "+string(agent))
}
