package doctor

import (
	"os"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/daemon/postgres"
	"clawrun/internal/policy/grants"
)

// pgDump looks for the program only if a database is in history.
func (d *doctor) pgDump() {
	granted, err := grants.Open(d.state.Grants())
	if err != nil {
		d.noteError("grants", err, "")
		return
	}
	login := databases.Login{Env: api.LoginIn(os.Environ()).Env}
	inHistory := slices.DeleteFunc(granted.All(), func(grant api.Grant) bool { return grant.Kind != api.GrantDatabase || grant.Prod })
	if len(inHistory) == 0 {
		return
	}
	for _, grant := range inHistory {
		login.Untrusted = append(login.Untrusted, grant.Workspace)
	}
	if d.workspace != "" {
		login.Untrusted = append(login.Untrusted, d.workspace)
	}
	if program, found := postgres.AnyDumper(login); found {
		d.note("pg_dump", api.Passed, "at "+program, "")
	} else {
		d.note("pg_dump", api.Faulty, "a database is granted, and there is no pg_dump to save its schema", "install PostgreSQL's client, as with `sudo apt install postgresql-client`")
	}
}
