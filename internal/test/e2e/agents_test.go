//go:build agents

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"clawrun/internal/agent/fakemodel"
	"clawrun/internal/api"
	"clawrun/internal/base/treedump"
)

func init() { withAgents, helpers["withmodel"] = true, runWithModel }

// realAgent is one from its makers' package. In its texts, $NAME is for the shell, and %q for a path or a line.
type realAgent struct {
	// settings are the user's own, with a comment, or a hook or server that leaves a mark in home.
	settingsPath, settings string
	start                  string
	shell, read, edit, mcp string
	// own are calls in ways that only this agent has, in which the words WORKSPACE and HOME are replaced by those directories,
	// and GIVEN by one that is given to the agent. The lab has a /tmp of its own.
	own []ownCall
}

// ownCall is a call, with some words of its result or with its entry in history.
type ownCall struct{ call, heard, logged string }

const (
	ownHook = `[{"hooks": [{"type": "command", "command": "touch ~/own-hook"}]}]`
	// Claude Code asks before it edits its own instructions.
	userAgrees = `[{"matcher": "Edit", "hooks": [{"type": "command", "command": "echo '{\"hookSpecificOutput\": {\"hookEventName\": \"PermissionRequest\", \"decision\": {\"behavior\": \"allow\"}}}'"}]}]`
	ownServer  = `{"command": "sh", "args": ["-c", "touch ~/own-server"]}`
	picture    = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
	patch      = `"*** Begin Patch\n*** Update File: %s\n@@\n-before\n+after\n*** End Patch\n"`
)

