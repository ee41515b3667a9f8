package verbs

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// rollbackOptions is what rollback, undo and redo share.
type rollbackOptions struct {
	api.Rollback
	only, except []string
}

func newRollbackOptions(verb *cobra.Command) *rollbackOptions {
	o, flags := &rollbackOptions{}, verb.Flags()
	flags.BoolVar(&o.DryRun, "dry-run", false, "list what would change, and change nothing")
	flags.BoolVar(&o.Merge, "merge", false, "keep later edits of a text file, if they are to other lines")
	flags.BoolVar(&o.Force, "force", false, "overwrite later changes, after saving them in history")
	flags.BoolVar(&o.KeepTimes, "keep-times", false, "restore old modification times, even if a later build stays")
	flags.StringArrayVar(&o.only, "path", nil, "take back only what is at or below `PATH`; can be repeated")
	flags.StringArrayVar(&o.except, "except", nil, "leave alone what is at or below `PATH`; can be repeated")
	return o
}

func (a *app) rollbackCommand() *cobra.Command {
	rollback := &cobra.Command{
		Use:   "rollback OP... | --to OP | --run RUN | --job OP",
		Short: "Undo operations, and leave all else as it is",
		Long: `Undo operations, wholly or not at all, from any directory, and leave all else as it
is. OP is an ID, or any unique prefix. The rollback is itself an operation, so rolling
it back redoes.

Exit status: 0 done, or done already; 1 a later change conflicts, and nothing was
touched; 2 bad usage, or an unknown or expired ID; 77 not for a command to do; 125 failure.`,
		Args: cobra.ArbitraryArgs,
	}
	o, flags := newRollbackOptions(rollback), rollback.Flags()
	flags.String(string(api.After), "", "undo every operation in its workspace after `OP`")
	flags.String(string(api.OfRun), "", "undo every operation of an agent's `RUN`")
	flags.String(string(api.OfJob), "", "undo all that the long-running command of `OP` has written")
	flags.StringVar(&o.Into, "into", "", "change `DIR`, where the workspace has moved; in a new one, restore what was overwritten or deleted")
	return a.verbAnywhere(rollback, false, func(daemon client.Client, _ api.Ref) error {
		o.Select, o.Args = api.ByID, flags.Args()
		for _, selection := range []api.Selection{api.After, api.OfRun, api.OfJob} {
			if flag := flags.Lookup(string(selection)); flag.Changed && len(o.Args) > 0 {
				return misused(rollback, "rollback takes operation IDs, or else one of --to, --run and --job")
			} else if flag.Changed {
				o.Select, o.Args = selection, []string{flag.Value.String()}
			}
		}
		if len(o.Args) == 0 {
			return misused(rollback, "rollback takes the IDs of operations, which `clawrun log` lists")
		}
		if err := refuseEmpty(rollback, "into"); err != nil {
			return err
		}
		if o.Into != "" && !shell.InsideSandbox() {
			tidy, err := o.prepareInto(daemon)
			defer tidy()
			if err != nil {
				return err
			}
		}
		return a.rollBack(rollback, daemon, o)
	})
}

// prepareInto makes the --into directory if it is missing. The returned tidy removes it again if it stays empty.
func (o *rollbackOptions) prepareInto(daemon client.Client) (tidy func(), err error) {
	tidy = func() {}
	if dir := o.Into; os.Mkdir(dir, 0o777) == nil {
		tidy = func() { _ = syscall.Rmdir(dir) }
	}
	here, _ := shell.Surroundings(daemon) // The current directory may be the workspace that was deleted.
	dir, problem := here.Check(o.Into)
	if problem != "" {
		err = api.Fail(api.Misused, "%q %s; give --into a directory, or a new name in one", o.Into, problem)
	}
	o.Into = dir
	return tidy, err
}

func (a *app) undoCommand() *cobra.Command {
	undo := &cobra.Command{
		Use: "undo", Short: "Roll back the last real change in this workspace",
		Long: `Roll back the last real change in this workspace. Inside an agent's run, that is the
run's own last change. Commands that changed only caches or build output are skipped,
and named. If a skipped command reached a database or another service, undo asks first.`,
	}
	o := newRollbackOptions(undo)
	ofRun := undo.Flags().Bool("run", false, "roll back its last agent run instead")
	undo.Flags().BoolVarP(&o.Yes, "yes", "y", false, "do not ask before skipping a command that cannot be undone")
	return a.stepCommand(undo, o, func() api.Selection {
		if *ofRun {
			return api.LastRun
		}
		return api.LastCommand
	})
}

func (a *app) redoCommand() *cobra.Command {
	redo := &cobra.Command{Use: "redo", Short: "Take back this workspace's last undo or rollback"}
	return a.stepCommand(redo, newRollbackOptions(redo), func() api.Selection { return api.LastUndo })
}

func (a *app) stepCommand(verb *cobra.Command, o *rollbackOptions, selection func() api.Selection) *cobra.Command {
	named := verb.Flags().String("workspace", "", "the `DIR` to do it in (default: as for a command run here)")
	return a.verbAnywhere(verb, false, func(daemon client.Client, _ api.Ref) error {
		o.Select, o.Args = selection(), []string{""}
		if shell.InsideSandbox() && *named != "" {
			return misused(verb, "a command can undo only in its own workspace; leave --workspace out")
		} else if shell.InsideSandbox() {
			return a.rollBack(verb, daemon, o)
		}
		here, err := shell.Surroundings(daemon)
		if err = cmp.Or(refuseEmpty(verb, "workspace"), err); err != nil {
			return err
		}
		workspace, unsuitable, err := shell.ChooseWorkspace(here, *named)
		if err == nil && workspace == "" && here.Dir != shell.Home() {
			err = fmt.Errorf("%s %s; change to the project, or name it with --workspace", here.Dir, unsuitable)
		}
		if o.Args[0] = workspace; err != nil {
			return api.Fail(api.Misused, "%v", err)
		}
		return a.rollBack(verb, daemon, o)
	})
}

