package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"clawrun/internal/api"
	"clawrun/internal/base/steps"
	"clawrun/internal/client"
	"clawrun/internal/config/workspace"
	"clawrun/internal/policy/hint"
	"clawrun/sandbox/command"
)

func (o *runOptions) run(flags *pflag.FlagSet, spec command.Spec) (int, error) {
	inAgent := InsideAgent()
	if !inAgent && InsideSandbox() {
		return join(spec, flags)
	}
	daemon, err := client.New()
	if daemon.Agent = inAgent; err != nil && !inAgent {
		return 0, err
	}
	if debug := os.Getenv("CLAWRUN_DEBUG"); debug != "" && debug != "0" {
		daemon.Steps = steps.Start("clawrun", Say)
	}
	here, err := Surroundings(daemon)
	if err != nil {
		return 0, err
	}
	request, err := o.origin(daemon, flags, &here)
	if err != nil {
		return 0, err
	}
	spec.Dir = here.Dir
	if last := len(spec.Argv) - 1; inAgent && last > 0 {
		spec.Argv[last] = shareOpenClawSnapshot(spec.Argv[last], "/tmp")
	}
	request.Command, request.OwnDir = spec, snapshotDir(spec.Argv)
	request.Intent, request.DryRun, request.Live, request.Timeout = o.intent, o.dryRun || o.readOnly, o.live, o.timeout
	// SHELL becomes the real bash, since the symlink to clawrun may not be visible inside the sandbox.
	if IsSelf(os.Getenv("SHELL")) {
		_ = os.Setenv("SHELL", systemBash())
	}
	return o.execute(daemon, request, here)
}

// origin returns a request that has the command's workspace, profile and run.
func (o *runOptions) origin(daemon client.Client, flags *pflag.FlagSet, here *workspace.Surroundings) (api.Run, error) {
	if daemon.Agent {
		for _, name := range []string{"workspace", "profile", "override"} {
			if flags.Changed(name) {
				return api.Run{}, api.Fail(api.Denied, "--%s does not work from inside `clawrun agent`, whose workspace, profile and policy the user chose at its start; leave it out", name)
			}
		}
		return api.Run{ID: api.NewID()}, nil // The daemon fills in the rest.
	}
	own := OwnSession(daemon, o.session, *here)
	here.Pinned = own.Workspace
	request, err := BaseRequest(daemon, *here, o.workspace, o.profile)
	if err != nil {
		return request, err
	}
	if request.Override = strings.TrimSpace(o.override); request.Override == "" && flags.Changed("override") {
		return request, api.Fail(api.Misused, "--override takes your reason, which is kept in the record; give one")
	}
	ApplySession(&request, own)
	return request, nil
}

func (o *runOptions) execute(daemon client.Client, request api.Run, here workspace.Surroundings) (int, error) {
	if err := o.writeID(request.ID); err != nil {
		return 0, err
	}
	request.WantsResult = o.resultFile != ""
	reply, lastErrors, err := daemon.Run(request, showProgress)
	o.reply = &reply
	Say(reply.Notes...)
	// The command itself may have removed the file, as `git clean` would.
	if _, missing := os.Lstat(o.opIDFile); errors.Is(missing, fs.ErrNotExist) {
		err = cmp.Or(err, o.writeID(request.ID))
	}
	if err != nil {
		return 0, err
	}
	if op := reply.Ran.Operation; reply.Ran.Obstacles != nil {
		line := hint.Failure{
			Obstacles: *reply.Ran.Obstacles, Argv: request.Command.Argv, Errors: lastErrors, Dir: here.Dir, Removed: op.RemovedEnv, Profile: op.Profile,
			SearchPath: os.Getenv("PATH"), Memory: request.Memory,
		}.Line()
		if _, unsuitable := here.Find(); op.Workspace == "" && line == "" && !daemon.Agent {
			const remedy = "; change to a project, or name a directory to write with --workspace"
			if op.Mode == "read-only" {
				line = fmt.Sprintf("the command ran read-only, since %s %s"+remedy, here.Dir, unsuitable)
			} else if strings.Contains(strings.ToLower(lastErrors), "read-only file system") {
				line = fmt.Sprintf("the command had no workspace, since %s %s"+remedy, here.Dir, unsuitable)
			}
		}
		if line != "" {
			Say(line)
		}
	}
	o.tell(reply.Ran.Operation, reply.Changes)
	if reply.Ran.TimedOut {
		return exitTimedOut, nil
	} else if o.readOnly && len(reply.Changes) > 0 {
		return cmp.Or(reply.Ran.Code, ExitDenied), nil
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

func (o *runOptions) tell(op api.Operation, changes []api.Change) {
	switch {
	case o.dryRun && len(op.NotUndone) > 0:
		Say("dry run, no change to a file was kept: " + op.Brief())
		Say(ChangeLines(op.GitAccount, changes)...)
		for _, rest := range op.NotUndoneBesideDocker() {
			Say("not undone: " + rest)
		}
	case o.dryRun:
		Say("dry run, nothing was kept: " + op.Brief())
		Say(ChangeLines(op.GitAccount, changes)...)
	case o.readOnly && len(changes) > 0: // Codex knows a refusal by the first words, and then offers to ask the user.
		Say("read-only file system: the agent's own sandbox mode allows this command no change, so none was kept (" + op.Brief() + "); ask the user to allow it")
	case op.Summary != api.Summary{} && client.IsTerminal(2):
		Say(undoLine(op))
	}
}

func undoLine(op api.Operation) string {
	line := fmt.Sprintf("%v; to undo: rollback %s", op.Tables.After(op.Brief()), op.ID)
	if rest := op.NotUndoneBesideDocker(); len(rest) > 0 {
		line += ", which leaves " + strings.Join(rest, "; ")
	}
	return line
}

// showProgress prints the daemon's messages that arrive while the command is running.
func showProgress(reply api.Reply, rawTerminal bool) {
	Announce(reply.Notice)
	lines := reply.Notes
	if len(reply.Operations) > 0 && client.IsTerminal(2) {
		lines = append(lines, undoLine(reply.Operations[0]))
	}
	for _, line := range lines {
		if rawTerminal {
			time.Sleep(5 * time.Millisecond) // This lets the command's own output come first.
		}
		if Say(line); rawTerminal && client.IsTerminal(2) {
			fmt.Fprint(os.Stderr, "\r")
		}
	}
}

// join runs a command as part of the operation that is already running.
func join(spec command.Spec, flags *pflag.FlagSet) (int, error) {
	live := flags.Changed("live")
	if flags.Changed("override") {
		return 0, api.Fail(api.Denied, "only a person can override policy, outside clawrun; ask the user")
	}
	if live && os.Getenv(api.LiveVariable) == "" {
		return 0, api.Fail(api.Misused, "the running operation is not live, and cannot become so; begin the command line itself with `clawrun --live --`")
	}
	if flags.NFlag() > 1 || flags.NFlag() == 1 && !live {
		return 0, api.Fail(api.Misused, "inside clawrun a command joins the running operation, so clawrun's flags cannot apply to it; leave them out")
	}
	program, err := exec.LookPath(cmp.Or(spec.Program, spec.Argv[0]))
	if err == nil || errors.Is(err, exec.ErrDot) {
		err = syscall.Exec(program, spec.Argv, os.Environ())
	}
	Say(fmt.Sprintf("cannot run %q: %v", spec.Argv[0], err))
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127, nil
	}
	return 126, nil
}
