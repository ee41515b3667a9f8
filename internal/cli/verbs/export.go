package verbs

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) exportCommand() *cobra.Command {
	verb := &cobra.Command{Use: "export", Short: "Print the record of every operation and verdict, as JSON Lines"}
	otlp := verb.Flags().Bool("otlp", false, "instead, send what is new as OpenTelemetry spans, by the OTEL_* variables")
	return a.verb(verb, func(daemon client.Client, _ api.Ref) error {
		if *otlp {
			return a.exportSpans(daemon)
		}
		reply, err := daemon.Ask(api.Request{Export: true}, func(part api.Reply) error {
			_, err := a.out.Write(part.Output)
			return err
		})
		shell.Say(reply.Notes...)
		return err
	})
}

func (a *app) exportSpans(daemon client.Client) error {
	if a.daemonSide == nil {
		return shell.ExecDaemonSide(os.Args[1:])
	}
	sent, err := a.daemonSide.Spans(context.Background(), daemon, shell.Say)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(struct {
			Spans int `json:"spans"`
		}{sent})
	}
	fmt.Fprintf(a.out, "Sent %s.\n", count(sent, "span"))
	return nil
}
