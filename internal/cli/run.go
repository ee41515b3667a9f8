package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/pflag"

	"clawrun/internal/client"
	"clawrun/internal/wire"
	"clawrun/internal/workspace"
	"clawrun/sandbox/command"
)

// run runs a command, and returns its exit status.
func (o *runOptions) run(flags *pflag.FlagSet, args []string) (int, error) {
	argv, viaBash, err := parseRun(flags, args)
	if err != nil {
		return 0, err
	}
	if profile := os.Getenv("CLAWRUN_PROFILE"); profile != "" && profile != "default" {
		return 0, wire.Fail(wire.Misused, "CLAWRUN_PROFILE names %q, and the only profile is default; unset it", profile)
	}
	spec := command.Spec{Argv: argv}
	if viaBash {
		spec.Program = systemBash()
	}
	if insideSandbox() {
		return join(spec, flags)
	}
	daemon, err := client.New()
	if err != nil {
		return 0, err
	}
	if spec.Dir, err = syscall.Getwd(); err != nil {
		return 0, fmt.Errorf("the current directory is gone (%w); change to one that exists", err)
	}
	request := wire.Run{
		ID: wire.NewID(), Command: spec, Home: os.Getenv("HOME"), SearchPath: os.Getenv("PATH"),
		Intent: o.intent, DryRun: o.dryRun, Timeout: o.timeout,
	}
	here := workspace.Surroundings{Dir: spec.Dir, Home: request.Home, Path: request.SearchPath, State: string(daemon.Home)}
	unsuitable := ""
	if named := cmp.Or(o.workspace, os.Getenv("CLAWRUN_WORKSPACE")); named == "" {
		request.Workspace, unsuitable = here.Find()
	} else if request.Workspace, err = here.Named(named); err != nil {
		return 0, err
	}

	if err := o.writeID(request.ID); err != nil {
		return 0, err
	}
	reply, err := daemon.Run(request)
	say(reply.Notes...)
	// The command itself may have removed the file, as `git clean` would.
	if _, missing := os.Lstat(o.opIDFile); errors.Is(missing, fs.ErrNotExist) {
		err = cmp.Or(err, o.writeID(request.ID))
	}
	if err != nil {
		return 0, err
	}
	if unsuitable != "" && reply.Ran.Code != 0 {
		say(fmt.Sprintf("the command ran read-only, since %s %s; change to a project, or name a directory to write with --workspace", spec.Dir, unsuitable))
	}
	o.tell(reply.Ran.Operation)
	if reply.Ran.TimedOut {
		return exitTimedOut, nil
	}
	return reply.Ran.Code, nil
}

func (o *runOptions) writeID(id string) error {
	if o.opIDFile == "" {
		return nil
	}
	if err := os.WriteFile(o.opIDFile, []byte(id+"\n"), 0o666); err != nil {
		return fmt.Errorf("cannot write the ID of operation %s (%w); give --op-id-file a path that you can write", id, err)
	}
	return nil
}

func (o *runOptions) tell(op wire.Operation) {
	switch {
	case o.dryRun:
		say(fmt.Sprintf("dry run, nothing was kept: %v", op.Summary))
		for _, change := range op.Changes {
			say(changeLine(change))
		}
	case op.Summary != wire.Summary{} && client.IsTerminal(2):
		say(fmt.Sprintf("%v; to undo: rollback %s", op.Summary, op.ID))
	}
}

// systemBash looks past PATH, where an agent's "bash" may be clawrun itself.
func systemBash() string {
	for _, path := range []string{"/bin/bash", "/usr/bin/bash"} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return "bash"
}

// insideSandbox does not rest on the variable alone, which can leak out of a
// sandbox: only a task has this init as its first process.
func insideSandbox() bool {
	if os.Getenv("CLAWRUN_OP") == "" {
		return false
	}
	first, _ := os.ReadFile("/proc/1/cmdline")
	return string(first) == command.InitPath+"\x00"
}

// join runs a command as part of the operation that is already running.
func join(spec command.Spec, flags *pflag.FlagSet) (int, error) {
	if flags.NFlag() > 0 {
		return 0, wire.Fail(wire.Misused, "inside clawrun a command joins the running operation, so clawrun's flags cannot apply to it; leave them out")
	}
	program, err := exec.LookPath(cmp.Or(spec.Program, spec.Argv[0]))
	if err == nil || errors.Is(err, exec.ErrDot) {
		err = syscall.Exec(program, spec.Argv, os.Environ())
	}
	say(fmt.Sprintf("cannot run %q: %v", spec.Argv[0], err))
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127, nil
	}
	return 126, nil
}
