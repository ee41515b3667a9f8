package history

import (
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/daemon/operation"
	"clawrun/internal/format/dburl"
	"clawrun/snapshot"
)

// lockDatabases locks those that the operations changed. It comes before their workspace is locked.
func (a asker) lockDatabases(ops ...snapshot.Operation) *databases.Locked {
	var untrusted []string
	for _, op := range ops {
		untrusted = append(untrusted, op.AllRoots()...)
	}
	return a.Commands.Databases.Lock(databases.URLs(ops...), a.login, untrusted...)
}

// checkDatabases keeps a command from changing, by a rollback, a database that it may no longer reach.
func (r *reversal) checkDatabases() error {
	granted := r.Grants.Of(r.inside.Request.Workspace).Values(api.GrantDatabase)
	for _, change := range r.plan.Changes.Databases() {
		if !slices.Contains(granted, change.URL) {
			return api.Fail(api.Denied, "rolling back %s would change the database %s, which is no longer granted; nothing was touched, and the user can run the rollback in a shell outside",
				r.subject(), dburl.Of(change.URL).Name)
		}
	}
	return nil
}

// orItsTables returns what approving an operation means. A dry run's tables go back unasked, and
// others may have written to them meanwhile. Those changes become a hold again, so that nobody's write is lost for good.
func (a asker) orItsTables(ref api.Ref) (api.Ref, error) {
	op, err := a.find(ref)
	if err != nil || op.State != snapshot.StateDiscarded || op.Reason != operation.DryRunReason || op.Unsettled || databases.URLs(op) == nil {
		return ref, err
	}
	for _, held := range a.Store.Held() {
		if held.SplitFrom == op.ID && databases.URLs(held) != nil {
			return api.Ref{Prefix: held.ID}, nil
		}
	}
	ref.Prefix = api.NewID()
	return ref, a.Store.Databases().HoldAgain(op.ID, ref.Prefix)
}
