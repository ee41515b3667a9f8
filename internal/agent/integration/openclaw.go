package integration

import (
	"fmt"
	"strings"

	"clawrun/internal/agent/hook"
	"clawrun/internal/config/statedir"
	"clawrun/internal/format/json5"
	"clawrun/profiles"
)

// OpenClawEntry turns the plugin on in OpenClaw's settings, and lets it read the user's request.
const OpenClawEntry = `{"enabled": true, "hooks": {"allowConversationAccess": true}}`

// OpenClawBrowser is the profile with which OpenClaw's browser tool uses the managed browser.
func OpenClawBrowser(state statedir.Dir, profile string) string {
	return fmt.Sprintf(`{"cdpUrl": %q, "attachOnly": true}`, CDPURL(state, profile))
}

// Supervises reports whether a profile turns the supervisor on.
func Supervises(state statedir.Dir, profile string) bool {
	loaded, err := profiles.Library(state.Profiles()).Load(profile)
	return err == nil && loaded.Supervisor.Enabled // The first command reports the error.
}

// OpenClawPlugin returns the plugin's files by name. If there are rules, it adds them to the system prompt.
// supervised lets it ask for a revision within a turn; without that, a supervisor has to start a later one.
func OpenClawPlugin(program, shell, rules string, supervised bool) map[string]string {
	turns := embedded("openclaw-turns.js") + fmt.Sprintf("\nconst revises = %t;\n", supervised)
	plugin := map[string]string{
		"index.js":             Plugin(hook.OpenClaw, program, shell) + turns,
		"package.json":         `{"name": "clawrun", "version": "1.0.0", "type": "module", "openclaw": {"extensions": ["./index.js"]}}` + "\n",
		"openclaw.plugin.json": `{"id": "clawrun", "activation": {"onStartup": true}, "configSchema": {"type": "object", "additionalProperties": false}}` + "\n",
	}
	if rules != "" {
		plugin["hooks.js"], plugin["index.js"] = plugin["index.js"], strings.Replace(embedded("openclaw-rules.js"), "RULES", json5.Quote(rules), 1)
	}
	return plugin
}
