package hook

import (
	"cmp"
	"encoding/json"

	"clawrun/internal/base/safefs"
)

const claudeManagedSettings = "/etc/claude-code/managed-settings.json"

// OutOfOwnSandbox returns the rewrite that makes Claude Code ask to start its shell outside its own sandbox,
// or nil if that sandbox is off. Use it only when the shell is clawrun, which cannot work inside that sandbox.
func (e Event) OutOfOwnSandbox() Rewrite {
	project, user := cmp.Or(e.StartDir, e.Dir)+"/.claude", claudeDir()
	if !ClaudeSandboxIsOn(claudeManagedSettings, project+"/settings.local.json", project+"/settings.json", user+"/settings.json") {
		return nil
	}
	return Rewrite{"dangerouslyDisableSandbox": json.RawMessage("true")}
}

// ClaudeSandboxIsOn reports whether Claude Code's own sandbox is on. The first settings file that mentions it decides.
func ClaudeSandboxIsOn(files ...string) bool {
	for _, name := range files {
		if enabled := sandboxSetting(name); enabled != nil {
			return *enabled
		}
	}
	return false
}

// sandboxSetting returns whether one settings file turns the sandbox on, or nil if it does not say.
func sandboxSetting(name string) *bool {
	var settings struct {
		Sandbox struct {
			Enabled *bool `json:"enabled"`
		} `json:"sandbox"`
	}
	_ = json.Unmarshal([]byte(safefs.PeekText(name)), &settings) // Claude Code skips a faulty file too.
	return settings.Sandbox.Enabled
}
