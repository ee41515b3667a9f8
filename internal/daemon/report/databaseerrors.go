package report

import (
	"errors"

	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
	"clawrun/snapshot"
)

// databaseRemedy says what the user can do about an error of a database, or returns "" for any other.
func databaseRemedy(cause error) string {
	refused, isRefused := errors.AsType[*dbimage.RefusedError](cause)
	switch {
	case errors.Is(cause, snapshot.ErrUnsettled):
		return "once its server answers, any `clawrun log` or connection finishes the change"
	case errors.Is(cause, databases.ErrUnreachable):
		return "start its server, and try again"
	case errors.Is(cause, databases.ErrLogin):
		return "put the password in ~/.pgpass or PGPASSWORD, and try again"
	case errors.Is(cause, databases.ErrProduction):
		return "grant it again without --prod, or change it by hand; a rollback can leave its tables out with --except"
	case isRefused && refused.InUse:
		return "end the transactions that use it, and try again"
	case isRefused:
		return "change what is in the way, or roll back first the later operation that put it there"
	}
	return ""
}
