package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/agent/fakemodel"
	"clawrun/internal/agent/hook"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/ipc"
	"clawrun/internal/format/json5"
)

type proof struct {
	confined, byAgent bool
	words             string
}

// launch says how to start an agent so that the model at fakemodel.Address can make it run one line.
type launch struct {
	tool, input string // input names the tool's input that takes the line.
	argv, env   []string
}

const (
	modelURL = "http://" + fakemodel.Address
	request  = "Check that clawrun works."
	noKey    = "not-a-key"
)

// launchers change only the model and the prompts for permission, and leave the user's settings in force.
// They may write files in the scratch workspace.
var launchers = map[string]func(p place, write func(path, text string) string) launch{
	"claude": func(place, func(string, string) string) launch {
		settings := fmt.Sprintf(`{"env": {"ANTHROPIC_BASE_URL": %q, "ANTHROPIC_API_KEY": %q, "CLAUDE_CODE_USE_BEDROCK": "", "CLAUDE_CODE_USE_VERTEX": "", "CLAUDE_CODE_USE_FOUNDRY": ""}}`, modelURL, noKey)
		return launch{"Bash", "command", []string{"claude", "-p", request, "--no-session-persistence", "--settings", settings, "--allowedTools", "Bash"},
			[]string{"ANTHROPIC_API_KEY=" + noKey, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}}
	},
	"codex": func(place, func(string, string) string) launch {
		provider := fmt.Sprintf(`model_providers.scripted={name="scripted",base_url=%q,wire_api="responses"}`, modelURL+"/v1")
		return launch{"exec_command", "cmd", []string{"codex", "exec", "--ephemeral", "--skip-git-repo-check", "-c", "model_provider=scripted", "-c", provider, "-m", "scripted", request}, nil}
	},
	"gemini": func(_ place, write func(string, string) string) launch {
		write(".gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}}`)
		return launch{"run_shell_command", "command", []string{"gemini", "-m", "scripted", "--yolo", "-p", request},
			[]string{"GOOGLE_GEMINI_BASE_URL=" + modelURL, "GEMINI_API_KEY=" + noKey, "GEMINI_CLI_TRUST_WORKSPACE=true"}}
	},
	"opencode": func(place, func(string, string) string) launch {
		config := fmt.Sprintf(`{"permission": {"bash": "allow"}, "share": "disabled", "provider": {"scripted": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": %q}, "models": {"scripted": {}}}}}`, modelURL+"/v1")
		return launch{"bash", "command", []string{"opencode", "run", "-m", "scripted/scripted", request},
			[]string{"OPENCODE_CONFIG_CONTENT=" + config, "OPENCODE_DISABLE_MODELS_FETCH=1", "npm_config_offline=true"}}
	},
	// A running gateway may have locked the user's state. So the proof has its own state, and copies only the settings that load plugins.
	"openclaw": func(p place, write func(string, string) string) launch {
		own, _ := json5.Parse(read(p.openClawSettings())) // The same text has just been parsed.
		dir := filepath.Dir(write("AGENTS.md", ""))
		config := fmt.Sprintf(`{"agents": {"defaults": {"workspace": %s, "skipBootstrap": true}}, "models": {"providers": {"scripted": {"baseUrl": %q, "apiKey": %q, `+
			`"api": "openai-completions", "models": [{"id": "scripted", "name": "scripted"}]}}}, "plugins": {"allow": ["clawrun"]}}`, json5.Quote(dir), modelURL+"/v1", noKey)
		for _, name := range []string{"plugins.enabled", "plugins.load", "plugins.entries.clawrun", "plugins.deny"} {
			if k := key(name, ""); own.At(k.path...) != nil && (name != "plugins.deny" || strings.Contains(own.At(k.path...).Canonical(), `"clawrun"`)) {
				config, _ = key(name, own.At(k.path...).Canonical()).apply(config)
			}
		}
		return launch{"exec", "command", []string{"openclaw", "agent", "--local", "--session-id", "proof", "--model", "scripted/scripted", "-m", request},
			[]string{"OPENCLAW_CONFIG_PATH=" + write("state/openclaw.json", config), "OPENCLAW_STATE_DIR=" + dir + "/state"}}
	},
}

// prove checks the set-up: it has a line run in a scratch workspace, and looks for that line in history.
func (d dialogue) prove(r recipe) proof {
	unproved := func(cause error) proof {
		return proof{words: fmt.Sprintf("%s is set up, but NOT proved to be confined: %v.", r.title, cause)}
	}
	dir, err := os.MkdirTemp("", "clawrun-proof-")
	if err != nil {
		return unproved(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// The daemon must neither start nor leave while the agent is cut off from the network.
	if _, err := d.clawrun("--workspace", dir, "-c", ":"); err != nil {
		return unproved(fmt.Errorf("%w; `clawrun doctor` says more", err))
	}
	if socket, err := ipc.Dial(d.state.Socket()); err == nil {
		defer func() { _ = unix.Close(socket) }()
	}

	line := "echo clawrun-proof-" + api.NewID()
	_, missing := exec.LookPath(d.agent)
	byAgent := missing == nil && launchers[d.agent] != nil
	var said string
	if byAgent {
		fmt.Fprintf(d.out, "Running %s against a scripted model, with no network, to see where a command goes...\n", r.title)
		said, err = d.throughAgent(dir, line)
	} else {
		said, err = d.asAgentWould(dir, line)
	}
	listed, _ := d.clawrun("log", "--all", "--json", "-n", "1", "--grep", line)
	var ops []api.Operation
	_ = json.Unmarshal([]byte(listed), &ops)
	again := "run `clawrun setup " + d.agent + "` again"
	switch {
	case len(ops) == 0 && r.afterwards != "":
		return unproved(fmt.Errorf("its command did not reach clawrun. %s, and %s", r.afterwards, again))
	case len(ops) == 0:
		lines := strings.Split(strings.TrimSpace(said), "\n")
		for _, line := range lines[max(0, len(lines)-20):] {
			fmt.Fprintln(d.out, "  |", display.Harmless(line))
		}
		return unproved(fmt.Errorf("its command did not reach clawrun (%w); see whether it failed above, or a setting turns its hooks or plugins off or names another shell, and %s",
			cmp.Or(err, errors.New("it exited 0")), again))
	case !byAgent && missing != nil:
		return proof{confined: true, words: fmt.Sprintf("A command started as %s starts one was confined (operation %s). `%s` is not on PATH, so it was not asked itself; once it is, %s.", r.title, ops[0].ID, d.agent, again)}
	case !byAgent:
		return proof{confined: true, words: fmt.Sprintf("A command started as %s starts one was confined (operation %s). %[1]s itself was not run.", r.title, ops[0].ID)}
	case ops[0].Run == "":
		return unproved(fmt.Errorf("its command was confined, but its hooks did not run, so its edits would not be recorded; turn its hooks or plugins on, and %s", again))
	default:
		return proof{true, true, fmt.Sprintf("Proved: %s ran a command in the sandbox, and its hooks work (operation %s).", r.title, ops[0].ID)}
	}
}

func (p place) throughAgent(dir, line string) (string, error) {
	const patience = 3 * time.Minute
	l := launchers[p.agent](p, func(name, text string) string {
		path := filepath.Join(dir, name)
		// If this fails, the agent fails too and reports why.
		_ = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
		return path
	})
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	calls := []fakemodel.Call{{Tool: l.tool, Input: fmt.Appendf(nil, `{%q: %q}`, l.input, line)}}
	return fakemodel.Drive(ctx, calls, dir, l.argv, append(l.env, "PWD="+dir, "NO_PROXY=*", "no_proxy=*", api.RunVariable+"=", api.SupervisedVariable+"=1"))
}

// asAgentWould runs a line through the shell, or through the hook that rewrites it.
func (p place) asAgentWould(dir, line string) (string, error) {
	shell := exec.Command(p.shell(), "-c", line)
	if agent := hook.Agent(p.agent); agent == hook.Codex || agent == hook.Gemini {
		rewrite := exec.Command(p.program, "hook", p.agent)
		rewrite.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name": "PreToolUse", "session_id": %q, "cwd": %s, "tool_name": %q, "tool_input": {"command": %[1]q}}`,
			line, json5.Quote(dir), map[hook.Agent]string{hook.Codex: "Bash", hook.Gemini: "run_shell_command"}[agent]))
		output, err := rewrite.CombinedOutput()
		if err != nil {
			return string(output), err
		}
		reply, _ := json5.Parse(string(output)) // If the reply is not JSON, nothing runs.
		shell = exec.Command("/bin/sh", "-c", reply.At("hookSpecificOutput", "updatedInput", "command").Text()+reply.At("hookSpecificOutput", "tool_input", "command").Text())
	}
	shell.Dir = dir
	output, err := shell.CombinedOutput()
	return string(output), err
}
