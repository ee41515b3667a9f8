package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"

	"clawrun/internal/safefs"
)

// OutOfOwnSandbox returns the rewrite that has Claude Code start its shell outside its own sandbox, or nil
// if that is off. It is only for a shell that is clawrun, which cannot work from in there, and confines the command itself.
func (e Event) OutOfOwnSandbox() Rewrite {
	project := cmp.Or(e.StartDir, e.Dir) + "/.claude"
	for _, name := range []string{
		"/etc/claude-code/managed-settings.json", project + "/settings.local.json", project + "/settings.json",
		cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), os.Getenv("HOME")+"/.claude") + "/settings.json",
	} {
		if enabled := sandboxSetting(name); enabled != nil && *enabled {
			return Rewrite{"dangerouslyDisableSandbox": json.RawMessage("true")}
		} else if enabled != nil {
			break
		}
	}
	return nil
}

// sandboxSetting returns what one file of settings says, or nil.
func sandboxSetting(name string) *bool {
	const longest = 4 << 20
	file, err := safefs.Peek(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	var settings struct {
		Sandbox struct {
			Enabled *bool `json:"enabled"`
		} `json:"sandbox"`
	}
	text, _ := io.ReadAll(io.LimitReader(file, longest))
	_ = json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &settings) // Claude Code skips a faulty file too
	return settings.Sandbox.Enabled
}
