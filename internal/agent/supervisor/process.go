package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"clawrun/internal/agent/deadrun"
	"clawrun/internal/agent/headless"
	"clawrun/internal/api"
)

const longestReply, longestErrors = 4 << 20, 16 << 10

// tail keeps the end of what is written to it, and passes all of it on to echo, if that is set.
type tail struct {
	most  int
	echo  io.Writer
	kept  []byte
	total int64
}

func (t *tail) Write(data []byte) (int, error) {
	if t.echo != nil {
		_, _ = t.echo.Write(data) // The agent goes on if nobody reads its errors.
	}
	if t.kept, t.total = append(t.kept, data...), t.total+int64(len(data)); len(t.kept) > 2*t.most {
		t.kept = t.kept[:copy(t.kept, t.kept[len(t.kept)-t.most:])]
	}
	return len(data), nil
}

func (t *tail) String() string { return string(t.kept[max(0, len(t.kept)-t.most):]) }

// runAgent runs one turn under a guard. When it returns, none of the agent's own processes is left.
func runAgent(ctx context.Context, start headless.Start, profile string, timeout time.Duration) (end deadrun.End, cut bool, err error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	if start.Scratch, err = os.MkdirTemp("", "clawrun-"); err == nil {
		defer func() { _ = headless.RemoveShell(start.Scratch) }()
		err = headless.LinkShell(start.Scratch)
	}
	if err == nil {
		start.Scratch, err = filepath.Abs(start.Scratch)
	}
	if err != nil {
		return end, false, fmt.Errorf("cannot make the agent's shell (%w); set TMPDIR to a directory that you can write", err)
	}
	guards, own, err := os.Pipe()
	if err != nil {
		return end, false, err
	}
	defer func() { _, _ = guards.Close(), own.Close() }()
	reply, problems := &tail{most: longestReply}, &tail{most: longestErrors, echo: os.Stderr}
	agent := exec.Command("/proc/self/exe")
	agent.Args = []string{guardName, start.Scratch, start.Argv[0]}
	start.Prepare(agent)
	agent.Env = append(agent.Env, "CLAWRUN_PROFILE="+profile, api.SupervisedVariable+"=1")
	agent.Stdout, agent.Stderr, agent.ExtraFiles, agent.WaitDelay = reply, problems, []*os.File{guards}, time.Second
	// In a session of its own, the guard outlives a signal to the supervisor's group, and the agent cannot wait at the terminal.
	agent.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	spare := context.AfterFunc(ctx, func() { _, _ = own.Write([]byte{0}) })
	err = agent.Run()
	timedOut := !spare() && errors.Is(ctx.Err(), context.DeadlineExceeded)
	if agent.ProcessState == nil {
		return end, false, fmt.Errorf("cannot run the agent (%w); check that its command works by itself", err)
	}
	code := headless.ExitStatus(agent.ProcessState.Sys().(syscall.WaitStatus))
	return deadrun.End{Reply: reply.String(), Errors: problems.String(), Code: code, TimedOut: timedOut}, reply.total > longestReply, nil
}

// retryCommand makes a command of the line of --retry-with. The task goes by a variable, so that the shell never reads it as code.
func retryCommand(line string) ([]string, error) {
	placeholder := regexp.MustCompile(`(^|\s)(\{\}|'\{\}'|"\{\}")(\s|$)`)
	line = placeholder.ReplaceAllString(line, `${1}"$$`+headless.TaskVariable+`"${3}`)
	if output, err := exec.Command("/bin/sh", "-n", "-c", line).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("--retry-with takes a line for sh (%s)", strings.TrimSpace(string(output)))
	}
	if first := regexp.MustCompile(`^\s*([\w./+-]+)(\s|$)`).FindStringSubmatch(line); first != nil {
		if exec.Command("/bin/sh", "-c", `found=$(command -v -- "$1") && case $found in */*) test -x "$found"; esac`, "sh", first[1]).Run() != nil {
			return nil, fmt.Errorf("cannot find %s, the program of --retry-with; check its name and PATH", first[1])
		}
	}
	return []string{"/bin/sh", "-c", line}, nil
}

// withAdded returns the task of a later turn. It has to fit in one argument, which can hold no NUL.
func withAdded(task, added string) string {
	const longest = 127 << 10
	added = strings.ReplaceAll(added, "\x00", "")
	if added = strings.ToValidUTF8(added[:min(len(added), max(0, longest-len(task)))], ""); added == "" {
		return task
	}
	return task + "\n\n" + added
}
