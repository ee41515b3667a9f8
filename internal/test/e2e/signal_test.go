package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

// findOwn returns a handle on a process that belongs to the test whose scratch directory is dir.
// The kernel reads a PID of 0 or less as a whole group, 1 is init, and any other may have been
// used again. The handle is a pidfd, so it goes on meaning the process that was checked.
func findOwn(pid int, dir string) (*os.Process, error) {
	if pid <= 1 {
		return nil, fmt.Errorf("%d is not the PID of a process that the test started", pid)
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc([]string{"cmdline", "environ", "mountinfo"}, func(file string) bool {
		content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
		return bytes.Contains(content, []byte(dir+"/"))
	}) {
		return nil, fmt.Errorf("process %d has ended, or has nothing to do with %s", pid, dir)
	}
	return process, nil
}

func ownProcess(t reporter, pid int, dir string) *os.Process {
	t.Helper()
	process, err := findOwn(pid, dir)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return process
}

func init() {
	// signal NAME PID signals a process of the script's own.
	scriptCommands["signal"] = positive(2, func(ts *testscript.TestScript, args []string) {
		pid, err := strconv.Atoi(args[1])
		signal := unix.SignalNum("SIG" + args[0])
		if err != nil || signal == 0 {
			ts.Fatalf("%q is not a signal's name and a PID", args)
		}
		ts.Check(ownProcess(scriptReporter{ts}, pid, ts.Getenv("WORK")).Signal(signal))
	})
}

func TestOnlyOwnProcessesAreSignalled(t *testing.T) {
	dir, other := scratchDir(t), scratchDir(t)
	decoy := exec.Command("sleep", "600")
	decoy.Env = environment(dir)
	if err := decoy.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = decoy.Process.Kill(), decoy.Wait() }()
	for _, pid := range []int{-1, 0, 1, decoy.Process.Pid} {
		if _, err := findOwn(pid, other); err == nil {
			t.Errorf("process %d passed as another test's own", pid)
		}
	}
}
