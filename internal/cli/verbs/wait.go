package verbs

import (
	"fmt"

	"github.com/spf13/cobra"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// waited is what wait prints with --json.
type waited struct {
	Result api.WaitResult `json:"result"`
	api.Operation
	// Followed has the IDs of the operations whose place this one took, from the one that was named.
	Followed []string `json:"followed,omitempty"`
}

var waitStatus = map[api.WaitResult]int{api.WaitApproved: 0, api.WaitRejected: shell.ExitDenied, api.WaitHeld: shell.ExitHeld}

func (a *app) waitCommand() *cobra.Command {
	verb := &cobra.Command{
		Use: "wait OP", Short: "Wait for the user's answer to a held operation",
		Long: `Wait for the user's answer to a held operation, and print it. If another operation has
taken its place, wait for that one. This also works inside a command.
Exit status: 0 approved; 77 rejected; 75 still held when the time is up.`,
	}
	timeout := verb.Flags().Duration("timeout", 0, "give up after this long, as in 90s; 0 only looks (default: never)")
	return a.verbAnywhere(verb, true, func(daemon client.Client, ref api.Ref) error {
		request := api.Wait{Ref: ref}
		if *timeout < 0 {
			return misused(verb, "--timeout takes a time of 0 or more")
		} else if verb.Flags().Changed("timeout") {
			request.Timeout = timeout
		}
		reply, err := daemon.Wait(request, nil, nil)
		if shell.Say(reply.Notes...); err != nil {
			return err
		}
		last := len(reply.Operations) - 1
		outcome := waited{Result: reply.Operations[last].WaitResult(), Operation: reply.Operations[last]}
		for _, op := range reply.Operations[:last] {
			outcome.Followed = append(outcome.Followed, op.ID)
		}
		if a.status = waitStatus[outcome.Result]; a.json {
			return a.printJSON(outcome)
		}
		if last > 0 {
			fmt.Fprintf(a.out, "The answer to %s is the answer to %s.\n", outcome.Followed[0], outcome.ID)
		}
		fmt.Fprintln(a.out, display.Harmless(describeWait(outcome.Operation)))
		a.printSudoOutput(outcome.Operation)
		return nil
	})
}

func describeWait(op api.Operation) string {
	switch result := op.WaitResult(); {
	case op.Sudo != nil && op.Sudo.Running:
		return fmt.Sprintf("The user approved %s, and it is still running.", op.ID)
	case op.Sudo != nil && op.ExitCode != nil:
		return fmt.Sprintf("The user ran %s with sudo, and it exited with %d.", op.ID, *op.ExitCode)
	case op.Sudo != nil && result == api.WaitApproved:
		return fmt.Sprintf("The user approved %s, but its outcome was lost. It may have run, so check that before you ask again.", op.ID)
	case result == api.WaitHeld:
		return fmt.Sprintf("%s is still %s.", op.ID, op.State)
	case result == api.WaitRejected && op.Answer == nil:
		return fmt.Sprintf("%s is %s: %s", op.ID, op.State, op.Reason)
	case result == api.WaitRejected && op.Answer.Reason == "":
		return fmt.Sprintf("The user rejected %s.", op.ID)
	case result == api.WaitRejected:
		return fmt.Sprintf("The user rejected %s, and said: %s", op.ID, op.Answer.Reason)
	case op.RolledBackBy != "":
		return fmt.Sprintf("%s was applied, and then rolled back by %s.", op.ID, op.RolledBackBy)
	case op.Answer == nil:
		return fmt.Sprintf("%s is not held, and has been applied: %v.", op.ID, op.Outcome())
	case op.Summary == api.Summary{} && op.Reason != "":
		return fmt.Sprintf("The user answered %s: %s.", op.ID, op.Reason)
	default:
		return fmt.Sprintf("The user approved %s, and it has been applied: %v.", op.ID, op.Outcome())
	}
}

// describeAnswer is the answer's line in show.
func describeAnswer(answer *api.Answer) string {
	switch {
	case answer == nil:
		return ""
	case answer.Approved:
		return "approved, by " + string(answer.Route)
	case answer.Reason == "":
		return "rejected, by " + string(answer.Route)
	default:
		return "rejected, by " + string(answer.Route) + ": " + answer.Reason
	}
}
