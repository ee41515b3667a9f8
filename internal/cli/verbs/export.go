package verbs

import (
	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) exportCommand() *cobra.Command {
	verb := &cobra.Command{Use: "export", Short: "Print the record of every operation and verdict, as JSON Lines"}
	return a.verb(verb, func(daemon client.Client, _ api.Ref) error {
		reply, err := daemon.Ask(api.Request{Export: true}, func(part api.Reply) error {
			_, err := a.out.Write(part.Output)
			return err
		})
		shell.Say(reply.Notes...)
		return err
	})
}
