// Package rollbacktest lets a Go test run a command under clawrun, assert on what it
// changed, and have that rolled back when the test ends. It runs the clawrun on PATH,
// which takes CLAWRUN_HOME and CLAWRUN_PROFILE from the environment.
package rollbacktest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Result is a command that has run.
type Result struct {
	ID             string // This is the ID of the command's operation.
	ExitCode       int
	Stdout, Stderr string
	Changes        []Change
}

// Change is what happened to one path, which is relative to the workspace.
type Change struct {
	// Kind is added, modified, deleted, renamed or metadata.
	Kind string `json:"change"`
	Path string `json:"path"`
	From string `json:"from"` // This is the old path of a rename.
}

// String returns "deleted PATH", or "renamed FROM -> PATH".
func (c Change) String() string {
	if c.From != "" {
		return c.Kind + " " + c.From + " -> " + c.Path
	}
	return c.Kind + " " + c.Path
}

// Run runs a program in the directory workspace, which alone it can change. The program's own
// failure is for the test to judge; the test stops if it did not run, or its changes were held.
// At clean-up all that it wrote is rolled back, and the test fails if that cannot be done.
func Run(t testing.TB, workspace, program string, args ...string) Result {
	t.Helper()
	// The test may have changed its directory or its variables by the time of the clean-up.
	workspace, err := filepath.Abs(workspace)
	clawrun, missing := exec.LookPath("clawrun")
	if err != nil || missing != nil {
		t.Fatalf("cannot run clawrun in %s (%v, %v); install it on PATH", workspace, err, missing)
	}
	scratch, env := t.TempDir(), os.Environ()
	command := func(args ...string) *exec.Cmd {
		return &exec.Cmd{Path: clawrun, Args: append([]string{"clawrun"}, args...), Env: env, Dir: workspace}
	}
	// Output goes to files, since a pipe would wait for what the program leaves running.
	create := func(name string) *os.File {
		file, err := os.Create(filepath.Join(scratch, name))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(scratch, name))
		return string(text)
	}
	run := command(append([]string{"--workspace", ".", "--intent", t.Name(), "--op-id-file", filepath.Join(scratch, "id"), "--", program}, args...)...)
	run.Stdout, run.Stderr = create("stdout"), create("stderr")
	err = run.Run()
	r := Result{ID: strings.TrimSpace(read("id")), ExitCode: run.ProcessState.ExitCode(), Stdout: read("stdout"), Stderr: read("stderr")}

	var op struct {
		State   string
		Changes []Change
	}
	shown, _ := command("show", "--json", r.ID).Output() // A failure leaves op.State empty, which is reported below.
	if json.Unmarshal(shown, &op) != nil || op.State != "committed" {
		t.Fatalf("%s did not run, or its changes were not applied (%v):\n%s", program, err, r.Stderr)
	}
	t.Cleanup(func() {
		if said, err := command("rollback", "--job", r.ID).CombinedOutput(); err != nil {
			t.Errorf("the changes of %s are still in %s (%v):\n%s", program, workspace, err, said)
		}
	})
	r.Changes = op.Changes
	return r
}

// WantChanges fails the test unless the changes are just these, in any order, as Change.String writes them.
func (r Result) WantChanges(t testing.TB, want ...string) {
	t.Helper()
	var got []string
	for _, change := range r.Changes {
		got = append(got, change.String())
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("operation %s made the changes %q, want %q", r.ID, got, want)
	}
}
