// Package cli is the flags and the printing of clawrun and rollback. It must stay
// light: every command that an agent runs pays for what it links.
package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"clawrun/internal/client"
	"clawrun/internal/errand"
	"clawrun/internal/wire"
)

// Exit statuses other than a command's own.
const (
	exitConflict = 1
	exitDamaged  = 1
	exitUnmet    = 1
	exitUsage    = 2
	exitHeld     = 75
	exitDenied   = 77
	exitTimedOut = 124
	exitFailed   = 125
)

// app is one run of a program.
type app struct {
	out  *bufio.Writer
	json bool
	// misuse is the exit status for bad usage. It is 125 wherever a command's own
	// status could be taken for it.
	misuse int
	heavy  *Heavy
	status int // of a verb that has printed its answer

	colours  when
	noPager  bool
	endPager func()
}

func newApp() *app { return &app{out: bufio.NewWriter(os.Stdout), misuse: exitFailed} }

// Clawrun runs the program clawrun, under any name, and returns its exit status. heavy is nil but in clawrund.
func Clawrun(name string, args []string, heavy *Heavy) int {
	client.RunLingering()
	errand.RunHelper()
	a, options := newApp(), &runOptions{}
	a.heavy = heavy
	root := rootCommand(options)
	var code int
	var err error
	if argv, is := asShell(name, args); is {
		code, err = options.run(root.Flags(), argv, true)
	} else if a.takesVerb(root, args) {
		return a.execute(root, args)
	} else {
		code, err = options.parseAndRun(root.Flags(), args)
	}
	if err != nil {
		return a.report(err)
	}
	return code
}

// takesVerb reports whether args are for cobra. A command to run does not pay for making the verbs.
func (a *app) takesVerb(root *cobra.Command, args []string) bool {
	switch {
	case len(args) == 0:
		return false
	case args[0] == "--help", args[0] == "--version", slices.Equal(args, []string{"-h"}):
	case strings.HasPrefix(args[0], "-"):
		return false
	case slices.Contains([]string{"rollback", "undo", "redo"}, args[0]):
		a.misuse = exitUsage
	}
	a.addVerbs(root)
	return args[0] == "help" || args[0] == "completion" || strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) ||
		slices.ContainsFunc(root.Commands(), func(verb *cobra.Command) bool { return verb.Name() == args[0] })
}

func (a *app) addVerbs(root *cobra.Command) *cobra.Command {
	root.AddCommand(a.logCommand(), a.showCommand(), a.diffCommand(), a.rollbackCommand(), a.undoCommand(), a.redoCommand(), a.gcCommand(), a.fsckCommand(),
		a.approveCommand(), a.rejectCommand(), a.exportCommand(), a.statusCommand(), a.stopCommand(),
		a.profileCommand(), a.allowCommand(), a.revokeCommand(), a.grantsCommand(), a.psCommand(),
		a.browserCommand(), a.setupCommand(), a.doctorCommand(), a.hookCommand(), a.mcpCommand(), a.asCommand(root),
		a.auditCommand(), a.timelineCommand(), a.testCommand())
	return root
}

// Rollback runs the program rollback, and returns its exit status.
func Rollback(args []string) int {
	a := newApp()
	a.misuse = exitUsage
	root := a.rollbackCommand()
	root.Version = Version()
	return a.execute(root, args)
}

// Programs describes clawrun and rollback, for their manuals.
func Programs() []*cobra.Command {
	return []*cobra.Command{newApp().addVerbs(rootCommand(&runOptions{})), newApp().rollbackCommand()}
}

func (a *app) execute(root *cobra.Command, args []string) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	addCompletions(root)
	root.SetArgs(append([]string{}, args...)) // never nil, for which cobra would read os.Args
	root.SetFlagErrorFunc(func(verb *cobra.Command, err error) error { return misused(verb, "%v", err) })
	if err := a.flush(root.Execute()); err != nil {
		return a.report(err)
	}
	return a.status
}

func misused(verb *cobra.Command, format string, args ...any) error {
	return wire.Fail(wire.Misused, "%s; see `%s --help`", fmt.Sprintf(format, args...), verb.CommandPath())
}

// report is the one place where an error becomes words and an exit status.
func (a *app) report(err error) int {
	failure := wire.AsFailure(err)
	if a.json {
		_ = a.printJSON(struct {
			Error *wire.Failure `json:"error"`
		}{failure})
	}
	_ = a.out.Flush()
	say(failure.Message)
	announce(failure.Notice)
	switch failure.Kind {
	case wire.Misused:
		return a.misuse
	case wire.UnknownID, wire.Expired:
		return exitUsage
	case wire.Conflicts:
		sayConflicts(failure)
		return exitConflict
	case wire.Denied:
		return exitDenied
	case wire.Held:
		return exitHeld
	default:
		return exitFailed
	}
}

func (a *app) printJSON(value any) error {
	encoder := json.NewEncoder(a.out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// verb completes a subcommand that prints data and takes no argument, or one ID.
func (a *app) verb(command *cobra.Command, takesID bool, run func(client.Client, wire.Ref) error) *cobra.Command {
	return a.outside(a.withJSON(command), takesID, run)
}

func (a *app) withJSON(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return command
}

// outside is verb for one that need not print data.
func (a *app) outside(command *cobra.Command, takesID bool, run func(client.Client, wire.Ref) error) *cobra.Command {
	return withDaemon(command, takesID, func(daemon client.Client, ref wire.Ref) error {
		if daemon.Inside {
			return wire.Fail(wire.Denied, "%s does not work from inside a command that clawrun runs; the user can run it in a shell outside", command.Name())
		}
		return run(daemon, ref)
	})
}

// verbAnywhere is verb for one that works inside a command too.
func (a *app) verbAnywhere(command *cobra.Command, takesID bool, run func(client.Client, wire.Ref) error) *cobra.Command {
	return withDaemon(a.withJSON(command), takesID, run)
}

func withDaemon(command *cobra.Command, takesID bool, run func(client.Client, wire.Ref) error) *cobra.Command {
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
		if daemon.Inside = insideSandbox(); err != nil && !daemon.Inside {
			return err
		}
		var ref wire.Ref
		if takesID {
			ref.Prefix = args[0]
		}
		return run(daemon, ref)
	}
	return command
}

// ask makes a request, and passes on what the daemon has to say besides.
func (a *app) ask(daemon client.Client, request wire.Request) (wire.Reply, error) {
	reply, err := daemon.Ask(request, nil)
	say(reply.Notes...)
	return reply, err
}
