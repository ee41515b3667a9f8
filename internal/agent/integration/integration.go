// Package integration has what clawrun gives an agent: its rules, its hooks and its plugin.
// `clawrun setup` writes them into the user's settings, and `clawrun agent` shows them for one start.
package integration

import (
	"embed"
	"fmt"
	"path/filepath"
	"strings"

	"clawrun/internal/agent/hook"
	"clawrun/internal/config/statedir"
	"clawrun/internal/format/json5"
	"clawrun/profiles"
)

//go:embed files
var files embed.FS

func embedded(name string) string {
	text, _ := files.ReadFile("files/" + name) // The names are constants, so the read cannot fail.
	return string(text)
}

// RulesBegin and RulesEnd enclose the rules in a file of the user's.
const (
	RulesBegin = "<!-- clawrun: begin -->"
	RulesEnd   = "<!-- clawrun: end -->"
)

// CDPURL is where the managed browser's debugging port is under a profile.
func CDPURL(state statedir.Dir, profile string) string {
	loaded, err := profiles.Library(state.Profiles()).Load(profile)
	if err != nil { // The first command reports the error.
		loaded, _ = profiles.Library("/dev/null").Load(profiles.Default)
	}
	return fmt.Sprint("http://127.0.0.1:", loaded.Browser.Port)
}

// Rules is the Markdown that tells a model how to work with clawrun.
func Rules(state statedir.Dir, profile string) string {
	return strings.NewReplacer("CDP_URL", CDPURL(state, profile), "PROFILE_DIR", filepath.Join(state.Browser(), "profile")).Replace(embedded("rules.md"))
}

// events lists the events that clawrun hooks. The first comes before each tool.
var events = map[hook.Agent][]string{
	hook.Claude: {"PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop", "StopFailure", "SessionEnd", "DirectoryAdded"},
	hook.Codex:  {"PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop"},
	hook.Gemini: {"BeforeTool", "AfterTool", "BeforeAgent", "AfterAgent", "SessionEnd"},
}

// Hook is the shell line that an agent runs at an event.
type Hook struct{ Event, Command string }

// Group is the hook as an element of the event's array in JSON settings. It matches every tool, since budgets count all calls.
func (h Hook) Group() string {
	return `{"hooks": [{"type": "command", "command": ` + json5.Quote(h.Command) + `}]}`
}

// Hooks returns the hooks of Claude Code, Codex or Gemini CLI. program is the path of clawrun.
func Hooks(agent hook.Agent, program string) (hooks []Hook) {
	for i, event := range events[agent] {
		var ending string
		switch moment := (hook.Event{Name: event}).Moment(); {
		// Any failure becomes status 2, which stops the tool. Codex and Gemini CLI also need a message on stderr.
		case i == 0 && agent == hook.Claude:
			ending = " || exit 2"
		case i == 0:
			ending = ` || exec /bin/sh -c 'echo "clawrun: the tool did not run" >&2; exit 2'`
		// A crash exits 2 and a missing program 127. Either could block a prompt or a turn's end, so they become 1.
		case moment == hook.Prompt || moment == hook.TurnOver:
			ending = " || exit 1"
		}
		hooks = append(hooks, Hook{event, hook.Quote(program) + " hook " + string(agent) + ending})
	}
	return hooks
}

// Plugin is the JavaScript that stands in for hooks in opencode or OpenClaw. program and shell are the paths of clawrun.
func Plugin(agent hook.Agent, program, shell string) string {
	settings := fmt.Sprintf(`{ program: %s, agent: %q, shell: %s }`, json5.Quote(program), agent, json5.Quote(shell))
	return strings.Replace(embedded("call.js"), "SETTINGS", settings, 1) + embedded(string(agent)+".js")
}
