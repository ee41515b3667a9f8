package access

import (
	"os"
	"slices"
	"testing"

	"clawrun/internal/api"
	"clawrun/sandbox/reach"
)

func database(workspace, url string, prod bool) api.Grant {
	return api.Grant{Workspace: workspace, Kind: api.GrantDatabase, Value: url, Prod: prod}
}

func TestOnlyAWorkspacesOwnDatabasesAreOpenedButAllInProductionAreGated(t *testing.T) {
	planner, dir := newPlanner(t)
	running := plan(t, planner, dir)
	own := []api.Grant{database(dir+"/work", "postgres://db.test:5432/app", false), database(dir+"/work", "postgres://:5433/app?host=%2Frun%2Fpg", false)}
	live := database("/other", "postgres://127.0.0.1:5434/live", true)
	check(t, planner.grants.Add(append(own, live, database("/other", "postgres://localhost:5435/scratch", false))))
	rules := running.Sandbox.Network()
	if !slices.Equal(rules.Endpoints, []reach.Service{{Host: "db.test", Port: 5432}}) || !slices.Equal(rules.Gated, []reach.Gate{GateOf(own[0]), GateOf(own[1]), GateOf(live)}) {
		t.Errorf("it opens %v, and gates %v", rules.Endpoints, rules.Gated)
	}
	if sockets := plan(t, planner, dir).Sandbox.Files.Sockets; !slices.Equal(sockets, []string{"/run/pg/.s.PGSQL.5433"}) {
		t.Errorf("it shows the sockets %v", sockets)
	}
	check(t, os.WriteFile(dir+"/work/.clawrun.toml", []byte("[network]\nmode = \"none\"\n"), 0o600))
	if offline := plan(t, planner, dir, "PGPASSWORD=pw"); len(offline.Sandbox.Files.Sockets) > 0 || offline.Command.Getenv("PGPASSWORD") != "" {
		t.Errorf("without a network it gets %v and %v", offline.Sandbox.Files.Sockets, offline.Command.Env)
	}
}

func TestACommandGetsOnlyItsDatabasesVariables(t *testing.T) {
	planner, dir := newPlanner(t)
	env := []string{"PGPASSWORD=pw", "DATABASE_URL=postgresql://me:pw@127.0.0.1/app?schema=public", "LIVE_URL=postgres://me:pw@db.test/app", "TEST_URL=postgres://me:pw@localhost/test"}
	removes := func(want []string, more ...string) {
		t.Helper()
		if removed := plan(t, planner, dir, slices.Concat(env, more)...).Removed; !slices.Equal(removed, want) {
			t.Errorf("with %v it removes %v, want %v", more, removed, want)
		}
	}
	all := []string{"DATABASE_URL", "LIVE_URL", "PGPASSWORD", "TEST_URL"}
	removes(all)
	check(t, planner.grants.Add([]api.Grant{database(dir+"/work", "postgres://me@localhost:5432/app", false)}))
	removes([]string{"LIVE_URL", "TEST_URL"})
	removes([]string{"LIVE_URL", "TEST_URL"}, "PGHOST=/run/postgresql")
	removes(all[1:], "PGHOST=db.test")
	removes(all[1:], "PGPORT=6000")
	check(t, os.WriteFile(dir+"/work/.clawrun.toml", []byte("[environment]\nremove = [\"PG*\", \"DATABASE_URL\"]\n"), 0o600))
	removes(all)
}

func TestACommandGetsOnlyItsDatabasesPasswords(t *testing.T) {
	planner, dir := newPlanner(t)
	check(t, planner.grants.Add([]api.Grant{database(dir+"/work", "postgres://me@localhost:5432/app", false)}))
	for content, want := range map[string]string{
		"db.test:*:*:me:a\nlocalhost:5433:*:me:b\nlocalhost:*:test:me:c\nlocalhost:*:*:root:d\n#*:*:*:*:e\n": "",
		"localhost:5432:app:me:a\\:b\n127.0.0.1:*:*:*:c\nlocalhost:*:*:*:d\n*:*:*:*:e":                       "localhost:5432:app:me:a\\:b\n127.0.0.1:*:*:*:c\n",
		"\ufeff*:*:*:me:a\r\n\r\nlocalhost:*:*:*:b\r\n":                                                      "*:*:*:me:a\n",
	} {
		check(t, os.WriteFile(dir+"/home/.pgpass", []byte(content), 0o600))
		made := plan(t, planner, dir)
		if got := made.Sandbox.Files.Secrets[made.Command.Getenv("PGPASSFILE")]; got != want {
			t.Errorf("of %q it gets %q, want %q", content, got, want)
		}
	}
}
