package hook

import (
	"cmp"
	"os"
	"strconv"
)

func claudeDir() string { return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), os.Getenv("HOME")+"/.claude") }
func codexDir() string  { return cmp.Or(os.Getenv("CODEX_HOME"), os.Getenv("HOME")+"/.codex") }
func geminiDir() string { return cmp.Or(os.Getenv("GEMINI_CLI_HOME"), os.Getenv("HOME")) + "/.gemini" }
func openCodeData() string {
	return cmp.Or(os.Getenv("XDG_DATA_HOME"), os.Getenv("HOME")+"/.local/share") + "/opencode"
}

func below(dir string, names ...string) []string {
	for i, name := range names {
		names[i] = dir + "/" + name
	}
	return names
}

// Memory returns the patterns of the agent's instructions, memory and plans. OpenClaw keeps its own in its workspace.
func (e Event) Memory() []string {
	switch e.Agent {
	case Claude:
		return below(claudeDir(), "CLAUDE.md", "rules", "plans", "agent-memory", "projects/*/memory")
	case Codex:
		return below(codexDir(), "AGENTS.md", "AGENTS.override.md", "memories")
	case Gemini:
		return below(geminiDir(), "GEMINI.md", "tmp/*/memory", "tmp/*/plans", "tmp/*/*/plans")
	case OpenCode:
		return []string{cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config") + "/opencode/AGENTS.md", openCodeData() + "/plans"}
	default:
		return nil
	}
}

// OwnNotes returns the patterns of the directories where the agent keeps long outputs and temporary files, which history leaves out.
func (e Event) OwnNotes() []string {
	switch e.Agent {
	case Claude:
		return []string{claudeDir() + "/projects/*/*/tool-results", cmp.Or(os.Getenv("CLAUDE_CODE_TMPDIR"), os.TempDir()) + "/claude-" + strconv.Itoa(os.Getuid())}
	case Gemini:
		return []string{geminiDir() + "/tmp/*/tool-outputs"}
	case OpenCode:
		return []string{openCodeData() + "/tool-output"}
	default:
		return nil
	}
}
