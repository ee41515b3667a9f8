package integration

import (
	"fmt"
	"strings"

	"clawrun/internal/agent/hook"
	"clawrun/internal/config/statedir"
	"clawrun/internal/format/json5"
)

// OpenClawEntry turns the plugin on in OpenClaw's settings, and lets it read the user's request.
const OpenClawEntry = `{"enabled": true, "hooks": {"allowConversationAccess": true}}`

// OpenClawBrowser is the profile with which OpenClaw's browser tool uses the managed browser.
func OpenClawBrowser(state statedir.Dir, profile string) string {
	return fmt.Sprintf(`{"cdpUrl": %q, "attachOnly": true}`, CDPURL(state, profile))
}

// OpenClawPlugin returns the plugin's files by name. If there are rules, it adds them to the system prompt.
func OpenClawPlugin(program, shell, rules string) map[string]string {
	plugin := map[string]string{
		"index.js":             Plugin(hook.OpenClaw, program, shell),
		"package.json":         `{"name": "clawrun", "version": "1.0.0", "type": "module", "openclaw": {"extensions": ["./index.js"]}}` + "\n",
		"openclaw.plugin.json": `{"id": "clawrun", "activation": {"onStartup": true}, "configSchema": {"type": "object", "additionalProperties": false}}` + "\n",
	}
	if rules != "" {
		plugin["hooks.js"], plugin["index.js"] = plugin["index.js"], strings.Replace(embedded("openclaw-rules.js"), "RULES", json5.Quote(rules), 1)
	}
	return plugin
}
