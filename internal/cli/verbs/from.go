package verbs

import (
	"os"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// orFrom gives a completed verb the flag --from. With it, clawrund serves the verb by calling run, and only outside the sandbox.
// The flags in onlyWith are refused without it.
func (a *app) orFrom(verb *cobra.Command, run func(daemon client.Client, url string) error, onlyWith ...string) *cobra.Command {
	url, local := verb.Flags().String("from", "", "use the team's record at `URL`: s3://BUCKET/PREFIX or file:///DIR"), verb.RunE
	verb.RunE = func(_ *cobra.Command, args []string) error {
		if err := refuseEmpty(verb, append([]string{"from"}, onlyWith...)...); err != nil {
			return err
		}
		switch {
		case *url == "":
			for _, name := range onlyWith {
				if verb.Flags().Changed(name) {
					return misused(verb, "--%s goes with --from URL", name)
				}
			}
			return local(verb, args)
		case shell.InsideSandbox():
			return api.Fail(api.Denied, "%s --from does not work from inside a command that clawrun runs; the user can run it in a shell outside", verb.Name())
		case a.daemonSide == nil:
			return shell.ExecDaemonSide(os.Args[1:])
		}
		daemon, err := client.New()
		if err != nil {
			return err
		}
		return run(daemon, *url)
	}
	return verb
}

// deviceFlag gives a verb --device, which is to be named to orFrom.
func deviceFlag(verb *cobra.Command) *string {
	return verb.Flags().String("device", "", "with --from, only the machine with this `NAME` or ID")
}
