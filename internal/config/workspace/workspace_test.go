package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// tree makes files in a new directory, and returns that.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	for name, content := range files {
		if err == nil {
			err = os.MkdirAll(filepath.Dir(top+"/"+name), 0o700)
		}
		if err == nil {
			err = os.WriteFile(top+"/"+name, []byte(content), 0o600)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return top
}

func TestFind(t *testing.T) {
	top := tree(t, map[string]string{
		"home/.git/HEAD": "", "home/app/.git/HEAD": "", "home/app/src/f": "", "home/notes/f": "", "home/bin/f": "", "home/.config/f": "", "home/state/f": "",
	})
	home := top + "/home"
	for name, c := range map[string]struct {
		Surroundings
		want string
	}{
		"the nearest repository":   {Surroundings{Dir: home + "/app/src"}, home + "/app"},
		"not a repository at home": {Surroundings{Dir: home + "/notes"}, home + "/notes"},
		"the pinned one":           {Surroundings{Dir: home + "/app", Pinned: home + "/notes"}, home + "/notes"},
		"a recorded root first":    {Surroundings{Dir: home + "/app/src", Pinned: None, Roots: []string{home + "/app"}}, home + "/app"},
		"pinned to none":           {Surroundings{Dir: home + "/app", Pinned: None}, ""},
		"home":                     {Surroundings{Dir: home}, ""},
		"above home":               {Surroundings{Dir: top}, ""},
		"home's settings":          {Surroundings{Dir: home + "/.config"}, ""},
		"a workspace of OpenClaw":  {Surroundings{Dir: home + "/.openclaw/workspace-ops"}, home + "/.openclaw/workspace-ops"},
		"the rest of its state":    {Surroundings{Dir: home + "/.openclaw/extensions"}, ""},
		"on PATH":                  {Surroundings{Dir: home + "/bin"}, ""},
		"the state directory":      {Surroundings{Dir: home + "/state"}, ""},
	} {
		c.Home, c.State, c.Path = home, home+"/state", home+"/bin"
		if got, why := c.Find(); got != c.want || (got == "") == (why == "") {
			t.Errorf("%s: got %q (%s), want %q", name, got, why, c.want)
		}
	}
}

func TestNamedTakesOnlyADirectoryOutsideTheState(t *testing.T) {
	top := tree(t, map[string]string{"app/f": "", "state/f": ""})
	for name, want := range map[string]string{"app/../app": top + "/app", "app/f": "", "missing": "", "state": ""} {
		if got, err := (Surroundings{Dir: top, State: top + "/state"}).Named(name); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAGitDirectoryMustPointBack(t *testing.T) {
	const pointer = "gitdir: ../main/.git/worktrees/w\n"
	top := tree(t, map[string]string{
		"linked/.git": pointer, "forged/.git": pointer,
		"main/.git/worktrees/w/gitdir": "../../../../linked/.git\n", "main/.git/worktrees/w/commondir": "../..\n",
		"main/.git/config": "[remote \"origin\"]\nurl = a.test:x\n",
		"main/sub/.git":    "gitdir: ../.git/modules/sub\n", "main/.git/modules/sub/config": "[core]\nworktree = ../../../sub\n",
	})
	for name, want := range map[string]string{"/linked": top + "/main/.git", "/main/sub": top + "/main/.git/modules/sub", "/forged": "", "/main": ""} {
		if got := LinkedGitDir(top + name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if got := Remotes(top + "/linked"); !slices.Equal(got, []string{"a.test:x"}) {
		t.Errorf("the remotes are %v", got)
	}
}
