package history

import (
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/daemon/databases"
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
