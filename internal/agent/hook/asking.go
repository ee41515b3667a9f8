package hook

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"clawrun/internal/base/safefs"
	"clawrun/internal/config/session"
)

// oneShot has the arguments with which an agent does one request and ends, or serves other programs.
var oneShot = map[Agent][]string{
	Claude: {"-p", "--print"}, Codex: {"exec", "e", "review", "mcp-server"}, Gemini: {"-p", "--prompt"}, OpenCode: {"run"}, OpenClaw: {"agent", "gateway"},
}

// IsOneShot reports whether an agent with this command line reads no message from its terminal.
func IsOneShot(agent Agent, argv []string) bool {
	return slices.ContainsFunc(argv, func(argument string) bool {
		name, _, _ := strings.Cut(argument, "=")
		return slices.Contains(oneShot[agent], name)
	})
}

// Asking returns how the user can answer a hold in the turn that this event is part of.
func (e Event) Asking() session.Asking {
	attended := os.Getenv("CLAUDE_CODE_SESSION_ATTENDED")
	switch {
	case e.Agent == OpenClaw && e.Source == "guest":
		return ""
	case e.Agent == OpenClaw && e.Source == "user":
		return session.AskMessage
	case e.Agent == OpenClaw, e.Source != "" && e.Source != "user", e.Agent == Claude && attended == "0":
		return session.AskNobody
	case (e.Agent != Claude || attended == "") && IsOneShot(e.Agent, e.Process().Argv):
		return session.AskNobody
	}
	return session.AskMessage
}

// Message returns the words of a prompt, without what the agent has put around them.
func (e Event) Message() string { return cmp.Or(e.Typed, e.Prompt) }

// Doubt says why a prompt may not be the user's own message, or returns "".
func (e Event) Doubt() string {
	switch {
	case e.Subagent != "":
		return "it is a subagent's prompt"
	case e.Asking() != session.AskMessage:
		return "it was not typed in a conversation with the user"
	}
	return ""
}

// LaterPrompts returns the texts in a tool's input that may come back as a prompt, as a scheduled one does.
func (e Event) LaterPrompts() (prompts []string) {
	walk(e.RawInput, 0, func(key string, value json.RawMessage) {
		if key == "prompt" || key == "message" {
			found, _ := texts(value)
			for _, text := range found {
				prompts = append(prompts, strings.Map(visible, text))
			}
		}
	})
	return prompts
}

// visible drops the characters that an agent may take out of a prompt.
func visible(c rune) rune {
	if unicode.IsSpace(c) || unicode.IsGraphic(c) && !unicode.IsMark(c) {
		return c
	}
	return -1
}

// CanAsk reports whether the hook can have the agent ask about this call, so that nobody but the user answers.
func (e Event) CanAsk() bool {
	switch e.Agent {
	case Claude:
		return slices.Contains([]string{"default", "acceptEdits", "plan"}, e.Mode) && !e.hasAnsweringHook()
	case OpenClaw:
		const longest = 300 // The user must see the whole line, and OpenClaw's prompt has little room.
		_, line := e.WithEnvInLine()
		return len(line) <= longest
	case Gemini:
		// It asks in every mode, but an editor may answer by itself. A line that the model has wrapped is not the one that arrives.
		isEditors := func(argument string) bool {
			return strings.HasPrefix(argument, "--") && strings.Contains(argument, "acp")
		}
		return !slices.ContainsFunc(e.Process().Argv, isEditors) && !strings.Contains(e.Line(), " as "+session.Key(e.Session)+" ")
	default:
		return false
	}
}

// hasAnsweringHook reports whether Claude Code has a hook that could answer the prompt about this tool.
func (e Event) hasAnsweringHook() bool {
	project, given := cmp.Or(e.StartDir, e.Dir)+"/.claude", e.Process().values("--settings", false)
	files, _ := filepath.Glob(claudeDir() + "/plugins/cache/*/*/*/hooks/hooks.json")
	files = append(files, claudeManagedSettings, project+"/settings.local.json", project+"/settings.json", claudeDir()+"/settings.json")
	return slices.ContainsFunc(append(files, given...), func(source string) bool {
		if !strings.HasPrefix(strings.TrimSpace(source), "{") {
			source = safefs.PeekText(source)
		}
		return answersPrompts(source, e.Tool)
	})
}

func answersPrompts(text, tool string) bool {
	type group struct {
		Matcher string `json:"matcher"`
	}
	var settings struct {
		Hooks struct {
			Groups []group `json:"PermissionRequest"`
		} `json:"hooks"`
	}
	if json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &settings) != nil {
		return strings.Contains(text, "PermissionRequest")
	}
	return slices.ContainsFunc(settings.Hooks.Groups, func(g group) bool {
		matches, err := regexp.MatchString(g.Matcher, tool)
		return matches || err != nil
	})
}
