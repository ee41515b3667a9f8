package protected

import (
	"os"
	"testing"

	"clawrun/internal/policy/changetest"
)

type files = changetest.Files

// usersOwn is the Provenance of a user who already has every content.
type usersOwn struct{ unknown }

func (usersOwn) Owns(string, uint32, []byte) bool { return true }

func scopeOf(t *testing.T, workspace string) Scope {
	t.Helper()
	return Scope{Workspace: workspace, Home: t.TempDir(), Roots: []string{workspace}, Applied: true}
}

func TestReview(t *testing.T) {
	before := files{".git/HEAD": "ref: refs/heads/main\n", ".git/config": "", ".git/hooks/pre-push": "lint\n", ".env": "PORT=1\n", ".clawrun.toml": "\n"}
	for _, c := range []struct {
		name, content string
		git           Provenance
		want          Reason
	}{
		{"src/main.go", "package main\n", nil, ""},
		{".git/hooks/pre-commit", "true\n", nil, aHook},
		{".git/hooks/pre-commit", "true\n", usersOwn{}, aHook},
		{".git/hooks/pre-commit.sample", "true\n", nil, ""},
		{".git/hooks/pre-push", changetest.Gone, nil, ""},
		{".git/config", "[user]\nname = A\n", nil, ""},
		{".git/config", "[core]\npager = ./x\n", nil, "git config with core.pager"},
		{".mcp.json", "{}", nil, agentsSettings},
		{".mcp.json", "{}", usersOwn{}, ""},
		{"app/.claude/settings.json", "{}", nil, agentsSettings},
		{"node_modules/a/.claude/settings.json", "{}", nil, ""},
		{".env", "PORT=2\n", nil, ""},
		{".env", "PORT=1\nBASH_ENV=x\n", nil, environmentFile.what + "BASH_ENV"},
		{".claude/skills/a/SKILL.md", "---\nname: a\n---\n", nil, ""},
		{".claude/skills/a/SKILL.md", "---\nhooks: {}\n---\n", nil, promptFile.what + "hooks"},
		{".clawrun.toml", "# looser\n", usersOwn{}, ownSettings},
		{".clawrun.toml", changetest.Gone, nil, ownSettings},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			workspace, changes := changetest.Record(t, before, files{c.name: c.content, "README": "an ordinary change"})
			scope := scopeOf(t, workspace)
			scope.Git = c.git
			switch found := Review(scope, changes.Effects()); {
			case c.want == "" && len(found) == 0:
			case len(found) != 1 || found[0].What != c.want || found[0].Paths[0] != c.name:
				t.Errorf("with %q, found %v, want %q", c.content, found, c.want)
			}
		})
	}
}

func TestGuard(t *testing.T) {
	top, _ := changetest.Record(t, files{".git/HEAD": "x", ".git/config": "", "keys/id": "x"}, files{"plain": "[user]\nname = A\n", "pager": "[core]\npager = ./x\n"})
	g := NewGuard(scopeOf(t, top), []string{top + "/keys/id"}, unknown{}.Owns)
	for call, c := range map[string]struct{ got, want Reason }{
		"write a source file":       {g.Write(top + "/main.go"), ""},
		"create a hook":             {g.Create(top + "/.git/hooks/pre-commit"), aHook},
		"remove a hook":             {g.Remove(top + "/.git/hooks/pre-commit"), ""},
		"write an agent's settings": {g.Write(top + "/.mcp.json"), agentsSettings},
		"remove a hidden file":      {g.Remove(top + "/keys/id"), aHiddenPath},
		"move its directory":        {g.Move(top+"/keys", top+"/open"), "above a path that is " + aHiddenPath},
		"install a plain config":    {g.Move(top+"/plain", top+"/.git/config"), ""},
		"install one with a pager":  {g.Move(top+"/pager", top+"/.git/config"), "git config with core.pager"},
		"edit a ref":                {g.Edit(top + "/.git/refs/heads/main"), "one of git's refs"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", call, c.got, c.want)
		}
	}
}

func TestInPlaceComparesContent(t *testing.T) {
	top, changes := changetest.Record(t, files{"a": "old", "b": "old"}, files{"a": "newer", "b": changetest.Gone})
	if !InPlace(top, changes.Effects()) {
		t.Error("applied changes are not in place")
	}
	if err := os.WriteFile(top+"/a", []byte("other"), 0o600); err != nil {
		t.Fatal(err)
	}
	if InPlace(top, changes.Effects()) {
		t.Error("other content of the same size is in place")
	}
}
