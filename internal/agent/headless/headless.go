// Package headless starts any agent's command on one task, with clawrun as its shell.
package headless

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"clawrun/internal/api"
	"clawrun/internal/config/session"
)

// TaskVariable holds the agent's task.
const TaskVariable = "CLAWRUN_TASK"

// Placeholder is the argument that stands for the task.
const Placeholder = "{}"

// Start is what an agent is started with.
type Start struct {
	Argv                []string
	Task                string
	Dir, Workspace, Run string
	// Scratch is the directory in which LinkShell has put the shell.
	Scratch string
}

// Find returns an agent's command with an absolute path to its program, since it may run in another directory.
func Find(argv []string) ([]string, error) {
	program, err := exec.LookPath(argv[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run the agent (%w); give its command after --, such as: claude -p {}", err)
	}
	return append([]string{program}, argv[1:]...), nil
}

// shellIn has "bash" in its name, without which Claude Code ignores it.
func shellIn(scratch string) string { return scratch + "/clawrun-bash" }

// LinkShell puts an agent's shell in a directory.
func LinkShell(scratch string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return os.Symlink(filepath.Join(filepath.Dir(self), "clawrun"), shellIn(scratch))
}

// RemoveShell removes a directory that holds nothing but the shell.
func RemoveShell(scratch string) error {
	return errors.Join(os.Remove(shellIn(scratch)), os.Remove(scratch))
}

// Prepare adds the agent's arguments to a command, and gives it its directory, stdin and variables.
func (s Start) Prepare(agent *exec.Cmd) {
	for _, argument := range s.Argv[1:] {
		if argument == Placeholder {
			argument = s.Task
		}
		agent.Args = append(agent.Args, argument)
	}
	agent.Dir, agent.Stdin = s.Dir, strings.NewReader(s.Task+"\n")
	agent.Env = append(agent.Environ(), "SHELL="+shellIn(s.Scratch), TaskVariable+"="+s.Task, "CLAWRUN_WORKSPACE="+s.Workspace,
		api.RunVariable+"="+s.Run, session.Variable+"=", "CLAUDE_CODE_SESSION_ID=")
}

// ExitStatus returns a process's status as a shell gives it.
func ExitStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
