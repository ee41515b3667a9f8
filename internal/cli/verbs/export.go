package cli

import (
	"github.com/spf13/cobra"

	"clawrun/internal/client"
	"clawrun/internal/shell"
	"clawrun/internal/wire"
)

func (a *app) exportCommand() *cobra.Command {
	verb := &cobra.Command{Use: "export", Short: "Print the record of every operation and verdict, as JSON Lines"}
	return a.verb(verb, false, func(daemon client.Client, _ wire.Ref) error {
		reply, err := daemon.Ask(wire.Request{Export: true}, func(part wire.Reply) error {
			_, err := a.out.Write(part.Output)
			return err
		})
		shell.Say(reply.Notes...)
		return err
	})
}
