package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"clawrun/internal/base/treedump"
)

type workflowStep struct {
	ID, Uses, Shell, Run string
	Env                  map[string]string
}

// runner does with steps what GitHub's does, as far as the example needs.
type runner struct {
	machine
	temp   string
	env    []string
	path   string
	values map[string]string // of expressions
}

func (r *runner) step(t *testing.T, step workflowStep, env ...string) {
	t.Helper()
	script, files := filepath.Join(r.temp, "script"), r.temp+"/_runner_file_commands/"
	for _, name := range []string{"OUTPUT", "ENV", "PATH", "STEP_SUMMARY"} {
		env = append(env, "GITHUB_"+name+"="+files+name)
		r.run(t, "install", "-D", "/dev/null", files+name)
	}
	for name, expression := range step.Env {
		env = append(env, name+"="+r.values[strings.Trim(expression, "${ }")])
	}
	if err := os.WriteFile(script, []byte(step.Run), 0o600); err != nil {
		t.Fatal(err)
	}
	if step.Shell == "bash" {
		step.Shell = "bash -eo pipefail {0}"
	}
	command := exec.Command("env", strings.Fields(strings.Replace(step.Shell, "{0}", script, 1))...)
	command.Dir, command.Env = r.workspace, append(append(r.env, env...), "PATH="+r.path, "RUNNER_TEMP="+r.temp)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", step.Run, err, output)
	}
	lines := func(name string) []string { return strings.Fields(r.run(t, "cat", files+name)) }
	for _, line := range lines("OUTPUT") {
		name, value, _ := strings.Cut(line, "=")
		r.values[fmt.Sprintf("steps.%s.outputs.%s", step.ID, name)] = value
	}
	r.env, r.path = append(r.env, lines("ENV")...), strings.Join(append(lines("PATH"), r.path), ":")
	r.run(t, "rm", "-r", files, script)
}

func readYAML[T any](t *testing.T, path string) (value T) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil || yaml.Unmarshal(text, &value) != nil {
		t.Fatal("cannot read", path, err)
	}
	return value
}

// The example's steps run as they are written. The action builds from the checkout, which the second user may not enter.
func TestWorkflowExample(t *testing.T) {
	workflow := readYAML[struct {
		Jobs map[string]struct{ Steps []workflowStep }
	}](t, suite+"/workflow.yml")
	for _, inTmp := range []bool{false, true} {
		m := newMachine(t)
		r := &runner{m, m.dir + "/temp", environment(m.dir), systemPath, map[string]string{"inputs.profile": "ci"}}
		if inTmp {
			r.temp = t.TempDir()
		}
		m.run(t, "sh", "-ec", "git init -q; mkdir docs; echo text >docs/page")
		before := describe(t, m.workspace, treedump.Visible)
		for _, step := range workflow.Jobs["clean-script"].Steps {
			switch {
			case step.Uses == "./" && (inTmp || os.Geteuid() == ordinaryID):
				r.env, r.path = append(r.env, "CLAWRUN_PROFILE=ci"), binDir()+":"+r.path
			case step.Uses == "./":
				checkout, _ := filepath.Abs("../../..")
				caches, _ := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
				r.path = goRoot() + "/bin:" + r.path
				action := readYAML[struct {
					Runs struct{ Steps []workflowStep }
				}](t, checkout+"/action.yml")
				r.step(t, action.Runs.Steps[0], "GITHUB_ACTION_PATH="+checkout, "GOPROXY=off", "GOCACHE="+strings.Fields(string(caches))[0], "GOMODCACHE="+strings.Fields(string(caches))[1])
				m.run(t, "test", "-s", m.dir+"/home/.local/opt/clawrun/share/man/man1/clawrun.1")
			case step.Run != "":
				r.step(t, step)
			}
		}
		if len(r.values["steps.clean.outputs.operation"]) != 12 {
			t.Errorf("the step's output did not reach the runner: %v", r.values)
		}
		if difference := treedump.Difference(before, describe(t, m.workspace, treedump.Visible)); difference != "" {
			t.Errorf("the workflow left:\n%s", difference)
		}
	}
}
