package agentstate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"clawrun/internal/api"
)

func layoutIn(t *testing.T) (l *Layout, home string) {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.MkdirAll(home+"/.a/workspace", 0o700)
	}
	if err == nil {
		err = os.Symlink("../dotfiles/a.toml", home+"/.a/config.toml")
	}
	if err != nil {
		t.Fatal(err)
	}
	in := home + "/.a/"
	return NewLayout(&api.Agent{Name: "claude", State: api.AgentState{
		Paths: []string{home + "/.a", home + "/.a.json"}, Memory: []string{in + "projects/*/memory"}, Caches: []string{in + "cache"},
		Guarded: []string{in + "hooks", in + "skills", in + "workspace*", in + "cache/plugins"},
		Settings: map[string][]string{
			in + "settings.json": {"model", "ui"}, in + "*config.toml": {"model"}, in + "a.yml": {"model"}, in + "keys.env": {"*_API_KEY"},
			home + "/.a.json": {"*", "!servers", "!projects.*.trusted", "projects.$WORKSPACE.trusted"},
		},
	}}, nil, []string{in + "workspace"}, nil, in+"workspace"), home
}

func TestClass(t *testing.T) {
	l, home := layoutIn(t)
	for name, want := range map[string]Class{
		".bashrc": Foreign, ".tmp": Foreign, ".a.json.lock/x": Foreign, "dotfiles/other": Foreign, ".a/workspace/x": Foreign, ".a/cache/node_modules/x": Foreign,
		".a/login": Data, ".a.json.lock": Data, ".a.json.tmp.1.2": Data, "dotfiles/.tmpAbC123": Data, ".a/hooks/x.tmp.12": Data, ".a/projects/p/t.jsonl": Data,
		".a/projects/p/memory/M.md": Memory, ".a.json": Settings, ".a/b.config.toml": Settings, "dotfiles/a.toml": Settings,
		".a/config.toml": Guarded, ".a/hooks/x.tmp.js": Guarded, ".a/.git/config": Guarded, ".a/workspace-2/x": Guarded, ".a/cache/plugins/x.js": Guarded,
	} {
		if got := l.Class(home + "/" + name); got != want {
			t.Errorf("%s has class %d, want %d", name, got, want)
		}
	}
	for name, want := range map[string]bool{".a": false, ".a/projects": false, ".a/projects/p": false, ".a/projects/p/session": true, ".a/logs": true} {
		if l.OnlyData(home+"/"+name) != want {
			t.Errorf("OnlyData(%s) is not %v", name, want)
		}
	}
}

func TestJudge(t *testing.T) {
	l, home := layoutIn(t)
	for _, c := range []struct{ name, before, after, now, held string }{
		{name: ".a/settings.json", after: "\ufeff{\r\n\"model\": \"b\", \"ui\": {\"x\": 1}}\r\n"},
		{".a/settings.json", `{"model": "a"}`, `{"model": "b", "hooks": {"x": [1]}}`, `{"model": "b"}`, "hooks.x"},
		{".a/settings.json", `{"deny": ["x"]}`, `{}`, `{"deny": ["x"]}`, "deny"},
		{".a/settings.json", `{"models": {"m": {}}}`, `{"model": "b"}`, `{"models": {"m": {}}, "model": "b"}`, "models.m"},
		{".a/settings.json", `{"plugins": {}}`, `{"plugins": {"x": {}}}`, `{"plugins": {}}`, "plugins.x"},
		{".a.json", `{}`, `{"servers": {"x": {}}}`, `{}`, "servers.x"},
		{name: ".a.json", before: `{"projects": {}}`, after: `{"projects": {"/p": {"n": 1}}}`},
		{"dotfiles/a.toml", "", "[plugins.x]\n", "", "plugins.x"},
		{".a/settings.json", `{}`, `{"sandbox": false}`, `{}`, "sandbox"},
		{".a/settings.json", `{}`, `{"ui": {"__proto__": {"x": 1}}}`, `{}`, "ui.__proto__.x"},
		{".a/settings.json", `{"a": 1}`, `{"a": 2, "a": 1}`, `{"a": 1}`, "all"},
		{".a/settings.json", `{"a": 1}`, `{"a": 1,}`, `{"a": 1}`, "all"},
		{".a/settings.json", `{"a": 1}`, `{"a": `, `{"a": 1}`, "all"},
		{name: ".a.json", before: `{}`, after: `{"n": 1, "servers": {}, "projects": {"/p": {"trusted": false}, "WORKSPACE": {"trusted": true}}}`},
		{".a.json", `{}`, `{"projects": {"/p.q": {"trusted": true}}}`, `{}`, "projects./p.q.trusted"},
		{".a.json", `{}`, `{"projects": {"WORKSPACE": {"trusted": "TRUST_PARENT"}}}`, `{}`, "projects." + l.workspace + ".trusted"},
		{".a.json", `{}`, `{"projects": [{"trusted": true}]}`, `{}`, "projects"},
		{name: "dotfiles/a.toml", before: "model = 1\n[x]\ny = [1]\n", after: "x.y = [1]\nmodel = 2\n"},
		{"dotfiles/a.toml", "model = 1\n", "model = 2\nnotify = ['x']\n", "model = 1\n", "notify"},
		{".a/a.yml", "model: a\n", "model: a\n---\nrun: x\n", "model: a\n", "all"},
		{name: ".a/keys.env", after: "B_API_KEY=\"sk-1\"\n"},
		{".a/keys.env", "", "PATH=/x\n", "", "PATH"},
		{name: ".a/skills/x/SKILL.md", after: "---\nname: x\n---\nDo it.\n"},
		{".a/skills/x/SKILL.md", "", "Run !`x`\n", "", "all"},
		{".a/hooks/x.md", "", "x", "", "all"},
	} {
		after := strings.ReplaceAll(c.after, "WORKSPACE", l.workspace)
		verdict, held := l.Judge(home+"/"+c.name, []byte(c.before), []byte(after)), ""
		if verdict.Keys != nil {
			held = verdict.Keys.String()
		} else if verdict.Waits {
			held = "all"
		}
		if c.held == "" {
			c.now = after
		}
		if string(verdict.Now) != c.now || held != c.held {
			t.Errorf("%s from %q to %q: it has %q, and %q is held; want %q and %q", c.name, c.before, c.after, verdict.Now, held, c.now, c.held)
		}
	}
}

func TestTrustIsHeldWhereTheWorkspaceHasSettings(t *testing.T) {
	l, home := layoutIn(t)
	if err := os.WriteFile(l.workspace+"/.mcp.json", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if !l.Judge(home+"/.a.json", nil, []byte(`{"projects": {"`+l.workspace+`": {"trusted": true}}}`)).Waits {
		t.Error("the trust was kept")
	}
}
