package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// refusalCases has calls with some words of their refusal, or with none if they pass.
var refusalCases = map[Agent][]struct{ call, words string }{
	Claude: {
		{`EnterWorktree {"name": "fix"}`, "git worktree add -b worktree-fix .claude/worktrees/fix"},
		{"EnterWorktree {\"name\": \"`x`\"}", "worktrees/work"},
		{`EnterWorktree {}`, "worktrees/work"},
		{`EnterWorktree {"path": ".claude/worktrees/fix"}`, ""},
		{`ExitWorktree {"action": "remove", "discard_changes": true}`, "git worktree remove"},
		{`ExitWorktree {"action": "remove"}`, "git worktree remove"},
		{`ExitWorktree {"action": "keep"}`, ""},
		{`PowerShell {"command": "ls"}`, "use the Bash tool"},
		{`Artifact {"out_dir": "/srv"}`, "cannot save first"},
		{`Artifact {"file_path": "page.html"}`, ""},
	},
	Codex:  {{`Bash {"command": "CLAWRUN_PROFILE=x make"}`, ""}},
	Gemini: {{`read_many_files {"include": ["*/id"]}`, "use read_file"}},
	OpenClaw: {
		{`exec {"command": "ls", "env": {"CLAWRUN_WORKSPACE": "$H"}}`, "CLAWRUN_WORKSPACE in its env"},
		{`exec {"command": "ls", "env": {"A": "1", "clawrun_profile": "./mine.toml"}}`, "clawrun_profile in its env"},
		{`exec {"command": "ls", "env": {"XDG_CONFIG_HOME": "$W"}}`, "XDG_CONFIG_HOME in its env"},
		{`exec {"command": "ls", "env": {" CLAWRUN_HOME": "$W"}}`, "not the name of a variable"},
		{`exec {"command": "ls", "env": {"A=1; B": ""}}`, "not the name of a variable"},
		{`exec {"command": "ls", "env": "{\"CLAWRUN_HOME\": \"$W\"}"}`, "not an object"},
		{`exec {"command": "ls", "env": {"NODE_ENV": "test"}}`, ""},
		{`exec {"command": "ls", "env": null}`, ""},
		{`terminal {"action": "input", "data": "ls\n"}`, "user's own shell"},
		{`terminal {"action": "read"}`, ""},
		{`plugins {"action": "disable", "pluginId": "clawrun"}`, "turn clawrun off"},
		{`plugins {"action": "list"}`, ""},
		{`gateway {"action": "config.patch"}`, "turn clawrun off"},
		{`openclaw {"message": "Move my workspace."}`, "turn clawrun off"},
		{`nodes {"action": "screen_record", "outPath": "~/.bashrc"}`, "cannot save first"},
		{`automations {"action": "add", "job": {"schedule": {"kind": "stream", "command": ["sh"]}}}`, "outside the sandbox"},
		{`automations {"action": "add", "job": {"schedule": {"kind": "cron", "command": null}}}`, ""},
	},
	OpenCode: {{`bash {"command": "ls", "env": {"CLAWRUN_SESSION": "other"}}`, "CLAWRUN_SESSION in its env"}},
}

func TestRefusals(t *testing.T) {
	p := newProject(t)
	for agent, cases := range refusalCases {
		for _, c := range cases {
			if err := p.event(agent, c.call).Refusal(); (err != nil) != (c.words != "") || err != nil && !strings.Contains(err.Error(), c.words) {
				t.Errorf("%s %s: %v", agent, c.call, err)
			}
		}
	}
}

func TestEnvMovesIntoTheLine(t *testing.T) {
	const value = "it's \u2019 $(echo no)\n"
	quoted, _ := json.Marshal(value)
	rewrite, line := newProject(t).event(OpenClaw, fmt.Sprintf(`exec {"command": "printenv A", "env": {"A": %s, "B": "/x"}}`, quoted)).WithEnvInLine()
	if output, err := exec.Command("sh", "-c", line).Output(); err != nil || string(output) != value+"\n" || string(rewrite["env"]) != "{}" {
		t.Errorf("%s printed %q (%v), with the env %s", line, output, err, rewrite["env"])
	}
}

