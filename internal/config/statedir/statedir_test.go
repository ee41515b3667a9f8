package statedir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFind(t *testing.T) {
	for _, c := range []struct{ own, xdg, home, state, settings string }{
		{"/own", "/xdg", "/home", "/own", "/own/settings.toml"},
		{"", "/xdg", "/home", "/xdg/clawrun", "/home/.config/clawrun/settings.toml"},
		{"", "relative", "/home", "/home/.local/state/clawrun", "/home/.config/clawrun/settings.toml"},
		{},
	} {
		for name, value := range map[string]string{"CLAWRUN_HOME": c.own, "XDG_STATE_HOME": c.xdg, "HOME": c.home, "XDG_CONFIG_HOME": ""} {
			t.Setenv(name, value)
		}
		if dir, err := Find(); string(dir) != c.state || (err == nil) != (c.state != "") || err == nil && dir.Settings() != c.settings {
			t.Errorf("%v: got %q and %q, %v", c, dir, dir.Settings(), err)
		}
	}
}

func TestPrepare(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.Symlink(".", top+"/link")
	}
	if err != nil {
		t.Fatal(err)
	}
	dir, err := Dir(top + "/link/state").Prepare()
	if err != nil || dir != Dir(top+"/state") {
		t.Fatalf("got %q, %v", dir, err)
	}
	for _, name := range []string{string(dir), dir.Run(), dir.Store()} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s is not private: %v", name, err)
		}
	}
	if err := os.WriteFile(top+"/file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Dir(top + "/file").Prepare(); err == nil || !strings.Contains(err.Error(), "set CLAWRUN_HOME") {
		t.Errorf("for a file, got %v", err)
	}
}
