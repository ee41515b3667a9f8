package hint

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/sandbox/reach"
)

func TestLine(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"/home/.ssh", "/home/shared", "/state", "/work", "/data"} {
		if err := os.MkdirAll(dir+name, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	ports := []reach.Denial{{Kind: reach.DeniedPort, Target: "5432"}, {Kind: reach.DeniedPort, Target: "6379"}}
	for _, c := range []struct {
		errors  string
		denials []reach.Denial
		want    string
	}{
		{"1 test failed", nil, ""},
		{"sudo: a password is required", nil, NoRoot},
		{"refused", ports, "`clawrun allow port 6379`"},
		{"5432: refused", ports, "`clawrun allow port 5432`"},
		{"", []reach.Denial{{Kind: reach.DeniedPort, Target: "9339"}}, "use `clawrun browser`"},
		{"", append([]reach.Denial{{Kind: api.DeniedSSH, Target: "git.test"}}, ports...), "`clawrun allow ssh git.test`"},
		{"", []reach.Denial{{Kind: reach.DeniedDomain, Target: "a.test"}, {Kind: reach.DeniedDomain, Target: "a.test.lan"}}, "`clawrun allow domain a.test`"},
		{"", []reach.Denial{{Kind: reach.DeniedMemory, Target: "1048576"}}, "limit on memory, 1MiB"},
		{"fatal: could not read Username for 'https://git.test'", nil, "`clawrun allow github git.test`"},
		{"API_TOKEN is not set", nil, "`clawrun allow key API_TOKEN --host HOST`"},
		{"API_TOKEN is not set", nil, "`clawrun allow env API_TOKEN`"},
		{"MY_API_TOKEN is not set", nil, ""},
		{"ls: ~/.ssh: cannot open", nil, "`clawrun allow path " + dir + "/home/.ssh`"},
		{"ls: ../state: cannot open", nil, "clawrun's own state"},
		{"touch: ../data/new: Read-only file system", nil, "`clawrun allow path " + dir + "/data`"},
		{"rm: cannot remove '~/shared': Value too large for defined data type", nil, "ask the user to make this change outside"},
		{"touch: ~/new: Read-only file system", nil, "no narrow grant"},
	} {
		got := Failure{
			Obstacles: api.Obstacles{
				Denials: c.denials, Mode: reach.Allowlist, Debugging: []uint16{9339}, Home: dir + "/home",
				Roots: []string{dir + "/work"}, Hidden: []string{dir + "/home/.ssh"}, Sealed: []string{dir + "/state"},
			},
			Argv: []string{"make"}, Errors: c.errors, Dir: dir + "/work", Removed: []string{"API_TOKEN"},
		}.Line()
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%q and %v: got %q, want %q", c.errors, c.denials, got, c.want)
		}
	}
}
