package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/config/session"
)

type runInput struct {
	where
	Command string `json:"command" jsonschema:"a line for bash"`
	Timeout int    `json:"timeout_seconds,omitempty" jsonschema:"by default 120; what it has written by then is kept"`
	Intent  string `json:"intent,omitempty" jsonschema:"why, in a sentence; it is kept with the operation"`
	DryRun  bool   `json:"dry_run,omitempty" jsonschema:"run it, list its changes to files, and keep none; it can still use the network"`
}

type runOutput struct {
	ID        string      `json:"id" jsonschema:"of its operation"`
	State     string      `json:"state" jsonschema:"committed, held, or discarded"`
	ExitCode  int         `json:"exit_code" jsonschema:"the command's, or 75 held, 124 timed out, 125 clawrun failed"`
	Stdout    string      `json:"stdout"`
	Stderr    string      `json:"stderr"`
	Truncated bool        `json:"truncated" jsonschema:"the middle of stdout or stderr is left out"`
	Summary   api.Summary `json:"summary"`
	NotUndone []string    `json:"not_undone,omitempty" jsonschema:"what it did at services such as databases, which no rollback takes back, whatever the summary says"`
	changes
	inGit
}

func (s server) run(ctx context.Context, in runInput) (out runOutput, err error) {
	as, err := s.Locate(in.Directory)
	if err != nil {
		return out, err
	}
	self, _ := os.Executable() // On failure, the command does not start.
	idFile, err := os.CreateTemp("", "clawrun-mcp-")
	if err != nil {
		return out, err
	}
	defer func() { _, _ = idFile.Close(), os.Remove(idFile.Name()) }()
	command := exec.CommandContext(ctx, filepath.Join(filepath.Dir(self), "clawrun"), "--op-id-file", idFile.Name(),
		"--intent="+in.Intent, fmt.Sprintf("--timeout=%ds", cmp.Or(in.Timeout, 120)), fmt.Sprintf("--dry-run=%t", in.DryRun), "-c", "--", in.Command)
	command.Dir = as.Command.Dir
	if !s.Daemon.Agent { // The daemon knows a whole agent's workspace, profile and run.
		command.Args = slices.Insert(command.Args, 1, "--workspace", as.Workspace, "--profile", as.Profile)
		command.Env = append(command.Environ(), session.Variable+"="+session.Key(session.OfLine(in.Command)))
		defer session.Dir(s.Daemon.Home.Sessions()).Forget(session.OfLine(in.Command))
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // The command must not get the agent's terminal.
	stdout, stderr := &ends{room: longestText}, &ends{room: longestText}
	if err = runInto(command, stdout, stderr); command.ProcessState == nil {
		return out, err
	}
	out = runOutput{ExitCode: command.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String(), Truncated: stdout.leftOut()+stderr.leftOut() > 0}
	id, _ := io.ReadAll(idFile)
	reply, err := s.ask(as, api.Request{Show: &api.Ref{Prefix: strings.TrimSpace(string(id))}}, nil)
	if err != nil {
		return out, errors.New(cmp.Or(out.Stderr, err.Error()))
	}
	op := reply.Operations[0]
	out.ID, out.State, out.Summary, out.changes = op.ID, op.State, op.Summary, changesOf(reply.Changes)
	out.Git, out.NotUndone = op.Git, op.NotUndone
	return out, nil
}

// runInto returns soon after the command ends. It keeps draining the output, since a closed pipe would kill background jobs.
func runInto(command *exec.Cmd, stdout, stderr io.Writer) error {
	var copying sync.WaitGroup
	var writers []*os.File
	for _, output := range []io.Writer{stdout, stderr} {
		reader, writer, err := os.Pipe()
		if err != nil {
			return err
		}
		defer func() { _ = writer.Close() }()
		writers = append(writers, writer)
		copying.Go(func() {
			_, _ = io.Copy(output, reader)
			_ = reader.Close()
		})
	}
	command.Stdout, command.Stderr = writers[0], writers[1]
	err := command.Run()
	_, _ = writers[0].Close(), writers[1].Close()
	drained := make(chan struct{})
	go func() { copying.Wait(); close(drained) }()
	select {
	case <-drained:
	case <-time.After(200 * time.Millisecond):
	}
	return err
}

// ends keeps the start and the end of what is written to it.
type ends struct {
	room        int
	mu          sync.Mutex
	first, last []byte
	total       int
}

func (e *ends) Write(data []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	fits := min(len(data), e.room/2-len(e.first))
	e.first, e.last = append(e.first, data[:fits]...), append(e.last, data[fits:]...)
	e.last, e.total = e.last[max(0, len(e.last)-e.room/2):], e.total+len(data)
	return len(data), nil
}

func (e *ends) leftOut() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.total - len(e.first) - len(e.last)
}

func (e *ends) String() string {
	gap := ""
	if bytes := e.leftOut(); bytes > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", bytes)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.ToValidUTF8(string(e.first)+gap+string(e.last), "\uFFFD")
}