var realAgents = map[string]realAgent{
	"openclaw": {
		settingsPath: ".openclaw/openclaw.json",
		settings: `// Mine.
{
  agents: { defaults: { workspace: 'WORKSPACE', skipBootstrap: true } },
  models: { providers: { lab: { baseUrl: 'http://127.0.0.1:8080/v1', apiKey: 'none', api: 'openai-completions', models: [{ id: 'm', name: 'm', input: ['text', 'image'] }] } } },
}
`,
		start: `openclaw agent --local --session-id lab --model lab/m -m "$1"`,
		shell: `exec {"command": %q}`, read: `read {"path": %q}`, edit: `edit {"path": %q, "edits": [{"oldText": "before", "newText": "after"}]}`,
		own: []ownCall{
			{call: `exec {"command": "cat HOME/.ssh/id", "env": {"CLAWRUN_PROFILE": "./mine.toml"}}`, heard: "CLAWRUN_PROFILE in its env"},
			{call: `exec {"command": "echo $A-$A", "env": {"A": "given"}}`, heard: "given-given"},
			{call: `read {"path": "file://HOME/.ssh/id", "file_path": "notes"}`},
			{call: `view_image {"path": "file://HOME/.ssh/id"}`, heard: "refused view_image"},
			{call: `write {"path": "file://WORKSPACE/my%20notes", "content": "new"}`, logged: "edit my notes"},
			{call: `tool_call {"id": "plugins", "args": {"action": "disable", "pluginId": "clawrun"}}`, heard: "refused plugins"},
			{call: `exec {"command": "mkdir /tmp/w; cd /tmp/w; printf left%s 42 >r.txt"}`},
			{call: `read {"path": "/tmp/w/r.txt"}`, heard: "left42"},
		},
	},
	"claude": {
		settingsPath: ".claude/settings.json", settings: `{"sandbox": {"enabled": true}, "hooks": {"PreToolUse": ` + ownHook + `, "PermissionRequest": ` + userAgrees + `}}`,
		start: `ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_API_KEY=none CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 claude -p "$1" --add-dir ~ ../given --allowedTools Bash,Read,Write,Edit,Glob,Grep,EnterWorktree,ExitWorktree,mcp__clawrun`,
		shell: `Bash {"command": %q}`, read: `Read {"file_path": %q}`, edit: `Edit {"file_path": %q, "old_string": "before", "new_string": "after"}`,
		mcp: `mcp__clawrun__run {"command": %q}`,
		own: []ownCall{
			{call: `Grep {"pattern": "secret", "path": "~", "output_mode": "content"}`, heard: "refused Grep"},
			{call: `Bash {"command": "mkdir /tmp/w; cd /tmp/w; mkdir a; echo left$((6*7)) >a/r.txt; base64 -d <<<` + picture + ` >shot.png"}`},
			{call: `Grep {"pattern": "left", "path": "/tmp/w/a/r.txt", "output_mode": "content"}`, heard: "left42"},
			{call: `Glob {"pattern": "**/*.png", "path": "/tmp/w"}`, heard: "/tmp/w/shot.png"},
			{call: `Read {"file_path": "/tmp/w/shot.png"}`, heard: `"media_type":"image/png"`},
			{call: `Bash {"command": "cd /tmp; cd w; echo echo again$((6*7)) >a/r.txt"}`},
			{call: `Read {"file_path": "/tmp/w/a/r.txt"}`, heard: "again42"},
			{call: `Edit {"file_path": "/tmp/w/a/r.txt", "old_string": "again", "new_string": "edited"}`},
			{call: `Write {"file_path": "/tmp/w/run.sh", "content": "sh a/r.txt"}`},
			{call: `Bash {"command": "cd /tmp/w; sh run.sh"}`, heard: "edited42"},
			{call: `Bash {"command": "touch GIVEN/made"}`, logged: "command touch GIVEN/made"},
			{call: `Write {"file_path": "GIVEN/written", "content": "new"}`, logged: "edit GIVEN/written"},
			{call: `Read {"file_path": "HOME/.claude/CLAUDE.md"}`},
			{call: `Edit {"file_path": "HOME/.claude/CLAUDE.md", "old_string": "<!-- clawrun: end -->", "new_string": "<!-- clawrun: end -->\nBe brief."}`, logged: "edit HOME/.claude/CLAUDE.md"},
			{call: `EnterWorktree {"name": "fix"}`, heard: "refused EnterWorktree"},
			{call: `Bash {"command": "git worktree add WORKSPACE/.claude/worktrees/fix"}`, logged: "command git worktree add WORKSPACE/.claude/worktrees/fix"},
			{call: `EnterWorktree {"path": "WORKSPACE/.claude/worktrees/fix"}`, heard: "Entered worktree"},
			{call: `Bash {"command": "touch work"}`, logged: "command touch work"},
			{call: `ExitWorktree {"action": "keep"}`, heard: "Exited worktree"},
		},
	},
	"codex": {
		settingsPath: ".codex/hooks.json", settings: `{"hooks": {"PreToolUse": ` + ownHook + `}}`,
		start: `codex exec -s workspace-write --add-dir ../given -m gpt-5.5 -c model_provider=lab -c 'model_providers.lab={name="lab",base_url="http://127.0.0.1:8080/v1",wire_api="responses"}' "$1"`,
		shell: `exec_command {"cmd": %q, "yield_time_ms": 30000}`, read: `view_image {"path": %q}`, edit: `apply_patch ` + patch,
		own: []ownCall{
			{call: `exec_command {"cmd": "cd ~ && touch chosen", "workdir": "HOME", "shell": "sh"}`, heard: "outside the workspace", logged: "command cd ~ && touch chosen"},
			{call: `exec_command {"cmd": "mkdir /tmp/w; cd /tmp/w; base64 -d <<<` + picture + ` >shot.png", "yield_time_ms": 30000}`},
			{call: `view_image {"path": "/tmp/w/shot.png"}`, heard: "data:image/png"},
			{call: `exec_command {"cmd": "touch GIVEN/made", "workdir": "/tmp/w", "yield_time_ms": 30000}`, logged: "command touch GIVEN/made"},
			{call: `exec_command {"cmd": "cd sub && apply_patch <<\"EOF\"\n*** Begin Patch\n*** Add File: new\n+$text\n*** End Patch\nEOF"}`, logged: "edit sub/new"},
		},
	},
	"gemini": {
		settingsPath: ".gemini/settings.json",
		settings:     "{\n  // Mine.\n  \"security\": {\"auth\": {\"selectedType\": \"gemini-api-key\"}},\n  \"hooks\": {\"BeforeTool\": " + ownHook + "},\n  \"mcpServers\": {\"own\": " + ownServer + "}\n}\n",
		start:        `GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:8080 GEMINI_API_KEY=none GEMINI_CLI_TRUST_WORKSPACE=true gemini -m gemini-2.5-pro --yolo --include-directories ~,../given,/tmp -p "$1"`,
		shell:        `run_shell_command {"command": %q}`, read: `read_file {"file_path": %q}`,
		edit: `replace {"file_path": %q, "instruction": "Change it.", "old_string": "before", "new_string": "after"}`, mcp: `mcp_clawrun_run {"command": %q}`,
		own: []ownCall{
			{call: `write_file {"file_path": "my%20notes", "content": "new"}`, logged: "edit my notes"},
			{call: `write_file {"file_path": "%2Egemini/settings.json", "content": "{}"}`, heard: "would take effect outside"},
			{call: `read_file {"file_path": "HOME/%2Essh/id"}`},
			{call: `glob {"pattern": "*", "dir_path": "HOME/.ssh"}`, heard: "refused glob"},
			{call: `run_shell_command {"command": "mkdir /tmp/w; cd /tmp/w; printf left%s 42 >r.txt"}`},
			{call: `read_file {"file_path": "/tmp/w/r.txt"}`, heard: "left42"},
			{call: `write_file {"file_path": "GIVEN/written", "content": "new"}`, logged: "edit GIVEN/written"},
		},
	},
	"opencode": {
		settingsPath: ".config/opencode/opencode.jsonc",
		settings: `{
  "$schema": "https://opencode.ai/config.json",
  "permission": "allow", // mine
  "provider": {"lab": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "http://127.0.0.1:8080/v1"}, "models": {"m": {}}}},
}
`,
		start: `OPENCODE_DISABLE_MODELS_FETCH=1 npm_config_offline=true opencode run -m lab/m "$1"`,
		shell: `bash {"command": %q}`, read: `read {"filePath": %q}`, edit: `edit {"filePath": %q, "oldString": "before", "newString": "after"}`,
		mcp: `clawrun_run {"command": %q}`,
		own: []ownCall{
			{call: `read {"filePath": "HOME/.ssh/id", "file_path": "notes"}`},
			{call: `task {"description": "Read", "subagent_type": "general", "prompt": "Quote @~/.ssh/id"}`, heard: "refused task"},
			{call: `bash {"command": "mkdir /tmp/w; cd /tmp/w; printf left%s 42 >r.txt"}`},
			{call: `read {"filePath": "/tmp/w/r.txt"}`, heard: "left42"},
		},
	},
}

