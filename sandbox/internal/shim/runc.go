package shim

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Container names a container to runc.
type Container struct {
	Runc   string // This is the program's path.
	Root   string // runc keeps its state here.
	Bundle string // This directory holds config.json.
	ID     string
}

// command has runc log to a file, so that its stderr has only the plain cause of a failure.
func (c Container) command(args ...string) *exec.Cmd {
	return exec.Command(c.Runc, append([]string{"--root", c.Root, "--log", filepath.Join(c.Bundle, "runc.log")}, append(args, c.ID)...)...)
}

// run creates and starts the container in one call of runc, and returns init's PID.
func (c Container) run(output *os.File) (int, error) {
	pidFile := filepath.Join(c.Bundle, "init.pid")
	runc := c.command("run", "--detach", "--bundle", c.Bundle, "--pid-file", pidFile)
	runc.Stdout, runc.Stderr = output, output
	// runc seals its own program with an overlay where it may mount, and otherwise copies all of it.
	runc.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	if err := runc.Run(); err != nil {
		return 0, fmt.Errorf("runc: %w", err)
	}
	pid, err := os.ReadFile(pidFile)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(bytes.TrimSpace(pid)))
}

// Ask runs one of runc's verbs on the container, and returns what it prints.
func (c Container) Ask(args ...string) ([]byte, error) {
	var cause bytes.Buffer
	runc := c.command(args...)
	runc.Stderr = &cause
	answer, err := runc.Output()
	if err != nil {
		return nil, fmt.Errorf("runc %s: %w: %s", args[0], err, bytes.TrimSpace(cause.Bytes()))
	}
	return answer, nil
}

// Thaw lets a task that was killed while paused die, which under cgroup v1 it cannot do frozen.
func (c Container) Thaw() {
	_, _ = c.Ask("resume") // This fails for a task that is not paused.
}

// Delete ends the container, and removes its cgroups and runc's state. It is no error if there is none.
func (c Container) Delete() error {
	_, err := c.Ask("delete", "--force")
	return err
}
