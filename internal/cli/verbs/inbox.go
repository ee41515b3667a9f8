package verbs

import (
	"os"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) inboxCommand() *cobra.Command {
	inbox := &cobra.Command{
		Use: "inbox", Short: "Answer the held operations of all workspaces, as they arrive",
		Long: `Show each held operation with its request, its reason, the commands before it and its
diff. One key approves or rejects it, and a second tab rolls operations back. The key ?
lists the keys. Off a terminal, it prints a list. With --from, it lists the held
operations of all machines.`,
	}
	query := api.Log{Limit: -1, Held: true}
	filterFlags(inbox, &query, "with --from, only")
	device := deviceFlag(inbox)
	a.verb(inbox, func(daemon client.Client, _ api.Ref) error {
		switch {
		case a.json || !onTerminal() || !client.IsTerminal(int(os.Stdin.Fd())) || os.Getenv("TERM") == "dumb":
			return a.printInbox(daemon)
		case a.daemonSide == nil:
			return shell.ExecDaemonSide(os.Args[1:])
		default:
			return a.daemonSide.Inbox(daemon)
		}
	})
	return a.orFrom(inbox, a.reading(func(fleet Fleet, url string) error {
		return a.printFleetInbox(fleet, url, query, *device)
	}), "device", "user", "risk", "since", "until")
}

func (a *app) printInbox(daemon client.Client) error {
	reply, err := a.ask(daemon, api.Request{Log: &api.Log{Limit: -1, Held: true}})
	if err != nil {
		return err
	}
	return a.printWaiting(reply.Operations)
}

func (a *app) printWaiting(ops []api.Operation) error {
	switch {
	case a.json:
		return a.printJSON(append([]api.Operation{}, ops...))
	case len(ops) == 0 && onTerminal():
		shell.Say("nothing waits for you")
	}
	a.printHeld(ops)
	return nil
}