func (a *app) rollBack(verb *cobra.Command, daemon client.Client, o *rollbackOptions) error {
	if slices.Contains(o.only, "") || slices.Contains(o.except, "") {
		return misused(verb, "a path cannot be empty")
	}
	o.ID, o.Run, o.List = api.NewID(), os.Getenv(api.RunVariable), a.json || o.DryRun
	o.Only, o.Except = userPaths(o.only), userPaths(o.except)
	o.Dir, _ = syscall.Getwd() // The operation may have removed the current directory.
	if !daemon.Inside {
		if o.Profiles = daemon.Home.Profiles(); o.Run == "" {
			o.Run = runOfSession(daemon)
		}
		if os.Getenv("CLAWRUN_PROFILE") != "" {
			o.Profile = shell.ChosenProfile("")
		}
	}
	reply, err := daemon.Ask(api.Request{Rollback: &o.Rollback}, nil)
	for err == nil && reply.RolledBack.Result == api.RollbackUnconfirmed {
		if shell.Say(reply.Notes...); !a.agrees(daemon, reply.Operations[0]) {
			return a.refuseToSkip(verb, reply.RolledBack)
		}
		o.Agreed = reply.RolledBack.Reverts[0]
		reply, err = daemon.Ask(api.Request{Rollback: &o.Rollback}, nil)
	}
	if err != nil {
		shell.Say(reply.Notes...)
		return err
	}
	result := reply.RolledBack
	if result.Changes = append([]api.Change{}, reply.Changes...); a.json {
		err = a.printJSON(result)
	} else {
		a.printRolledBack(o, reply)
	}
	err = cmp.Or(err, a.out.Flush())
	shell.Say(reply.Notes...)
	for _, rest := range result.NotUndone {
		shell.Say("not undone: " + rest)
	}
	return err
}

// runOfSession returns the run of an agent that calls from outside the sandbox, or "".
func runOfSession(daemon client.Client) string {
	here, _ := shell.Surroundings(daemon) // The current directory may be gone.
	return shell.OwnSession(daemon, "", here).Run
}

func (a *app) printRolledBack(o *rollbackOptions, reply api.Reply) {
	result := reply.RolledBack
	subject := count(len(result.Reverts), "operation")
	if len(result.Reverts) == 1 {
		subject = result.Reverts[0]
	}
	if result.Partial {
		subject = "part of " + subject
	}
	done, again := "Rolled back "+subject, "To redo"
	switch {
	case o.Select == api.LastUndo:
		done, again = "Redone, by rolling back "+subject, "To undo again"
	case o.Into != "":
		done += " in " + display.Word(o.Into)
	}
	switch {
	case result.Result == api.RollbackDone:
		fmt.Fprintf(a.out, "%s: %v. %s: rollback %s\n", done, result.Outcome(), again, result.ID)
		a.printDropped(result.GitAccount)
	case result.Result == api.RollbackDryRun:
		fmt.Fprintf(a.out, "Would roll back %s: %v\n", subject, result.Outcome())
		a.printAccount(result.GitAccount, result.Changes, false, "--json")
	case result.Result == api.RollbackAlreadyDone && len(result.Reverts) == 1:
		fmt.Fprintf(a.out, "%s was already rolled back, by %s.\n", subject, result.ID)
	case result.Result == api.RollbackAlreadyDone:
		fmt.Fprintf(a.out, "%s were already rolled back, by %s.\n", subject, result.ID)
	case result.Partial && len(result.NotUndone) > 0:
		fmt.Fprintf(a.out, "Nothing was rolled back of %s.\n", strings.TrimPrefix(subject, "part of "))
	case len(result.Skipped) > 0 && len(result.Reverts) == 0:
		fmt.Fprintln(a.out, "Nothing to undo: no real change of your own stands here.")
	case len(result.Reverts) > 0:
		fmt.Fprintf(a.out, "Nothing to roll back: the workspace holds no change of %s.\n", subject)
	case o.Select == api.LastUndo && o.Run != "":
		fmt.Fprintln(a.out, "Nothing to redo: you have rolled nothing back here since your last change. `clawrun log` lists others' rollbacks, and `rollback` with the ID of one redoes it.")
	default:
		fmt.Fprintln(a.out, cmp.Or(map[api.Selection]string{
			api.LastCommand: "Nothing to undo: no command's changes stand here.",
			api.LastRun:     "Nothing to undo: no changes of an agent's run stand here. `clawrun undo` takes back a single command.",
			api.LastUndo:    "Nothing to redo: nothing has been rolled back here since the last command that changed something.",
		}[o.Select], "Nothing to roll back: no such operation changed anything."))
	}
	if o.Select != api.ByID || len(result.Reverts) > 1 {
		a.printLog(reply.Operations, "  ")
		if more := len(result.Reverts) - len(reply.Operations); more > 0 && len(reply.Operations) > 0 {
			fmt.Fprintf(a.out, "  and %d more\n", more)
		}
	}
	for i, paths := range [][]string{result.Merged, api.PathsInWords(result.Overwritten)} {
		label := []string{"Merged with later edits", "Overwrote later changes, which that rollback keeps"}[i]
		if o.DryRun {
			label = []string{"Would merge with later edits", "Would overwrite later changes"}[i]
		}
		if len(paths) > 0 {
			fmt.Fprintf(a.out, "%s: %s\n", label, shorten(display.Harmless(strings.Join(paths, ", "))))
		}
	}
}
