// Package verbs is the flags and the printing of the verbs. It must stay light, since hooks are among them.
package verbs

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"clawrun/internal/agent/launch"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// These are the exit statuses of the verbs that check something.
const (
	exitDamaged = 1
	exitUnmet   = 1
)

// app is the state of one invocation of clawrun or rollback.
type app struct {
	key  string // key is the file of the SSH key that signs a request.
	out  *bufio.Writer
	json bool
	// misuse is the exit status for bad usage. It is 125 wherever a command's own
	// status could be taken for it.
	misuse     int
	daemonSide *DaemonSide
	status     int // This is the exit status of a verb that has printed its answer.

	colours  when
	noPager  bool
	endPager func()
	// devices has the label of each machine by its ID, if a fleet is being read.
	devices map[string]string
}

func newApp() *app { return &app{out: bufio.NewWriter(os.Stdout), misuse: shell.ExitFailed} }

// Clawrun serves what may be one of clawrun's verbs, and returns the exit status. Only clawrund passes a daemonSide.
func Clawrun(args []string, daemonSide *DaemonSide) int {
	a, root := newApp(), rootCommand()
	if a.daemonSide = daemonSide; !a.takesVerb(root, args) {
		return shell.Run(args, verbsLike(root, args))
	}
	return a.execute(root, args)
}

func verbsLike(root *cobra.Command, args []string) []string {
	const shortest = 4 // Any shorter word is close to some verb.
	if len(args) == 0 || len(args[0]) < shortest {
		return nil
	} else if launch.IsKnown(args[0]) {
		return []string{"`clawrun agent " + display.CommandLine(args) + "`"}
	}
	root.SuggestionsMinimumDistance = 1
	return root.SuggestionsFor(args[0])
}

// takesVerb reports whether args are for cobra, and not a script or a line.
func (a *app) takesVerb(root *cobra.Command, args []string) bool {
	if len(args) == 0 {
		return false
	} else if slices.Contains([]string{"rollback", "undo", "redo", "supervise"}, args[0]) {
		a.misuse = shell.ExitUsage
	}
	a.addVerbs(root)
	return args[0] == "help" || args[0] == "completion" || strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) ||
		slices.ContainsFunc(root.Commands(), func(verb *cobra.Command) bool { return verb.Name() == args[0] })
}

func (a *app) addVerbs(root *cobra.Command) *cobra.Command {
	root.AddCommand(a.logCommand(), a.showCommand(), a.diffCommand(), a.rollbackCommand(), a.undoCommand(), a.redoCommand(), a.gcCommand(), a.fsckCommand(),
		a.inboxCommand(), a.approveCommand(), a.rejectCommand(), a.waitCommand(), a.exportCommand(), a.statusCommand(), a.stopCommand(),
		a.profileCommand(), a.allowCommand(), a.revokeCommand(), a.grantsCommand(), a.psCommand(),
		a.browserCommand(), a.agentCommand(), a.superviseCommand(), a.setupCommand(), a.doctorCommand(), a.reportCommand(), a.hookCommand(), a.tellCommand(), a.mcpInsideAgent(a.mcpCommand()),
		a.syncCommand(), a.auditCommand(), a.timelineCommand(), a.verifyCommand(), a.testCommand())
	return withExamples(root)
}

// Rollback runs the program rollback, and returns its exit status.
func Rollback(name string, args []string) int {
	client.RunLingering()
	if name == shell.VerbsName {
		return Clawrun(args, nil)
	}
	a := newApp()
	a.misuse = shell.ExitUsage
	root := withExamples(a.rollbackCommand())
	root.Version = Version()
	return a.execute(root, args)
}

// Programs describes clawrun and rollback, for their manuals.
func Programs() []*cobra.Command {
	return []*cobra.Command{newApp().addVerbs(rootCommand()), withExamples(newApp().rollbackCommand())}
}

func (a *app) execute(root *cobra.Command, args []string) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		addCompletions(root)
	}
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	root.SetFlagErrorFunc(badFlag)
	if err := a.flush(root.Execute()); err != nil {
		return a.report(err)
	}
	return a.status
}

func badFlag(verb *cobra.Command, err error) error {
	if invalid, is := errors.AsType[*pflag.InvalidValueError](err); is {
		if number, is := errors.AsType[*strconv.NumError](err); is {
			return misused(verb, "--%s cannot be %q (%v)", invalid.GetFlag().Name, invalid.GetValue(), number.Err)
		}
	}
	return misused(verb, "%v", err)
}

func misused(verb *cobra.Command, format string, args ...any) error {
	return api.Fail(api.Misused, "%s; see `%s --help`", fmt.Sprintf(format, args...), verb.CommandPath())
}

func (a *app) report(err error) int {
	if a.json {
		_ = a.printJSON(struct {
			Error *api.Failure `json:"error"`
		}{api.AsFailure(err)})
	}
	_ = a.out.Flush()
	return shell.Report(err, a.misuse)
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// verb completes a subcommand that prints data and takes no argument unless it sets Args.
func (a *app) verb(command *cobra.Command, run func(client.Client, api.Ref) error) *cobra.Command {
	return a.outside(a.withJSON(command), run)
}

func (a *app) withJSON(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return command
}

// outside completes a subcommand that is refused inside a sandboxed command. It adds no --json.
func (a *app) outside(command *cobra.Command, run func(client.Client, api.Ref) error) *cobra.Command {
	return withDaemon(command, false, func(daemon client.Client, ref api.Ref) error {
		if daemon.Inside {
			return api.Fail(api.Denied, "%s does not work from inside a command that clawrun runs; the user can run it in a shell outside", command.Name())
		}
		return run(daemon, ref)
	})
}

// verbAnywhere completes a subcommand that has --json and also works inside a sandboxed command.
func (a *app) verbAnywhere(command *cobra.Command, takesID bool, run func(client.Client, api.Ref) error) *cobra.Command {
	return withDaemon(a.withJSON(command), takesID, run)
}

func withDaemon(command *cobra.Command, takesID bool, run func(client.Client, api.Ref) error) *cobra.Command {
	if command.Args == nil {
		command.Args = func(_ *cobra.Command, args []string) error {
			switch {
			case takesID && len(args) != 1:
				return misused(command, "%s takes one operation ID, which `clawrun log` lists", command.Name())
			case !takesID && len(args) > 0:
				return misused(command, "%s takes no argument", command.Name())
			}
			return nil
		}
	}
	command.RunE = func(_ *cobra.Command, args []string) error {
		daemon, err := client.New()
		if daemon.Inside = shell.InsideSandbox(); err != nil && !daemon.Inside {
			return err
		}
		daemon.Agent = shell.InsideAgent()
		var ref api.Ref
		if takesID {
			ref.Prefix = args[0]
		}
		return run(daemon, ref)
	}
	return command
}

// ask makes a request, and prints any notes that come with the answer.
func (a *app) ask(daemon client.Client, request api.Request) (api.Reply, error) {
	reply, err := daemon.Ask(request, nil)
	shell.Say(reply.Notes...)
	return reply, err
}
