package launch

import (
	"strings"

	"clawrun/internal/agent/hook"
	"clawrun/internal/base/safefs"
	"clawrun/internal/format/json5"
)

// jsonSettings returns the settings in a file. One that is missing or faulty has none, and the agent reports that itself.
func jsonSettings(name string) *json5.Node {
	root, err := json5.Parse(safefs.PeekText(name))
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

// settingsEdits makes a series of edits to a document, and stops at the first error. Values are JSON text.
type settingsEdits struct {
	*json5.Document
	err error
}

func (e *settingsEdits) set(value string, path ...string) {
	if e.err == nil {
		e.err = e.Set(path, value)
	}
}

func (e *settingsEdits) add(value string, path ...string) {
	if e.err == nil {
		e.err = e.Append(path, value)
	}
}

func itemsOf(n *json5.Node) []json5.Item {
	if n == nil {
		return nil
	}
	return n.Items
}
