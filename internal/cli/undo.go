package cli

import (
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"clawrun/internal/client"
	"clawrun/internal/wire"
)

func (a *app) rollbackCommand() *cobra.Command {
	request := wire.Rollback{ID: wire.NewID()}
	rollback := &cobra.Command{
		Use:   "rollback OP",
		Short: "Undo one operation",
		Long: `Undo one operation, wholly or not at all, from any directory. OP is its ID, or any
unique prefix. The rollback is itself an operation, so rolling it back redoes.

Exit status: 0 done, or done already; 1 a later change conflicts, and nothing was
touched; 2 bad usage or unknown ID; 125 failure.`,
	}
	rollback.Flags().BoolVar(&request.DryRun, "dry-run", false, "list what would change, and change nothing")
	return a.verb(rollback, true, func(daemon client.Client, ref wire.Ref) error {
		request.Ref = ref
		request.Dir, _ = syscall.Getwd() // the operation may have removed it
		reply, err := a.ask(daemon, wire.Request{Rollback: &request})
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(reply.RolledBack)
		}
		switch result, target := reply.RolledBack, reply.RolledBack.Reverts[0]; result.Result {
		case wire.RollbackDone:
			fmt.Fprintf(a.out, "Rolled back %s: %v. To redo: rollback %s\n", target, result.Summary, result.ID)
		case wire.RollbackAlreadyDone:
			fmt.Fprintf(a.out, "%s was already rolled back, by %s.\n", target, result.ID)
		case wire.RollbackNothingToDo:
			fmt.Fprintf(a.out, "Nothing to roll back: the workspace holds no change of %s.\n", target)
		case wire.RollbackDryRun:
			fmt.Fprintf(a.out, "Would roll back %s: %v\n", target, result.Summary)
			a.printChanges(result.Changes)
		}
		return nil
	})
}

func (a *app) approveCommand() *cobra.Command {
	approve := &cobra.Command{Use: "approve OP", Short: "Apply a held operation, without running it again"}
	return a.verb(approve, true, func(daemon client.Client, ref wire.Ref) error {
		return a.decide(daemon, wire.Request{Approve: &ref}, "Applied %[1]s: %[2]v. To undo: rollback %[1]s\n")
	})
}

func (a *app) rejectCommand() *cobra.Command {
	reject := &cobra.Command{Use: "reject OP", Short: "Discard a held operation"}
	return a.verb(reject, true, func(daemon client.Client, ref wire.Ref) error {
		return a.decide(daemon, wire.Request{Reject: &ref}, "Discarded %s (%v).\n")
	})
}

func (a *app) decide(daemon client.Client, request wire.Request, confirmation string) error {
	reply, err := a.ask(daemon, request)
	if err != nil {
		return err
	}
	op := reply.Operations[0]
	if a.json {
		return a.printJSON(op)
	}
	fmt.Fprintf(a.out, confirmation, op.ID, op.Summary)
	return nil
}
