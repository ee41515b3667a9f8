package approval

import (
	"testing"

	"clawrun/internal/api"
)

func TestOnlyADatabaseInHistoryIsJudgedByEffect(t *testing.T) {
	grants := granted(
		api.Grant{Workspace: workspace, Kind: api.GrantDatabase, Value: "postgres://me@localhost:5432/app"},
		api.Grant{Workspace: workspace, Kind: api.GrantDatabase, Value: "postgres://me@localhost:5432/live", Prod: true},
		api.Grant{Workspace: "/elsewhere", Kind: api.GrantDatabase, Value: "postgres://me@localhost:5432/theirs"},
	)
	for line, want := range map[string]bool{
		"psql -h 127.0.0.1 app -c 'DROP TABLE users'": false, "dropdb app": false,
		"dropdb live": true, "dropdb theirs": true, "dropdb -p 5433 app": true, "dropdb app; dropdb other": true,
		"psql app -c 'TRUNCATE users' -c 'DROP DATABASE other'": true, "rails db:reset": true,
	} {
		c := caseOf(line, grants)
		if got := Holds(c.Decide(c.BeforeRunning())); got != want {
			t.Errorf("%s: held %t", line, got)
		}
	}
}
