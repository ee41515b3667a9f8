package verbs

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) showCommand() *cobra.Command {
	show := &cobra.Command{Use: "show OP", Short: "Describe an operation and list its changes"}
	all := show.Flags().Bool("all", false, "list every path, also git's own files, and where a terminal would get a summary")
	a.forReading(show)
	a.verbAnywhere(show, true, func(daemon client.Client, ref api.Ref) error {
		return a.show(daemon, ref, *all)
	})
	device := deviceFlag(show)
	return a.orFrom(show, a.reading(func(fleet Fleet, _ string) error {
		return a.showFromFleet(fleet, show.Flags().Arg(0), *device, *all)
	}), "device")
}

// show prints an operation's changes as they arrive, since there may be millions.
func (a *app) show(daemon client.Client, ref api.Ref, all bool) error {
	var text *changeList
	var json *jsonList
	daemon.Streams = true
	reply, err := daemon.Ask(api.Request{Show: &ref}, func(part api.Reply) (err error) {
		switch {
		case len(part.Operations) > 0 && a.json:
			json, err = beginJSONList(a.out, part.Operations[0])
		case len(part.Operations) > 0:
			a.page()
			a.printOperation(part.Operations[0])
			text = a.listAccount(part.Operations[0].GitAccount, all, "--all")
		case json != nil:
			err = json.add(part.Changes)
		case text != nil:
			text.add(part.Changes)
		}
		return err
	})
	switch shell.Say(reply.Notes...); {
	case err != nil:
		return err
	case json != nil:
		return json.end()
	case text == nil:
		return errors.New("clawrund is older than this clawrun; run `clawrun stop`, and try again")
	}
	if text.end(); len(reply.Operations[0].Tables) == 0 {
		return nil
	}
	return a.printTables(daemon, reply.Operations[0])
}

// printTables gives the schema's diff and the sample of rows, which the daemon words as a patch's comments.
func (a *app) printTables(daemon client.Client, op api.Operation) error {
	fmt.Fprintln(a.out)
	if err := a.out.Flush(); err != nil { // A large table takes a while to compare.
		return err
	}
	output := &patchView{app: a, uncomments: true}
	_, err := daemon.Ask(api.Request{Diff: &api.Diff{Ref: api.Ref{Prefix: op.ID}, NoFiles: true}}, func(part api.Reply) error {
		_, err := output.Write(part.Output)
		return err
	})
	return err
}

// printStep describes what a supervisor did or found.
func printStep(op api.Operation, field func(name, value string)) {
	lines := func(label, text string) {
		for line := range strings.Lines(text) {
			field(label, strings.TrimRight(line, "\r\n"))
			label = ""
		}
	}
	field("step", op.Step.Title())
	field("request", op.Request)
	field("workspace", op.Workspace)
	field("run", op.Run)
	field("ended", op.Started.Local().Format(time.DateTime)+" ("+ago(op.Started)+")")
	field("outcome", op.Step.Standing())
	lines("detail", op.Step.Detail)
	for i, check := range op.Step.Checks {
		field("check "+strconv.Itoa(i+1), check.Standing())
		lines("  quote", check.Quote)
		lines("  command", check.Command)
		lines("  output", check.Output)
		lines("  review", check.Review)
	}
}

func (a *app) printOperation(op api.Operation) {
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(a.out, "%s %s\n", a.paint(faint, fmt.Sprintf("%-12s", name)), display.Harmless(value))
		}
	}
	field("operation", op.ID)
	if op.DeviceID != "" {
		field("device", display.Word(op.Device)+" ("+op.DeviceID+")")
		field("user", op.User)
	}
	if op.Step != nil {
		printStep(op, field)
		return
	}
	label := "command"
	for line := range strings.SplitSeq(op.Command, "\n") {
		field(label, line)
		label = ""
	}
	if line := display.CommandLine(op.Argv); line != op.Command && (len(op.Argv) == 0 || strings.TrimSpace(op.Argv[len(op.Argv)-1]) != op.Command) {
		field("run as", shorten(line))
	}
	field("request", op.Request)
	field("intent", op.Intent)
	field("workspace", op.Workspace)
	if op.Dir != op.Workspace {
		field("directory", op.Dir)
	}
	field("run", op.Run)
	field("mode", op.Mode)
	field("profile", op.Profile)
	field("removed env", strings.Join(op.RemovedEnv, " "))
	field("connections", strings.Join(op.Connections, " "))
	label = "requests"
	for _, line := range op.RequestLines() {
		field(label, line)
		label = ""
	}
	if op.UsedDocker {
		field("undo", "not wholly undoable, since it used Docker; a rollback leaves "+api.BeyondHistory)
	}
	for _, rest := range op.NotUndoneBesideDocker() {
		field("not undoable", rest)
	}
	field("job", op.Job)
	field("split from", op.SplitFrom)
	field("reverts", strings.Join(op.Reverts, " "))
	field("started", op.Started.Local().Format(time.DateTime)+" ("+ago(op.Started)+")")
	if op.ExitCode != nil {
		field("took", (time.Duration(op.DurationMS) * time.Millisecond).String())
		field("exit status", strconv.Itoa(*op.ExitCode))
	}
	field("state", op.State)
	field("answer", describeAnswer(op.Answer))
	if j := op.Judgement; j != nil {
		field("verdict", strings.ReplaceAll(string(j.Decision), "_", " ")+", "+j.Risk+" risk: it "+j.Reason)
		field("asked by", j.AskedBy)
		field("because", j.Because)
		if j.Override != nil {
			field("risk score", strconv.Itoa(j.Override.Score)+" of 100")
			for _, message := range j.Override.Messages {
				field("message", message.From+": "+message.Text)
			}
		}
	}
	if op.Judgement == nil || !strings.Contains(op.Reason, op.Judgement.Reason) {
		field("reason", op.Reason)
	}
	field("proof", describeProof(op.Answer))
	if op.RolledBackBy != "" {
		field("rolled back", "by "+op.RolledBackBy)
	}
	printSudo(op, field)
	field("changes", op.Brief())
}
