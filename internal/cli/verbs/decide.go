package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

func (a *app) approveCommand() *cobra.Command {
	const longest = 72 * time.Hour
	approve := &cobra.Command{Use: "approve OP...", Short: "Apply held operations, without running them again", Args: someIDs}
	always := approve.Flags().Duration("always", 0, "do not ask again about this very command, or about the directories that it changes outside the workspace, for 72h or as in --always=8h")
	approve.Flags().Lookup("always").NoOptDefVal = longest.String()
	merge := approve.Flags().Bool("merge", false, "keep other edits of the same files, if they are in other lines")
	a.takeKey(approve)
	fromInbox := approve.Flags().Bool("from-inbox", false, "record that the answer was given in the inbox")
	approve.Flags().Lookup("from-inbox").Hidden = true
	a.verb(approve, func(daemon client.Client, _ api.Ref) error {
		route := api.ByCommand
		if *fromInbox {
			route = api.ByInbox
		}
		if approve.Flags().Changed("always") && (*always <= 0 || *always > longest) {
			return misused(approve, "--always takes a time above 0 and up to 72h")
		}
		return a.decide(daemon, approve.Flags().Args(), "Applied %[1]s: %[2]v. To undo: rollback %[1]s\n", func(ref api.Ref) api.Request {
			return api.Request{Approve: &api.Approve{Ref: ref, Route: route, Always: *always, Merge: *merge, Profiles: daemon.Home.Profiles(), Home: shell.Home(), SearchPath: os.Getenv("PATH")}}
		})
	})
	return a.orAnswerFrom(approve, func() api.RemoteAnswer { return api.RemoteAnswer{Action: api.Approving, Merge: *merge} })
}

func (a *app) rejectCommand() *cobra.Command {
	reject := &cobra.Command{Use: "reject OP...", Short: "Discard held operations", Args: someIDs}
	reason := reject.Flags().String("reason", "", "tell the agent why")
	a.takeKey(reject)
	a.verb(reject, func(daemon client.Client, _ api.Ref) error {
		return a.decide(daemon, reject.Flags().Args(), "Discarded %s (%v).\n", func(ref api.Ref) api.Request {
			return api.Request{Reject: &api.Reject{Ref: ref, Route: api.ByCommand, Reason: *reason}}
		})
	})
	return a.orAnswerFrom(reject, func() api.RemoteAnswer { return api.RemoteAnswer{Action: api.Rejecting, Reason: *reason} }, "key")
}

func someIDs(verb *cobra.Command, args []string) error {
	if len(args) == 0 {
		return misused(verb, "%s takes one operation ID or several, which `clawrun log --held` lists", verb.Name())
	}
	return nil
}

// decided is what --json prints for one operation.
type decided struct {
	api.Operation
	Opened []api.Grant  `json:"opened,omitempty"`
	Merged []string     `json:"merged,omitempty"`
	Error  *api.Failure `json:"error,omitempty"`
}

// decide settles the operations in turn. It settles none unless all are held, and goes on past one that fails.
func (a *app) decide(daemon client.Client, ids []string, confirmation string, request func(api.Ref) api.Request) error {
	var refs []api.Ref
	for _, id := range ids {
		refs = append(refs, api.Ref{Prefix: id})
	}
	if len(refs) == 1 {
		result, err := a.decideOne(daemon, request(refs[0]), confirmation)
		if err != nil || !a.json {
			return err
		}
		return a.printJSON(result)
	}
	held, err := a.ask(daemon, api.Request{FindHeld: refs})
	if err != nil {
		return err
	}
	var results []decided
	var failed []string
	for _, op := range held.Operations {
		result, err := a.decideOne(daemon, request(api.Ref{Prefix: op.ID}), confirmation)
		_ = a.out.Flush() // This keeps the order of stdout and stderr. The last flush reports a failure.
		if err != nil {
			result, failed = decided{Operation: op, Error: api.AsFailure(err)}, append(failed, op.ID)
			a.status = max(a.status, shell.Report(err, a.misuse))
		}
		results = append(results, result)
	}
	if len(failed) > 0 {
		shell.Say(fmt.Sprintf("settled %d of %d; not settled: %s", len(results)-len(failed), len(results), display.CommandLine(failed)))
	}
	if a.json {
		return a.printJSON(results)
	}
	return nil
}

func (a *app) decideOne(daemon client.Client, request api.Request, confirmation string) (decided, error) {
	reply, err := a.askDecision(daemon, request)
	if refusal, is := errors.AsType[*api.Failure](err); is && refusal.Sudo != nil {
		return a.approveSudo(daemon, *request.Approve, refusal)
	} else if err != nil {
		return decided{}, err
	}
	if !a.json {
		a.printDecision(reply, confirmation)
	}
	opened := slices.DeleteFunc(reply.Grants, func(grant api.Grant) bool { return grant.OpenedBy == "" })
	return decided{Operation: reply.Operations[0], Merged: reply.Merged, Opened: opened}, nil
}

func (a *app) printDecision(reply api.Reply, confirmation string) {
	op := reply.Operations[0]
	if op.Kind == "access" && len(reply.Grants) > 0 {
		fmt.Fprintf(a.out, "Approved %s, which allows %s in %s.\n", op.ID, describeGrant(reply.Grants[0]), display.Harmless(cmp.Or(op.Workspace, "home")))
		return
	}
	if len(reply.Grants) > 0 && op.Summary == (api.Summary{}) {
		fmt.Fprintf(a.out, "Approved %s. Nothing has run: it passes when it is tried again, until %s.\n", op.ID, reply.Grants[0].Expires.Local().Format(time.DateTime))
	} else {
		fmt.Fprintf(a.out, confirmation, op.ID, op.Outcome())
	}
	if op.State == "discarded" {
		for _, rest := range op.NotUndone {
			fmt.Fprintf(a.out, "Not undone: %s\n", display.Harmless(rest))
		}
	}
	for _, name := range reply.Merged {
		fmt.Fprintf(a.out, "Merged with other edits: %s\n", display.Word(name))
	}
	for _, grant := range reply.Grants {
		if grant.OpenedBy != "" {
			a.printOpened(grant)
		} else if grant.Kind == api.GrantAlways {
			fmt.Fprintf(a.out, "Outside prod, it will not be asked about until %s. To end that: clawrun revoke always %s\n", grant.Expires.Local().Format(time.DateTime), grant.Value)
		}
	}
}

func (a *app) printOpened(grant api.Grant) {
	dir, whose, where, until := display.InHome(grant.Value, shell.Home()), "Commands with no workspace", "  # in ~", ""
	if grant.Workspace != "" {
		workspace := display.InHome(grant.Workspace, shell.Home())
		whose, where = "Commands of "+workspace, " --workspace "+workspace
	}
	if !grant.Expires.IsZero() {
		until = ", until " + grant.Expires.Local().Format(time.DateTime)
	}
	fmt.Fprintf(a.out, "%s can now change %s, with history%s. To end that: clawrun revoke path %[2]s%[4]s\n", whose, dir, until, where)
}
