package cli

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/client"
	"clawrun/internal/wire"
)

func (a *app) showCommand() *cobra.Command {
	show := &cobra.Command{Use: "show OP", Short: "Describe an operation and list its changes"}
	return a.verb(show, true, func(daemon client.Client, ref wire.Ref) error {
		reply, err := a.ask(daemon, wire.Request{Show: &ref})
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(reply.Operations[0])
		}
		a.printOperation(reply.Operations[0])
		return nil
	})
}

func (a *app) printOperation(op wire.Operation) {
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(a.out, "%-12s %s\n", name, harmless(value))
		}
	}
	field("operation", op.ID)
	field("command", commandLine(op.Argv))
	field("intent", op.Intent)
	field("workspace", op.Workspace)
	if op.Dir != op.Workspace {
		field("directory", op.Dir)
	}
	field("mode", op.Mode)
	field("profile", op.Profile)
	field("removed env", strings.Join(op.RemovedEnv, " "))
	field("job", op.Job)
	field("split from", op.SplitFrom)
	field("started", op.Started.Local().Format(time.DateTime))
	if op.ExitCode != nil {
		field("took", (time.Duration(op.DurationMS) * time.Millisecond).String())
		field("exit status", strconv.Itoa(*op.ExitCode))
	}
	field("state", op.State)
	field("reason", op.Reason)
	if op.RolledBackBy != "" {
		field("rolled back", "by "+op.RolledBackBy)
	}
	field("changes", op.Summary.String())
	a.printChanges(op.Changes)
}

func (a *app) printChanges(changes []wire.Change) {
	for _, change := range changes {
		fmt.Fprintln(a.out, changeLine(change))
	}
}

func (a *app) diffCommand() *cobra.Command {
	var request wire.Diff
	diff := &cobra.Command{Use: "diff OP", Short: "Print an operation's changes as a patch for `git apply`"}
	diff.Flags().BoolVar(&request.Stat, "stat", false, "count the changed lines of each file instead")
	return a.verb(diff, true, func(daemon client.Client, ref wire.Ref) error {
		request.Ref = ref
		if a.json {
			return a.printDiffJSON(daemon, request)
		}
		reply, err := daemon.Ask(wire.Request{Diff: &request}, a.patchOutput())
		if err != nil || !request.Stat {
			return err
		}
		return a.printStats(reply.Stats)
	})
}

func (a *app) printDiffJSON(daemon client.Client, request wire.Diff) error {
	reply, err := a.ask(daemon, wire.Request{Diff: &wire.Diff{Ref: request.Ref, Stat: true}})
	if err != nil {
		return err
	}
	result := struct {
		ID    string          `json:"id"`
		Files []wire.FileStat `json:"files"`
		Patch *string         `json:"patch,omitempty"`
	}{ID: reply.Operations[0].ID, Files: append([]wire.FileStat{}, reply.Stats...)}
	if !request.Stat {
		var patch strings.Builder
		if _, err := daemon.Ask(wire.Request{Diff: &request}, &patch); err != nil {
			return err
		}
		result.Patch = new(patch.String())
	}
	return a.printJSON(result)
}

func (a *app) printStats(stats []wire.FileStat) error {
	table := tabwriter.NewWriter(a.out, 0, 0, 1, ' ', 0)
	insertions, deletions := 0, 0
	for _, stat := range stats {
		size := stat.Change.Change
		if stat.Binary {
			size += ", binary"
		} else if stat.Insertions+stat.Deletions > 0 {
			size += fmt.Sprintf(", +%d -%d", stat.Insertions, stat.Deletions)
		}
		fmt.Fprintf(table, " %s\t| %s\n", changeName(stat.Change), size)
		insertions, deletions = insertions+stat.Insertions, deletions+stat.Deletions
	}
	fmt.Fprintf(table, " %s changed, %s(+), %s(-)\n", count(len(stats), "file"), count(insertions, "insertion"), count(deletions, "deletion"))
	return table.Flush()
}