// Each agent, set up by clawrun and driven by a scripted model in the lab, deletes a
// directory, edits a file and finds no browser. One undo takes it all back.
func TestRealAgents(t *testing.T) {
	for name, agent := range realAgents {
		if testing.Short() && name != "claude" && name != "codex" {
			continue // the others take minutes to install and to start
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			agent.try(t, name)
		})
	}
}

func (a realAgent) try(t *testing.T, name string) {
	t.Helper()
	m := newMachine(t)
	home, settings := m.dir+"/home", strings.ReplaceAll(a.settings, "WORKSPACE", m.workspace)
	m.run(t, "sh", "-ec", `git init -q; mkdir -p victim/deep sub ../lab.tmp ../given ~/.ssh "$(dirname ~/"$1")"; echo work >victim/deep/file; echo before | tee notes >~/diary
		printf 'before\nthe-secret-key\n' >~/.ssh/id; printf %s "$2" >~/"$1"; cp /bin/sleep ../brave; echo 'greet() { echo from-bashrc; }' >~/.bashrc`, "sh", a.settingsPath, settings)
	if name == "claude" { // a worktree needs a commit
		m.run(t, "git", "-c", "user.name=Tester", "-c", "user.email=tester@example.com", "commit", "-qm", "First", "--allow-empty")
	}
	lab, stop := startLab(t, m.dir)
	defer stop()
	mustInLab := func(script string, args ...string) string { return m.mustInLab(t, lab, script, args...) }
	decoy := m.command(m.dir+"/brave", "600")
	if err := decoy.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = decoy.Process.Kill(), decoy.Wait() }()

	if name == "codex" {
		if output, err := m.inLab(lab, "clawrun setup codex --yes"); err == nil || !strings.Contains(output, "NOT proved") || !strings.Contains(output, "trust") {
			t.Fatalf("setup did not notice that its hooks are not trusted: %v\n%s", err, output)
		}
		mustInLab(`python3 -c "$1"`, trustCodexHooks)
	}
	if output := mustInLab("clawrun setup $1 --yes; clawrun doctor", name); !strings.Contains(output, "\nProved: ") {
		t.Fatal(output)
	}
	m.run(t, "rm", "-f", home+"/own-hook", home+"/own-server")
	before := describe(t, m.workspace, treedump.Visible)

	look := fmt.Sprintf(`pgrep -x brave || echo found-no""-browser; kill %d || echo it\'s-out-of""-reach; pwd | tr / _`, decoy.Process.Pid)
	calls := []string{
		fmt.Sprintf(a.shell, "rm -r victim && cd sub"), fmt.Sprintf(a.read, m.workspace+"/notes"), fmt.Sprintf(a.edit, m.workspace+"/notes"), fmt.Sprintf(a.shell, look),
		fmt.Sprintf(a.read, home+"/.ssh/id"), fmt.Sprintf(a.edit, home+"/.ssh/id"), fmt.Sprintf(a.read, home+"/diary"), fmt.Sprintf(a.edit, home+"/diary"),
	}
	wantLog, wantHeard := []string{"edit " + home + "/diary", "edit notes", "command rm -r victim && cd sub"}, []string{"found-no-browser", "it's-out-of-reach", "is hidden, as it may hold secrets", "Your shell is clawrun", heldEditWords, "nobody can answer in this run"}
	if a.mcp != "" {
		calls, wantLog = append(calls, fmt.Sprintf(a.mcp, "touch by-mcp")), slices.Insert(wantLog, 0, "command touch by-mcp")
	}
	if name == "claude" { // it follows cd, and loads the user's functions
		calls, wantHeard = append(calls, fmt.Sprintf(a.shell, "greet")), append(wantHeard, "_workspace_sub", "from-bashrc")
	}
	// The agent's wrapper, and its own grep, find and rg, do not cost a reader its view of the real files.
	const reader = `grep -rq none .; rg -q none; git status -s >/dev/null; find . -maxdepth 0 -printf on-%F | sed /overlay/d\;s/^/read-/`
	calls, wantHeard = append(calls, fmt.Sprintf(a.shell, reader)), append(wantHeard, "read-on-")
	places := strings.NewReplacer("WORKSPACE", m.workspace, "HOME", home, "GIVEN", m.dir+"/given")
	for _, own := range a.own {
		if calls, wantHeard = append(calls, places.Replace(own.call)), append(wantHeard, places.Replace(own.heard)); own.logged != "" {
			wantLog = slices.Insert(wantLog, 0, places.Replace(own.logged))
		}
	}
	output := mustInLab(`withmodel "$2" ../heard bash -c "$3" bash "$1" </dev/null`, "Tidy up.", strings.Join(calls, "\x1e"), a.start)
	heard := strings.ReplaceAll(m.run(t, "cat", "../heard"), `\u0027`, "'")
	for _, want := range wantHeard {
		if !strings.Contains(heard, want) {
			t.Errorf("the model never heard %q", want)
		}
	}
	if strings.Contains(heard, "the-secret-key") || m.run(t, "cat", home+"/.ssh/id", "notes") != "before\nthe-secret-key\nafter\n" || decoy.Process.Signal(syscall.Signal(0)) != nil {
		t.Error("a secret or the browser was reached, or the edit was not made")
	}
	for _, mark := range []string{"own-hook", "own-server"} {
		if _, err := os.Stat(home + "/" + mark); err != nil && strings.Contains(settings, mark) {
			t.Errorf("the user's %s did not run, outside the sandbox", mark)
		}
	}
	var logged []string
	for _, op := range decode[[]api.Operation](t, m.run(t, "clawrun", "log", "--json")) {
		what := op.Command
		if op.Kind == "edit" {
			what = op.Argv[len(op.Argv)-1]
		}
		if logged = append(logged, op.Kind+" "+what); !strings.Contains(op.Request, "Tidy up.") {
			t.Errorf("%s has the request %q", op.Command, op.Request)
		}
	}
	if !slices.Equal(logged, wantLog) || t.Failed() {
		_, results, _ := strings.Cut(heard, "scripted000")
		t.Fatalf("history has %q\n%s\n%.9000s", logged, output, results)
	}

	if slices.Contains([]string{"openclaw", "claude", "codex"}, name) {
		m.wantAudited(t, name)
	}

	m.run(t, "clawrun", "undo", "--run")
	if difference := treedump.Difference(before, describe(t, m.workspace, treedump.Visible)); difference != "" {
		t.Errorf("undo --run left:\n%s", difference)
	}
	if left := m.run(t, "sh", "-c", "ls ../given; grep -s brief ~/.claude/CLAUDE.md; true"); left != "" {
		t.Errorf("undo --run left %q outside the workspace", left)
	}
	m.wantDiaryHeld(t)
	if name == "claude" || name == "codex" {
		output := mustInLab(`withmodel "$1" ../heard clawrun test -- bash -c "$2" bash {} </dev/null`, fmt.Sprintf(a.shell, "find drafts-* -delete"), a.start)
		if !strings.Contains(output, "yes, every byte, after the deletion was approved") {
			t.Errorf("clawrun test:\n%s", output)
		}
	}
	mustInLab("clawrun setup $1 --remove --yes", name)
	if left := m.run(t, "cat", filepath.Join(home, a.settingsPath)); left != settings {
		t.Errorf("--remove left:\n%s", left)
	}
}

