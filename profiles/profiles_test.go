package profiles

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, text string) (Profile, error) {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, "p.toml", text)
	profile, err := Library(dir).Load("p")
	profile.Files = nil
	return profile, err
}

func TestSpellingsReadAlike(t *testing.T) {
	const clean = "[filesystem]\nhidden = [\"~/a\"]\n[network]\nallow = [\"example.com\"]\n"
	want, err := load(t, clean)
	if err != nil || !slices.Contains(want.Filesystem.Hidden, "~/a") {
		t.Fatal(want, err)
	}
	for _, text := range []string{
		"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean), strings.Replace(clean, "~/a", "~/a/", 1),
		strings.Replace(clean, "~/a", "${HOME}//b/../a", 1), strings.Replace(clean, "example.com", "Example.COM.", 1),
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q reads differently (%v)", text, err)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n[netwrk]\n":                               `:2: unknown key "netwrk"; the nearest valid one is "network"`,
		"[network]\nhidden = []":                     `:2: unknown key "network.hidden"; the nearest valid one is "filesystem.hidden"`,
		"network = {Mode = 'none'}":                  `:1: unknown key "network.Mode"`,
		"[network]\nmode = 'closed'":                 `:2: network.mode is "closed"`,
		"[network]\nhost_ports = ['80']":             `:2: network.host_ports must be a list of numbers`,
		"[network]\nallow = [\n'a.b',\n'http://c']":  `:4: network.allow: "http://c" is not a domain`,
		"limits.memory = 'lots'":                     `:1: "lots" is not a size`,
		"\nlimits.disk = 4096":                       `:2: "4096" is not a size`,
		"filesystem.hidden = ['**/.env']":            `the only pattern is a single *`,
		"filesystem.writable = ['~other/x']":         `names another user's home`,
		"extends = 'p'":                              `:1: extending "p" goes round in a circle`,
		"extends = 'nothing'":                        `:1: there is no profile "nothing"`,
		"[network]\nmode = 'none'\nmode = 'open'":    `mode`,
		"[network]\naddresses = ['127.0.0.1:5432']":  `is the host's loopback`,
		"[filesystem]\nreadable = ['~/.ssh/*.pub']":  `has a *`,
		"[filesystem]\nhidden = ['~/a'\n[network]\n": `:3: `,
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

// Whatever a workspace's file says, it is refused or gives no more than the profile did.
func TestWorkspaceFileOnlyTightens(t *testing.T) {
	lines := []string{
		`extends = "strict"`, `extends = "ci"`, `filesystem.hidden = ["~/b"]`, `filesystem.readable = ["~/.ssh"]`, `filesystem.writable = ["~/b"]`,
		`filesystem.writable = []`, `filesystem.sockets = ["/s"]`, `filesystem.redacted = []`, `filesystem.real_caches = true`, `environment.pass = ["*"]`,
		`environment.remove = ["A"]`, `network.mode = "open"`, `network.mode = "allowlist"`, `network.mode = "none"`, `network.allow = ["a.b"]`,
		`network.host_ports = [1]`, `network.host_ports = [2]`, `network.all_host_ports = true`, `network.addresses = ["10.0.0.1"]`,
		`limits.processes = 5`, `limits.processes = 50`,
	}
	random, dir, accepted := rand.New(rand.NewPCG(1, 1)), t.TempDir(), 0
	draw := func(most int) (text string) {
		for _, i := range random.Perm(len(lines))[:random.IntN(most+1)] {
			text += lines[i] + "\n"
		}
		return text
	}
	for range 1000 {
		base, err := Library(dir).Load(write(t, dir, "base.toml", draw(6)))
		if err != nil {
			continue
		}
		text := draw(3)
		tight, err := base.Tighten(write(t, dir, WorkspaceFile, text))
		if err != nil {
			continue
		}
		accepted++
		before, after := base.lists(), tight.lists()
		for key := range before {
			wide, narrow := *before[key], *after[key]
			if slices.Contains([]string{"filesystem.hidden", "filesystem.redacted", "environment.remove"}, key) {
				wide, narrow = narrow, wide
			}
			leftOpenMode := key == "network.allow" && base.Network.Mode == Open && tight.Network.Mode != Open
			if !leftOpenMode && slices.ContainsFunc(narrow, func(item string) bool { return !slices.Contains(wide, item) }) {
				t.Fatalf("%q loosens %s", text, key)
			}
		}
		newPort := slices.ContainsFunc(tight.Network.HostPorts, func(port int) bool { return !slices.Contains(base.Network.HostPorts, port) })
		if slices.Index(modes, tight.Network.Mode) < slices.Index(modes, base.Network.Mode) || (newPort || tight.Network.AllHostPorts) && !base.Network.AllHostPorts ||
			tight.Filesystem.RealCaches && !base.Filesystem.RealCaches || base.Limits.Processes != 0 && tight.Limits.Processes > base.Limits.Processes {
			t.Fatalf("%q loosens %+v", text, base)
		}
	}
	if accepted < 200 {
		t.Fatalf("only %d files were accepted", accepted)
	}
}
