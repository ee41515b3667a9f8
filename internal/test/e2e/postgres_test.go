package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"clawrun/internal/base/treedump"
	"clawrun/internal/test/pgtest"
)

// shop is a scratch server with one empty database of that name, whose owner is no superuser.
type shop struct{ *pgtest.Server }

func openShop(t reporter, options pgtest.Options) shop {
	t.Helper()
	server, err := pgtest.New(options)
	if err != nil {
		t.Fatalf("%v", err)
	} else if _, err = server.Exec(pgtest.Owner, "postgres", "CREATE DATABASE shop"); err != nil {
		server.Close()
		t.Fatalf("%v", err)
	}
	return shop{server}
}

func (s shop) url() string { return "postgres://app@localhost:" + strconv.Itoa(s.Port) + "/shop" }

func (s shop) variables() []string {
	return []string{"PGHOST=localhost", "PGPORT=" + strconv.Itoa(s.Port), "PGUSER=app", "PGPASSWORD=" + pgtest.Owner.Password, "PGDATABASE=shop"}
}

// dump returns what pg_dump makes of the database, with each table's rows sorted.
func (s shop) dump(t reporter) string {
	t.Helper()
	text, err := s.Command(pgtest.Superuser, "shop", "pg_dump", "--create").CombinedOutput()
	if err != nil {
		t.Fatalf("pg_dump: %v\n%s", err, text)
	}
	// The key of \restrict is random.
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return strings.Contains(line, "restrict ") && line[0] == '\\' })
	for i, line := range lines {
		if strings.HasPrefix(line, "COPY ") {
			slices.Sort(lines[i+1 : i+slices.Index(lines[i:], `\.`)])
		}
	}
	return strings.Join(lines, "\n")
}

// shopKey finds a script's *shop among its values.
type shopKey struct{}

func init() {
	// postgres start [tls] starts the script's server, and sets $DATABASE and libpq's variables. postgres stop and postgres resume do just that.
	scriptCommands["postgres"] = positive(1, func(ts *testscript.TestScript, args []string) {
		switch s := ts.Value(shopKey{}).(*shop); args[0] {
		case "start":
			*s = openShop(scriptReporter{ts}, pgtest.Options{TLS: slices.Contains(args, "tls"), Parent: filepath.Join(suite, "scratch"), Settings: []string{"autovacuum=off"}})
			ts.Defer(s.Close)
			ts.Setenv("PATH", ts.Getenv("BIN")+":"+s.Bin+":"+systemPath) // Debian's wrappers are slow to start.
			for _, variable := range append(s.variables(), "DATABASE="+s.url(), "PGSSLROOTCERT="+s.Certificate) {
				name, value, _ := strings.Cut(variable, "=")
				ts.Setenv(name, value)
			}
		case "stop":
			s.Stop()
		case "resume":
			ts.Check(s.Resume())
		default:
			ts.Fatalf("usage: postgres start [tls] | stop | resume")
		}
	})
	// remember-db NAME and same-db NAME are remember and same for the database.
	scriptCommands["remember-db"] = positive(1, func(ts *testscript.TestScript, args []string) {
		ts.Check(os.WriteFile(ts.Getenv("WORK")+"/"+args[0]+".dump", []byte(ts.Value(shopKey{}).(*shop).dump(scriptReporter{ts})), 0o644))
	})
	scriptCommands["same-db"] = positive(1, func(ts *testscript.TestScript, args []string) {
		want, got := ts.ReadFile(ts.Getenv("WORK")+"/"+args[0]+".dump"), ts.Value(shopKey{}).(*shop).dump(scriptReporter{ts})
		if want != got {
			ts.Fatalf("the database differs:\n%s", treedump.Difference(want, got))
		}
	})
}
