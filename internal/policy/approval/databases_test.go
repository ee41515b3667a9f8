package approval

import (
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/loss"
	"clawrun/snapshot"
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

func lostTable() []loss.Harm {
	return []loss.Harm{{Level: intent.Medium, Paths: []string{"\x00users"}, Reason: "drops the table users"}}
}

func TestADelegatedDirectoryHasNoTables(t *testing.T) {
	if c := caseOf("python3 drop.py", delegated(workspace)); !Holds(c.Decide(c.AfterRunning(lostTable()))) {
		t.Error("not held")
	}
}

func TestReachingTheDatabaseRaisesNoRisk(t *testing.T) {
	shop := dbimage.Change{Summary: dbimage.Summary{URL: "postgres://me@localhost:5432/shop"}}
	for contact, want := range map[string]intent.Level{"127.0.0.1:5432": intent.Medium, "example.com:443": intent.High} {
		c := caseOf("python3 drop.py", func(f *Facts) { f.Contacts = func() []string { return []string{contact} } })
		if got := c.AfterRunning(lostTable(), shop).Level; got != want {
			t.Errorf("%s: %s", contact, got)
		}
	}
}

func TestAnApprovedResetIsNotHeldAgain(t *testing.T) {
	allowed := snapshot.Verdict{Decision: string(api.DecidedAllow)}
	for line, want := range map[string]bool{"rails db:reset": false, "git push --force; python3 drop.py": true} {
		c := caseOf(line)
		if got := Holds(c.Decide(c.AfterRunning(c.AllowedBefore(allowed, lostTable())))); got != want {
			t.Errorf("%s: held %t", line, got)
		}
	}
}
