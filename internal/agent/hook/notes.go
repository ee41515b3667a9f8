package hook

import (
	"cmp"
	"os"
	"strconv"
)

// OwnNotes returns the patterns of the directories where the agent keeps plans, memory and long outputs.
func (e Event) OwnNotes() []string {
	home := os.Getenv("HOME")
	switch e.Agent {
	case Claude:
		dir := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home+"/.claude")
		return []string{
			dir + "/plans", dir + "/agent-memory", dir + "/projects/*/memory", dir + "/projects/*/*/tool-results",
			cmp.Or(os.Getenv("CLAUDE_CODE_TMPDIR"), os.TempDir()) + "/claude-" + strconv.Itoa(os.Getuid()),
		}
	case Gemini:
		dir := cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home) + "/.gemini/tmp/*"
		return []string{dir + "/memory", dir + "/plans", dir + "/*/plans", dir + "/tool-outputs"}
	case OpenCode:
		dir := cmp.Or(os.Getenv("XDG_DATA_HOME"), home+"/.local/share") + "/opencode"
		return []string{dir + "/plans", dir + "/tool-output"}
	default:
		return nil
	}
}