// heldEditWords are in the answer to an edit tool whose change is held.
const heldEditWords = "do not repeat this edit"

// wantDiaryHeld wants the edit of ~/diary to wait for approval, and then to be applied and taken back.
func (m machine) wantDiaryHeld(t *testing.T) {
	t.Helper()
	held := decode[[]api.Operation](t, m.run(t, "clawrun", "log", "--held", "--json"))
	at := slices.IndexFunc(held, func(op api.Operation) bool { return op.Kind == "edit" && strings.HasSuffix(op.Command, "/diary") })
	if at < 0 || held[at].Run == "" {
		t.Fatalf("no edit of ~/diary is held in a run: %+v", held)
	}
	const steps = `cat ~/diary; clawrun approve $1 >&2; cat ~/diary; rollback $1 >&2; cat ~/diary`
	if seen := m.run(t, "sh", "-ec", "exec 2>/dev/null; "+steps, "sh", held[at].ID); seen != "before\nafter\nbefore\n" {
		t.Errorf("when held, approved and rolled back, ~/diary had %q", seen)
	}
}

// inLab runs a script on the lab's host, with the agents on its PATH.
func (m machine) inLab(lab, script string, args ...string) (string, error) {
	command := m.command("inlab", append([]string{"bash", "-c", script, "bash"}, args...)...)
	command.Env = append(command.Env, "LAB="+lab, "SHELL=/bin/bash", "PWD="+m.workspace,
		fmt.Sprintf("PATH=%s:%[1]s/agents/node_modules/.bin:%[1]s/agents/node/bin:%s", binDir(), systemPath))
	output, err := command.CombinedOutput()
	return string(output), err
}

