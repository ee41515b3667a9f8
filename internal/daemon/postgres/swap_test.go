package postgres

import (
	"testing"

	"clawrun/internal/test/pgtest"
)

func (f *fixture) expectNoSpares() {
	f.t.Helper()
	if left := f.beside("SELECT datname FROM pg_database WHERE datname ~ " + literal(sparePattern)); left != nil {
		f.t.Fatalf("%v are left", left)
	}
}

func TestADroppedDatabaseComesBack(t *testing.T) {
	f := fixtureOn(t, sharedServer(t), pgtest.Owner, `my "shop" host=x`)
	name := identifier(f.name)
	if f.capture(); f.image.Items != nil {
		t.Fatalf("a missing database has %v", f.image.Items)
	}
	f.beside("CREATE DATABASE "+name+" TEMPLATE template0 ENCODING LATIN1", "ALTER DATABASE "+name+" SET work_mem = '9MB'",
		"COMMENT ON DATABASE "+name+" IS 'ours'", "REVOKE TEMP ON DATABASE "+name+" FROM PUBLIC")
	created := f.change(shop + "UPDATE users SET email = 'é' WHERE id = 1; CREATE TABLE jobs (state varchar(9) CHECK (state IN ('a', 'b')))")
	f.exec("DROP TABLE jobs") // pg_dump would word its check differently afterwards.
	noJobs := f.capture()
	before := f.dump()

	f.beside("DROP DATABASE " + name)
	dropped := f.capture()
	restore, _, err := f.prepare(dropped.Inverse())
	f.must(err)
	restore.Abort()
	f.expectNoSpares()
	f.expectDump("after an abort", "no database")
	f.apply(dropped.Inverse())
	f.expectDump("after it was dropped", before)

	f.beside("DROP DATABASE "+name, "CREATE DATABASE "+name)
	f.apply(f.change("CREATE TABLE users ()").Inverse())
	f.expectDump("after it was made again in another encoding", before)

	f.beside("DROP DATABASE "+name, "CREATE DATABASE "+name+" TEMPLATE template0 ENCODING LATIN1")
	f.apply(f.capture().Inverse())
	f.expectDump("after it was made again", before)

	f.apply(noJobs.Inverse())
	end := f.session("SELECT lo_create(7)")
	_, _, err = f.prepare(created.Inverse())
	f.expectRefusal(err, true, "others are connected")
	end("SELECT")
	_, _, err = f.prepare(created.Inverse())
	f.expectRefusal(err, false, "has large objects")
	f.exec("SELECT lo_unlink(7)", "CREATE TABLE late ()")
	_, _, err = f.prepare(created.Inverse())
	f.expectRefusal(err, true, "was changed by another connection")
	f.exec("DROP TABLE late")
	f.apply(created.Inverse())
	f.expectDump("after its creation was taken back", "no database")
	f.apply(created.Pairs)
	f.checkImage()
	f.expectNoSpares()
}

func TestWhatACrashLeftOfASwapIsRemoved(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.capture()
	f.beside("CREATE DATABASE " + f.engine.spare("new"))
	f.capture()
	f.expectNoSpares()
}

func TestTheMaintenanceDatabaseItselfCanBeInHistory(t *testing.T) {
	f := fixtureOn(t, sharedServer(t), pgtest.Superuser, maintenanceDatabase)
	f.capture()
	f.apply(f.change("CREATE TABLE here ()").Inverse())
	if f.engine.kept != nil || f.exec("SELECT to_regclass('here')")[0][0] != "" {
		t.Error("a connection was kept, or the table was")
	}
}

func TestAnOlderServerGetsOptionsThatItKnows(t *testing.T) {
	const create = `CREATE DATABASE "a LOCALE b" WITH TEMPLATE = template0 LOCALE_PROVIDER = libc LOCALE = 'C';`
	for version, want := range map[int]string{15: "LOCALE_PROVIDER = libc LOCALE = 'C'", 14: "LOCALE = 'C'", 12: "LC_COLLATE = 'C' LC_CTYPE = 'C'"} {
		if got := optionsOf(create, version); got != "WITH TEMPLATE = template0 "+want {
			t.Errorf("for version %d: got %q", version, got)
		}
	}
}
