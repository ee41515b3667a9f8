package outside

import (
	"testing"

	"clawrun/internal/format/shellparse"
)

func TestWhatALineWouldMoveOrChange(t *testing.T) {
	const home = "/nowhere/home"
	for line, want := range map[string]struct{ uproots, visible bool }{
		"git worktree remove --force ../fix": {true, true},
		"git worktree remove fix":            {true, false},
		"git -C ~/fix worktree remove .":     {true, true},
		"cd && rm -rf f*":                    {true, true},
		"mv ~/fix/a .":                       {true, true},
		"mv ~/fix/a ~/fix/b":                 {false, true},
		"rm ~/fix/a":                         {false, true},
		"mkdir ~/fix":                        {false, true},
		"cat ~/fix/a; rm -r fix":             {false, false},
		"touch ~/.tool/x /opt/x":             {false, false},
	} {
		c := Command{Text: shellparse.Read([]string{"sh", "-c", line}), Dir: home + "/app", Getenv: func(string) string { return home }}
		if uproots, visible := c.Uproots(home+"/fix"), c.ChangesVisible(home, []string{c.Dir}); uproots != want.uproots || visible != want.visible {
			t.Errorf("%s: uproots = %v and visible = %v, want %+v", line, uproots, visible, want)
		}
	}
}
