// Package e2e tests the built programs against the real kernel, containerd and
// runc. Started as root, it runs every test again as an ordinary user.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

const (
	// suiteVariable hands the built suite to the runs that this one starts.
	suiteVariable = "CLAWRUN_TEST_SUITE"
	// ordinaryID has no entry in /etc/passwd or /etc/subuid.
	ordinaryID = 54321
	systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
)

// suite holds bin, script and the tests' scratch directories. It is not in /tmp,
// which commands cannot see, nor in a checkout that another user may not enter.
var suite string

var (
	// withAgents is set by the build tag "agents", which adds the tests that need real agents installed.
	withAgents bool
	// withDays is set by the build tag "days", whose tests need packages of npm.
	withDays   bool
	raceDaemon = flag.Bool("race-daemon", false, "build clawrund with the race detector")
)

func binDir() string { return filepath.Join(suite, "bin") }

// inGuest reports whether this is the emulated machine of `make test-guest`.
func inGuest() bool {
	_, err := os.Stat("/etc/clawrun-guest")
	return err == nil
}

// slowed lengthens a wait under emulation.
func slowed(wait time.Duration) time.Duration {
	if inGuest() {
		return 10 * wait
	}
	return wait
}

// helpers are programs for the tests to run, inside the sandbox and out.
var helpers = map[string]func([]string) error{"treetest": describeTree, "fscalls": makeCalls, "netpeer": servePeer, "playdesktop": playDesktop}

func TestMain(m *testing.M) {
	if helper := helpers[filepath.Base(os.Args[0])]; helper != nil {
		exitOn(helper(os.Args[1:]))
		return
	}
	if suite = os.Getenv(suiteVariable); suite != "" {
		os.Exit(m.Run())
	}
	flag.Parse()
	parent := "/var/cache"
	var err error
	if os.Geteuid() != 0 {
		parent, err = os.UserCacheDir()
		exitOn(err)
		exitOn(os.MkdirAll(parent, 0o700))
	}
	suite, err = os.MkdirTemp(parent, "clawrun-test-")
	exitOn(err)
	code := 1
	if err = buildSuite(); err == nil && os.Geteuid() == 0 {
		code = runApart()
	} else if err == nil {
		code = m.Run()
	}
	exitOn(removeTree(suite))
	exitOn(err)
	os.Exit(code)
}

// runApart runs the tests in a PID namespace, where they see no process but their own, and leave none behind. The shell reaps orphans.
func runApart() int {
	apart := exec.Command("unshare", append([]string{"--pid", "--kill-child", "--mount-proc", "sh", "-c", `"$@"; exit $?`, "sh"}, os.Args...)...)
	if sharesWork() {
		apart.Args = append(apart.Args, "-test.skip="+leftToOrdinaryUser)
	}
	apart.Env, apart.Stdout, apart.Stderr = append(os.Environ(), suiteVariable+"="+suite), os.Stdout, os.Stderr
	// A process group spans PID namespaces, so a signal to the tests' own group would reach the caller's.
	apart.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := apart.Run(); apart.ProcessState == nil {
		exitOn(err)
	}
	return apart.ProcessState.ExitCode()
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildSuite() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	build := exec.Command("sh", "-ec", `
		make -C ../../.. test-tools BIN="$1/bin" SHORT="$3" WITH_AGENTS="$4" WITH_RACE="$5" WITH_DAYS="$6"
		cp -R ../../../testdata/script ../../../testdata/stores ../../../testdata/pages ../../../testdata/judged ../../../testdata/days ../../../docs/examples/workflow.yml ../../../testdata/demo.sh ../../../testdata/everyday.sh "$1"
		cp ../../../testdata/lab/* "$1/bin"
		cp ../../../.tools/husky-*.tgz "$1/husky.tgz"
		cp -R ../../../.tools/web-*/node_modules "$1"
		[ ! -d ../../../.tools/peers ] || cp -PR ../../../.tools/peers "$1"
		[ ! -d ../../../.tools/released ] || cp -R ../../../.tools/released "$1"
		[ -z "$7" ] || [ ! -d ../../../.tools/npm-ci ] || cp -R ../../../.tools/npm-ci "$1"
		# Benchmarks time copies, as make install leaves them. A file that the linker has just written is cached in smaller pages, and starts slower.
		[ -z "$7" ] || for program in "$1"/bin/clawrun* "$1/bin/rollback"; do install "$program" "$1/copy"; mv "$1/copy" "$program"; done
		cp "$2" "$1/bin/e2e.test"
		for helper in treetest fscalls netpeer withmodel; do ln "$1/bin/e2e.test" "$1/bin/$helper"; done
		chmod -R a+rX "$1"
		mkdir -m 1777 "$1/scratch"`, "sh", suite, self, makeSwitch(testing.Short()), makeSwitch(withAgents), makeSwitch(*raceDaemon), makeSwitch(withDays), flag.Lookup("test.bench").Value.String())
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, output)
	}
	return nil
}

// makeSwitch returns the value that turns a variable of the Makefile on or off.
func makeSwitch(on bool) string {
	if on {
		return "yes"
	}
	return ""
}

// removeTree also removes what a test left read-only.
func removeTree(dir string) error {
	return exec.Command("sh", "-c", `chmod -R u+rwX "$1"; rm -rf "$1"`, "sh", dir).Run()
}

// scratchDir is like t.TempDir, but in the suite.
func scratchDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(filepath.Join(suite, "scratch"), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if reports := raceReports(dir); reports != "" {
			t.Errorf("the race detector reported:\n%s", reports)
		}
		if err := removeTree(dir); err != nil {
			t.Errorf("remove %s: %v", dir, err)
		}
	})
	return dir
}

// asOrdinaryUser runs this program again, without root.
func asOrdinaryUser(args ...string) *exec.Cmd {
	again := exec.Command(filepath.Join(binDir(), "e2e.test"), args...)
	again.Dir = filepath.Join(suite, "scratch")
	again.Env = []string{suiteVariable + "=" + suite, "PATH=" + systemPath, "GOROOT=" + goRoot(), "CI=" + os.Getenv("CI")}
	again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinaryID, Gid: ordinaryID}, Pdeathsig: syscall.SIGKILL}
	return again
}

func goRoot() string {
	if root := os.Getenv("GOROOT"); root != "" {
		return root
	}
	root, _ := exec.Command("go", "env", "GOROOT").Output()
	return strings.TrimSpace(string(root))
}

func TestScripts(t *testing.T) { runScripts(t, "script") }

// runScripts runs those in a directory of the suite, with more variables set.
func runScripts(t *testing.T, dir string, variables ...string) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir:         filepath.Join(suite, dir),
		WorkdirRoot: scratchDir(t),
		Setup: func(env *testscript.Env) error {
			err := setUpScript(env)
			env.Vars = append(env.Vars, variables...)
			return err
		},
		Cmds:                scriptCommands,
		RequireExplicitExec: true,
		Condition: func(name string) (bool, error) {
			if name != "root" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return os.Geteuid() == 0, nil
		},
	})
}
