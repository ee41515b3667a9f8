package verbs

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) diffCommand() *cobra.Command {
	var request api.Diff
	diff := &cobra.Command{Use: "diff OP [flags] [-- PATH...]", Short: "Print an operation's changes as a patch for `git apply`"}
	diff.Args = func(_ *cobra.Command, args []string) error {
		if ids := diff.ArgsLenAtDash(); len(args) == 0 || ids != 1 && len(args) > 1 || slices.Contains(args[1:], "") {
			return misused(diff, "diff takes one operation ID, which `clawrun log` lists, and any paths after --")
		}
		if flags := diff.Flags(); flags.Changed("from") && (len(args) > 1 || flags.Changed("stat") || flags.Changed("all")) {
			return misused(diff, "a synced patch comes whole, so --from takes no --stat, --all or path; pipe it to `git apply --stat`")
		}
		return nil
	}
	diff.Flags().BoolVar(&request.Stat, "stat", false, "count the changed lines of each file instead")
	all := diff.Flags().Bool("all", false, "with --stat, list every path, also git's own files, and where a terminal would get a summary")
	a.forReading(diff)
	a.verbAnywhere(diff, true, func(daemon client.Client, ref api.Ref) error {
		request.Ref, request.Paths = ref, userPaths(diff.Flags().Args()[1:])
		switch {
		case *all && !request.Stat:
			return misused(diff, "--all goes with --stat; a patch is always whole")
		case a.json:
			return a.printDiffJSON(daemon, request)
		}
		if !*all {
			request.Home = shell.Home()
		}
		if !request.Stat {
			return a.printPatch(daemon, request)
		}
		reply, err := a.ask(daemon, api.Request{Diff: &request})
		if err == nil {
			a.page()
			if op := reply.Operations[0]; len(request.Paths) == 0 {
				a.printGit(op.GitAccount)
				reply.Stats = slices.DeleteFunc(reply.Stats, func(stat api.FileStat) bool { return !*all && op.Covers(stat.Change) })
			}
			a.printStats(reply.Stats, *all)
		}
		return err
	})
	device := deviceFlag(diff)
	return a.orFrom(diff, a.reading(func(fleet Fleet, _ string) error {
		return a.diffFromFleet(fleet, diff.Flags().Arg(0), *device)
	}), "device")
}

func (a *app) printPatch(daemon client.Client, request api.Diff) error {
	var output io.Writer = a.out
	if onTerminal() || a.colourful() {
		output = &patchView{app: a}
	}
	reply, err := daemon.Ask(api.Request{Diff: &request}, func(part api.Reply) error {
		if len(part.Operations) > 0 && onTerminal() {
			a.page()
			a.printHeading(part.Operations[0], len(request.Paths) == 0)
		}
		_, err := output.Write(part.Output)
		return err
	})
	shell.Say(reply.Notes...)
	return err
}

func (a *app) printHeading(op api.Operation, whole bool) {
	fmt.Fprintf(a.out, "%s  %s  %s\n%v", a.paint(yellow, op.ID), ago(op.Started), a.paint(bold, shorten(display.Harmless(op.Command))), display.Harmless(op.Brief()))
	if remarks := op.Remarks(); len(remarks) > 0 {
		fmt.Fprint(a.out, ": ", places(op))
	}
	if s := op.Summary; whole && s.Added+s.Modified+s.Deleted+s.Renamed > mostLines {
		fmt.Fprint(a.out, "\n", a.paint(faint, "(--stat sums it up by directory, and -- PATH shows a part)"))
	}
	fmt.Fprint(a.out, "\n\n")
}

func (a *app) printDiffJSON(daemon client.Client, request api.Diff) error {
	reply, err := a.ask(daemon, api.Request{Diff: &api.Diff{Ref: request.Ref, Stat: true, Paths: request.Paths}})
	if err != nil {
		return err
	}
	result := struct {
		ID        string         `json:"id"`
		Files     []api.FileStat `json:"files"`
		Patch     *string        `json:"patch,omitempty"`
		NotUndone []string       `json:"not_undone,omitempty"`
		api.GitAccount
	}{ID: reply.Operations[0].ID, NotUndone: reply.Operations[0].NotUndone, GitAccount: reply.Operations[0].GitAccount, Files: append([]api.FileStat{}, reply.Stats...)}
	if !request.Stat {
		var patch strings.Builder
		if _, err := daemon.Ask(api.Request{Diff: &request}, func(part api.Reply) error {
			_, err := patch.Write(part.Output)
			return err
		}); err != nil {
			return err
		}
		result.Patch = new(patch.String())
	}
	return a.printJSON(result)
}
