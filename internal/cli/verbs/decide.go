package verbs

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/client"
)

func (a *app) approveCommand() *cobra.Command {
	const longest = 72 * time.Hour
	approve := &cobra.Command{Use: "approve OP", Short: "Apply a held operation, without running it again"}
	always := approve.Flags().Duration("always", 0, "do not ask about this very command again, for 72h or as in --always=8h, or until clawrun is upgraded")
	approve.Flags().Lookup("always").NoOptDefVal = longest.String()
	return a.verb(approve, true, func(daemon client.Client, ref api.Ref) error {
		if approve.Flags().Changed("always") && (*always <= 0 || *always > longest) {
			return misused(approve, "--always takes a time above 0 and up to 72h")
		}
		return a.decide(daemon, api.Request{Approve: &api.Approve{Ref: ref, Always: *always}}, "Applied %[1]s: %[2]v. To undo: rollback %[1]s\n")
	})
}

func (a *app) rejectCommand() *cobra.Command {
	reject := &cobra.Command{Use: "reject OP", Short: "Discard a held operation"}
	return a.verb(reject, true, func(daemon client.Client, ref api.Ref) error {
		return a.decide(daemon, api.Request{Reject: &ref}, "Discarded %s (%v).\n")
	})
}

func (a *app) decide(daemon client.Client, request api.Request, confirmation string) error {
	reply, err := a.ask(daemon, request)
	if err != nil {
		return err
	}
	op := reply.Operations[0]
	if a.json {
		return a.printJSON(op)
	}
	if len(reply.Grants) > 0 && op.Summary == (api.Summary{}) {
		fmt.Fprintf(a.out, "Approved %s. Nothing has run: it passes when it is tried again, until %s.\n", op.ID, reply.Grants[0].Expires.Local().Format(time.DateTime))
	} else {
		fmt.Fprintf(a.out, confirmation, op.ID, op.Summary)
	}
	for _, grant := range reply.Grants {
		if grant.Kind == api.GrantAlways {
			fmt.Fprintf(a.out, "Outside prod, it will not be asked about until %s. To end that: clawrun revoke always %s\n", grant.Expires.Local().Format(time.DateTime), grant.Value)
		}
	}
	return nil
}
