//go:build guest

package e2e

import (
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"clawrun/internal/test/guest"
)

var (
	guestImage = flag.String("guest.image", "", "the directory that internal/test/guest/image.sh has built")
	guestUser  = flag.String("guest.user", "tester", "who runs the tests of -guest.run: tester or root")
	guestCuts  = flag.Int("guest.cuts", 1, "how often to cut the power")
	guestRun   = flag.String("guest.run", "", "a -run pattern of end-to-end tests to run in the guest")
)

// kernelTrouble matches a fault, an overlay's complaint of shared layers, and a kill for the whole machine's memory.
var kernelTrouble = regexp.MustCompile(`(?m)^.*(BUG:|WARNING:|Oops|Kernel panic|general protection fault,|undefined behavior|EXT4-fs error|\] Out of memory).*$`)

// TestGuest boots stock Debian, and runs there what needs systemd or could take a machine down.
func TestGuest(t *testing.T) {
	vm := bootGuest(t)
	t.Run("scripts", func(t *testing.T) {
		runInGuest(t, vm, "tester", "^TestInsideGuest$")
		if !testing.Short() {
			runInGuest(t, vm, "root", "^TestInsideGuest$")
		}
	})
	if *guestRun != "" {
		t.Run("suite", func(t *testing.T) { runInGuest(t, vm, *guestUser, *guestRun, "-test.skip=Guest|AsOrdinaryUser") })
	}
	t.Run("power", func(t *testing.T) { cutPower(t, vm, *guestCuts) })
}

func bootGuest(t *testing.T) *guest.Machine {
	t.Helper()
	if *guestImage == "" {
		t.Fatal("there is no -guest.image; run `make test-guest`")
	}
	dir := scratchDir(t)
	// The small image has no toolchains and no container engine, and the agents take long to copy.
	extras := `cp -R "$2" "$1/go"`
	if testing.Short() {
		extras = `rm -rf "$1/bin/agents" "$1/bin/older" "$1/bin/ctr" "$1/node_modules" "$1/guest/docker.txtar"`
	}
	stage := exec.Command("sh", "-ec", `mkdir -m 755 "$1"; mkdir -m 1777 "$1/scratch"
		find "$0" -mindepth 1 -maxdepth 1 ! -name scratch -exec cp -alt "$1" {} +
		cp -R ../../../testdata/guest "$1"; chmod -R a+rX "$1/guest"; `+extras, suite, dir+"/files", goRoot())
	if output, err := stage.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	vm, err := guest.New(*guestImage, dir, dir+"/files")
	if err != nil {
		t.Fatal(err)
	}
	if !testing.Short() {
		vm.Processor = "max,la57=off,erms=off"
	}
	t.Cleanup(func() {
		vm.Cut()
		if trouble := kernelTrouble.FindAllString(vm.Console(), 20); trouble != nil {
			t.Errorf("the kernel complained:\n%s", strings.Join(trouble, "\n"))
		}
		if t.Failed() {
			t.Logf("the guest's console:\n%s", vm.Console())
		}
	})
	if err := vm.Boot(); err != nil {
		t.Fatal(err)
	}
	return vm
}

// runInGuest runs tests of this very program in a login session, one at a time, as the guest has one processor.
func runInGuest(t *testing.T, vm *guest.Machine, user, pattern string, flags ...string) {
	t.Helper()
	quoted, err := syntax.Quote(pattern, syntax.LangBash)
	if err != nil {
		t.Fatal(err)
	}
	line := fmt.Sprintf("cd %[1]s/scratch && %[2]s=%[1]s GOROOT=%[1]s/go ../bin/e2e.test -test.v -test.parallel=1 -test.short=%[3]t -test.run=%[4]s",
		guest.Suite, suiteVariable, testing.Short(), quoted)
	for _, more := range flags {
		line += " '" + more + "'"
	}
	var output strings.Builder
	login := vm.Login(user, line+" 2>&1")
	if login.Stdout = &output; !testing.Short() {
		login.Stdout = io.MultiWriter(&output, t.Output()) // a long run shows how far it is
	}
	if err := login.Run(); err != nil || !strings.Contains(output.String(), "--- PASS") {
		t.Errorf("as %s, %s: %v\n%s", user, pattern, err, &output)
	}
	t.Logf("as %s:\n%s", user, strings.Join(regexp.MustCompile(`(?m)^ *--- .*$`).FindAllString(output.String(), -1), "\n"))
}

// TestInsideGuest runs testdata/guest. Those scripts kill for memory and change the machine's settings.
func TestInsideGuest(t *testing.T) {
	if !inGuest() {
		t.Fatal("this test must not run outside the guest; run `make test-guest`")
	}
	runScripts(t, "guest", "PATH="+suite+"/guest/bin:"+binDir()+":"+systemPath, "XDG_RUNTIME_DIR="+os.Getenv("XDG_RUNTIME_DIR"), "USER="+os.Getenv("USER"))
}