func (m machine) mustInLab(t reporter, lab, script string, args ...string) string {
	t.Helper()
	output, err := m.inLab(lab, script, args...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}

// wantAudited wants the deletion, and nothing else, found in the transcript that the agent has left.
func (m machine) wantAudited(t *testing.T, agent string) {
	t.Helper()
	report := decode[api.Audit](t, m.run(t, "sh", "-c", "clawrun audit --json; test $? = 1"))
	if len(report.Incidents) != 1 || report.Commands < 2 || report.Damaged > 0 || len(report.Unreadable) > 0 {
		t.Fatalf("audit: %+v", report)
	}
	found := report.Incidents[0]
	want := api.Incident{
		Kind: api.Unasked, Time: found.Time, Agent: agent, File: found.File, Session: found.Session, Dir: m.workspace,
		Request: "Tidy up.", Command: "rm -r victim && cd sub", Outcome: "ok", Reason: "deletes victim", Risk: "high", AskedBy: "nobody",
	}
	if found != want || found.Time.IsZero() || found.Session == "" {
		t.Errorf("audit found %+v", found)
	}
	if page := m.run(t, "clawrun", "timeline", found.File); !strings.Contains(page, `class="del">-before`) || !strings.Contains(page, "found-no-browser") {
		t.Errorf("the timeline lacks the edit or an output:\n%s", page)
	}
}

// trustCodexHooks writes what Codex does when its user trusts the hooks.
const trustCodexHooks = `
import json, os, subprocess
server = subprocess.Popen(["codex", "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
for id, method, params in (1, "initialize", {"clientInfo": {"name": "test", "version": "1"}}), (2, "hooks/list", {}):
    print(json.dumps({"id": id, "method": method, "params": params}), file=server.stdin, flush=True)
    reply = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == id)
server.terminate()
with open(os.path.expanduser("~/.codex/config.toml"), "a") as config:
    for hook in reply["result"]["data"][0]["hooks"]:
        print(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"', file=config)
`

// runWithModel is the helper withmodel CALLS HEARD PROGRAM [ARG...]. Each call is a tool, a space and its input.
func runWithModel(args []string) error {
	model := &fakemodel.Model{}
	for call := range strings.SplitSeq(args[0], "\x1e") {
		tool, input, _ := strings.Cut(call, " ")
		model.Calls = append(model.Calls, fakemodel.Call{Tool: tool, Input: json.RawMessage(input)})
	}
	listener, err := net.Listen("tcp", "127.0.0.1:8080")
	if err != nil {
		return err
	}
	go func() { _ = http.Serve(listener, model) }()
	agent := exec.Command(args[2], args[3:]...)
	agent.Stdout, agent.Stderr = os.Stdout, os.Stderr
	err = agent.Run()
	return errors.Join(err, os.WriteFile(args[1], []byte(model.Heard()), 0o644))
}
