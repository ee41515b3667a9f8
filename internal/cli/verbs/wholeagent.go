package verbs

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"clawrun/internal/agent/launch"
	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) agentCommand() *cobra.Command {
	verb := &cobra.Command{
		Use: "agent [flags] PROGRAM [ARG...]", Short: "Start an agent inside the sandbox, with all that it does in history",
		Long: `Start an agent, or any program, inside the sandbox. It keeps its own login, settings and
transcripts. Each of its shell commands is an operation, and so are its other changes.
Exit status: the agent's; or 125 failure, 126 cannot execute, 127 not found.`,
		DisableFlagsInUseLine: true,
	}
	flags := verb.Flags()
	flags.SetInterspersed(false)
	named := flags.String("workspace", "", "the `DIR` that the agent may change (default: as for a command run here)")
	profile := flags.String("profile", "", "the `NAME` or file of what the agent and its commands may reach")
	var argv []string
	verb.Args = func(_ *cobra.Command, args []string) error {
		if argv = args; len(args) == 0 || args[0] == "" {
			return misused(verb, "agent takes the program to start, such as claude")
		}
		return refuseEmpty(verb, "workspace", "profile")
	}
	return a.outside(verb, func(daemon client.Client, _ api.Ref) error {
		here, err := shell.Surroundings(daemon)
		if err != nil {
			return err
		}
		request, err := shell.BaseRequest(daemon, here, *named, *profile)
		if err != nil {
			return err
		}
		request.Command.Argv = argv
		start, err := launch.Prepare(&request)
		if err != nil {
			return err
		}
		request.Run = cmp.Or(os.Getenv(api.RunVariable), request.Agent.Name+"-"+request.ID)
		if _, unsuitable := here.Find(); request.Workspace == "" {
			shell.Say("the agent can change no project, since " + here.Dir + " " + unsuitable + "; start it in one, or name a directory with --workspace")
		}
		shell.Say(start.Notes...)
		a.status, err = shell.Execute(daemon, request, here)
		return err
	})
}
