package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/treedump"
)

// environment gives a test its own home and state, both below dir.
func environment(dir string) []string {
	return []string{
		"PATH=" + binDir() + ":" + systemPath, "HOME=" + dir + "/home", "CLAWRUN_HOME=" + dir + "/state",
		"GORACE=atexit_sleep_ms=0", "CLAWRUN_IDLE_TIMEOUT=2m", "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

// reporter is the part of testing.TB that rapid.T has too.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// machine is a user's home, state and workspace, for tests written in Go.
type machine struct{ dir, workspace string }

func newMachine(t testing.TB) machine {
	t.Helper()
	dir := scratchDir(t)
	m := machine{dir, dir + "/workspace"}
	if err := errors.Join(os.Mkdir(dir+"/home", 0o755), os.Mkdir(m.workspace, 0o755)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { machine{dir, dir}.run(t, "clawrun", "stop") })
	return m
}

func (m machine) state() string { return m.dir + "/state" }

func (m machine) command(program string, args ...string) *exec.Cmd {
	if _, err := os.Stat(filepath.Join(binDir(), program)); err == nil {
		program = filepath.Join(binDir(), program)
	}
	command := exec.Command(program, args...)
	command.Dir, command.Env = m.workspace, environment(m.dir)
	return command
}

// run returns the output of a program that must succeed.
func (m machine) run(t reporter, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := m.command(program, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, stdout, &stderr)
	}
	return string(stdout)
}

func decode[T any](t reporter, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// confined runs a program under clawrun, and returns its operation's ID and its output.
func (m machine) confined(t reporter, argv ...string) (id, output string) {
	t.Helper()
	return m.confinedAs(t, "staged", argv...)
}

var modes = []string{"staged", "live"}

func flagFor(mode string) string { return "--live=" + strconv.FormatBool(mode == "live") }

// unconfined is the same user in a second directory, for commands that run without clawrun.
func (m machine) unconfined() machine { return machine{m.dir, m.dir + "/bare"} }

// powerless returns a command line with which root, like a confined command, cannot bypass file modes.
func powerless(argv ...string) []string {
	if os.Geteuid() != 0 {
		return argv
	}
	return append([]string{"setpriv", "--securebits=+noroot", "--bounding-set=-all", "--inh-caps=-all"}, argv...)
}

func (m machine) confinedAs(t reporter, mode string, argv ...string) (id, output string) {
	t.Helper()
	idFile := m.dir + "/id"
	output = m.run(t, "clawrun", append([]string{flagFor(mode), "--op-id-file", idFile, "--"}, argv...)...)
	written, err := os.ReadFile(idFile)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return strings.TrimSpace(string(written)), output
}

// rollBack returns the rollback's own ID, or "" if there was nothing to do.
func (m machine) rollBack(t reporter, id string) string {
	t.Helper()
	return decode[api.RolledBack](t, m.run(t, "rollback", "--json", id)).ID
}

func (m machine) tree(t reporter) string {
	t.Helper()
	return describe(t, m.workspace, treedump.Exact)
}

func (m machine) wantTree(t reporter, want, when string) {
	t.Helper()
	if difference := treedump.Difference(want, m.tree(t)); difference != "" {
		t.Fatalf("the workspace is wrong %s:\n%s", when, difference)
	}
}

// describe reads the user's files whatever their modes, from a user namespace.
func describe(t reporter, dir string, detail treedump.Detail) string {
	t.Helper()
	helper := exec.Command(filepath.Join(binDir(), "treetest"), dir, fmt.Sprint(int(detail)))
	if os.Geteuid() != 0 {
		helper.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_DAC_OVERRIDE},
		}
	}
	text, err := helper.CombinedOutput()
	if err != nil {
		t.Fatalf("describe %s: %v\n%s", dir, err, text)
	}
	return string(text)
}

// describeTree is the helper treetest DIR DETAIL.
func describeTree(args []string) error {
	var detail treedump.Detail
	if _, err := fmt.Sscan(args[1], &detail); err != nil {
		return err
	}
	text, err := treedump.Describe(args[0], detail)
	fmt.Print(text)
	return err
}
