package access

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/policy/grants"
	"clawrun/profiles"
	"clawrun/sandbox/command"
	"clawrun/sandbox/reach"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newPlanner returns a planner with no grants, and a directory with work, home, state and data in it.
func newPlanner(t *testing.T) (planner *Planner, dir string) {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	for _, name := range []string{"/work", "/home", "/state", "/data/inner"} {
		check(t, os.MkdirAll(dir+name, 0o700))
	}
	granted, err := grants.Open(dir + "/state/grants")
	check(t, err)
	planner = NewPlanner(granted, dir+"/state", os.Getuid())
	planner.Debugging = func() map[string]uint16 { return map[string]uint16{"": 9339} }
	return planner, dir
}

func plan(t *testing.T, planner *Planner, dir string, env ...string) *Plan {
	t.Helper()
	made, err := planner.Plan(&api.Run{Workspace: dir + "/work", Profiles: dir + "/state", Command: command.Spec{Env: append(env, "HOME="+dir+"/home")}})
	check(t, err)
	return made
}

func TestSecretsNeedAGrantInThisWorkspace(t *testing.T) {
	planner, dir := newPlanner(t)
	check(t, planner.grants.Add([]api.Grant{
		{Workspace: dir + "/work", Kind: api.GrantEnv, Value: "NPM_*"}, {Workspace: "/other", Kind: api.GrantEnv, Value: "API_TOKEN"},
	}))
	made := plan(t, planner, dir, "LANG=C", "API_TOKEN=s3cr3t-value", "NPM_TOKEN=s3cr3t-value", "SSH_AUTH_SOCK="+dir+"/agent")
	if !slices.Equal(made.Removed, []string{"API_TOKEN", "SSH_AUTH_SOCK"}) {
		t.Errorf("it removed %v", made.Removed)
	}
	if env := made.Command; env.Getenv("API_TOKEN") != "" || env.Getenv("NPM_TOKEN") == "" || env.Getenv("LANG") != "C" {
		t.Errorf("the command gets %v", env.Env)
	}
	if files := made.Sandbox.Files; !slices.Contains(files.Hidden, dir+"/home/.ssh") || !slices.Equal(files.Roots, []string{dir + "/work"}) {
		t.Errorf("~/.ssh is not hidden, or the roots are %v", files.Roots)
	}
}

func TestANetworkGrantReachesARunningCommand(t *testing.T) {
	planner, dir := newPlanner(t)
	network := plan(t, planner, dir).Sandbox.Network
	if rules := network(); len(rules.HostPorts) != 0 || !slices.Equal(rules.ExceptPorts, []uint16{9339}) {
		t.Errorf("with no grant, the rules are %+v", rules)
	}
	check(t, planner.grants.Add([]api.Grant{{Workspace: dir + "/work", Kind: api.GrantPort, Value: "5432"}}))
	if rules := network(); !slices.Equal(rules.HostPorts, []uint16{5432}) {
		t.Errorf("with a grant, the rules are %+v", rules)
	}
}

func TestRoots(t *testing.T) {
	planner, dir := newPlanner(t)
	roots, err := planner.roots(dir+"/work", []string{dir + "/data/inner", dir + "/data", dir + "/work/build"})
	if err != nil || !slices.Equal(roots, []string{dir + "/work", dir + "/data"}) {
		t.Errorf("got %v, %v", roots, err)
	}
	check(t, os.Symlink(dir+"/data", dir+"/work/link"))
	for name, want := range map[string]string{"/work/link": "through the symlink", "/state": "own state directory", "/missing": "does not exist"} {
		if _, err := planner.roots(dir+"/work", []string{dir + name}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestAFileThatCommandsCanWriteNamesNoService(t *testing.T) {
	_, dir := newPlanner(t)
	check(t, os.WriteFile(dir+"/home/.npmrc", []byte("# registry=http://old.test\nregistry=https://mirror.test/npm\n"), 0o600))
	places := profiles.Places{Home: dir + "/home", Getenv: func(string) string { return "" }}
	env, mirror := []string{"https_proxy=proxy.test:3128"}, reach.Service{Host: "mirror.test", Port: 443}
	found := services(env, places, nil)
	if !slices.Contains(found, mirror) || !slices.Contains(found, reach.Service{Host: "proxy.test", Port: 3128}) || slices.Contains(found, reach.Service{Host: "old.test", Port: 80}) {
		t.Errorf("found %v", found)
	}
	if slices.Contains(services(env, places, []string{dir + "/home"}), mirror) {
		t.Error("a writable file names a mirror")
	}
}