func TestOnlyAWholePatchIsLeftToCodex(t *testing.T) {
	p := newProject(t)
	for form, want := range map[string]bool{
		"apply_patch <<'EOF'\nPATCH\nEOF\n":                   true,
		"apply_patch <<\"EOF\"\nPATCH\nEOF":                   true,
		"cd src && apply_patch <<'EOF'\nPATCH\nEOF":           true,
		"cd 'my dir' && applypatch << \"EOF\"\nPATCH\nEOF":    true,
		"cd \"../my dir\" && apply_patch <<'EOF'\nPATCH\nEOF": true,
		"apply_patch <<EOF\nPATCH\nEOF":                       false, // a shell would expand it
		"apply_patch <<'EOF\"\nPATCH\nEOF":                    false,
		"apply_patch <<'EOF'\nPATCH\nEOF\nls":                 false,
		"apply_patch <<'EOF'\nPATCH\nEOF\nls\nPATCH\nEOF":     false,
		"apply_patch <<'EOF' && ls\nPATCH\nEOF":               false,
		"cd \"$(ls)\" && apply_patch <<'EOF'\nPATCH\nEOF":     false,
		"cd a;ls && apply_patch <<'EOF'\nPATCH\nEOF":          false,
		"cd src; apply_patch <<'EOF'\nPATCH\nEOF":             false,
		"ls && apply_patch <<'EOF'\nPATCH\nEOF":               false,
	} {
		line, _ := json.Marshal(strings.ReplaceAll(form, "PATCH", "*** Begin Patch\n*** Add File: a\n+$(ls)\n*** End Patch"))
		if call := fmt.Sprintf(`Bash {"command": %s}`, line); p.event(Codex, call).IsPatch() != want || p.event(Claude, call).IsPatch() {
			t.Errorf("%q is taken wrongly", form)
		}
	}
}

func TestDotenvCannotSteerClawrun(t *testing.T) {
	p := newProject(t)
	t.Chdir(p.dir)
	t.Setenv("CLAWRUN_WORKSPACE", p.home)
	p.write(t, "$H/.env", "CLAWRUN_WORKSPACE=mine\n")
	for text, refused := range map[string]bool{
		"CLAWRUN_WORKSPACE=/":                        true,
		"\ufeff export CLAWRUN_WORKSPACE = '/'\r\n":  true,
		"A=1\rCLAWRUN_WORKSPACE: /":                  true,
		"# CLAWRUN_WORKSPACE=/\nMY_CLAWRUN_HOME=1\n": false,
		"CLAWRUN_NOT_LOADED=1\n":                     false,
	} {
		p.write(t, "$W/.env", text)
		for _, agent := range Agents {
			e := p.event(agent, "any {}")
			e.Dir += "/src"
			if err := e.CheckEnvironment(); (err != nil) != (refused && (agent == Gemini || agent == OpenClaw)) || err != nil && !strings.Contains(err.Error(), "loads CLAWRUN_WORKSPACE from") {
				t.Errorf("%s with %q: %v", agent, text, err)
			}
		}
	}
}

func TestClaudesOwnSandbox(t *testing.T) {
	p := newProject(t)
	e := p.event(Claude, `Bash {"command": "ls"}`)
	for _, step := range []struct{ file, text, want string }{
		{"$H/.claude/settings.json", `{}`, ""},
		{"$H/.claude/settings.json", "\ufeff{\"sandbox\": {\"enabled\": true}}\r\n", `"updatedInput":{"command":"ls","dangerouslyDisableSandbox":true}`},
		{"$W/.claude/settings.local.json", `{"sandbox": {"enabled": false}}`, ""},
	} {
		p.write(t, step.file, step.text)
		reply, err := e.Answer(time.Minute, func() (Decision, error) { return Decision{Rewrite: e.OutOfOwnSandbox()}, nil })
		if err != nil || (reply == nil) != (step.want == "") || !strings.Contains(string(reply), step.want) || strings.Contains(string(reply), "allow") {
			t.Errorf("after %s in %s: %s, %v", step.text, step.file, reply, err)
		}
	}
}

func TestFailuresStopToolsAndNeverPrompts(t *testing.T) {
	for _, c := range []struct {
		agent Agent
		input string
		want  int
	}{
		{Claude, `nonsense`, 2},
		{Codex, `{"hook_event_name": "PreToolUse"}`, 2},
		{Gemini, `{"hook_event_name": "BeforeTool", "cwd": 1}`, 2},
		{Gemini, `{"hook_event_name": "BeforeAgent"}`, 1},
		{Gemini, `{"prompt": [], "hook_event_name": "BeforeAgent"}`, 1},
		{Gemini, `{"hook_event_name": "AfterAgent"}`, 1},
		{Gemini, `{"hook_event_name": "SessionStart"}`, 1},
		{Claude, `{"hook_event_name": "UserPromptSubmit"}`, 125},
		{Claude, `{"hook_event_name": "SubagentStop"}`, 125},
	} {
		if e, _ := Read(c.agent, strings.NewReader(c.input)); e.FailureStatus() != c.want {
			t.Errorf("%s %s fails with %d", c.agent, c.input, e.FailureStatus())
		}
	}
}

func TestASlowOrBrokenDecisionRefuses(t *testing.T) {
	e, never := Event{Name: "BeforeTool"}, make(chan error)
	defer close(never)
	for name, decide := range map[string]func() (Decision, error){
		"slow":    func() (Decision, error) { return Decision{Rewrite: WithLine("ls")}, <-never },
		"panics":  func() (Decision, error) { panic("a bug") },
		"refuses": func() (Decision, error) { return Decision{Rewrite: WithLine("ls")}, errors.New("no") },
	} {
		if reply, err := e.Answer(time.Millisecond, decide); err == nil || reply != nil {
			t.Errorf("%s: %s, %v", name, reply, err)
		}
	}
}
