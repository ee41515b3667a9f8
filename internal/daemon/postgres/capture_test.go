package postgres

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"clawrun/internal/daemon/databases"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/test/pgtest"
)

func (f *fixture) expectEffects(change dbimage.Change, want string) {
	f.t.Helper()
	if got := effectsOf(change); got != want {
		f.t.Fatalf("the effects are %q, want %q", got, want)
	}
}

// dumped reports whether a capture has run pg_dump since the last call.
func (f *fixture) dumped() bool {
	defer clear(f.engine.dumpers)
	return len(f.engine.dumpers) > 0
}

func TestOnlyWhatChangedIsReadAgain(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.change(shop)
	f.dumped()
	endTemporary := f.session("CREATE TEMP TABLE scratch (id serial PRIMARY KEY, note text DEFAULT 'x' CHECK (note > '')); INSERT INTO scratch DEFAULT VALUES")
	for _, sql := range []string{
		"SELECT * FROM users FOR UPDATE", "ANALYZE", "VACUUM FREEZE", "BEGIN; DELETE FROM users; DROP TABLE orders; ROLLBACK", "CREATE TEMP TABLE t AS TABLE users",
	} {
		last, saves := f.image, f.blobs.saves.Load()
		f.exec(sql)
		if f.capture(); len(dbimage.Diff("", last, f.image).Pairs) > 0 || f.blobs.saves.Load() != saves || f.dumped() {
			t.Errorf("%s made the database be read again", sql)
		}
	}
	endTemporary("SELECT")
	f.capture()
	if last := f.image; f.change("SELECT * FROM users").Pairs != nil || f.image != last {
		t.Error("reading gave a new image")
	}
	for sql, want := range map[string]string{"UPDATE orders SET total = total": "", "VACUUM FULL orders": "", "UPDATE users SET email = 'x' WHERE id = 1": "modified table users 5>5"} {
		saves := f.blobs.saves.Load()
		if f.expectEffects(f.change(sql), want); f.blobs.saves.Load() != saves+1 {
			t.Errorf("%s saved %d tables", sql, f.blobs.saves.Load()-saves)
		}
	}
	f.dumped()
	if f.expectEffects(f.change("TRUNCATE orders"), "modified table orders 10>0"); f.dumped() {
		t.Error("TRUNCATE made pg_dump run")
	}
}

func TestChangesThatLeaveLittleTraceAreFound(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.change(shop + "CREATE TABLE links (target regclass); INSERT INTO links VALUES ('orders')")
	f.expectEffects(f.change("SELECT nextval('users_id_seq')"), "metadata sequence users_id_seq")

	commit := f.session("BEGIN; SAVEPOINT s; UPDATE users SET email = 'slow' WHERE id = 1; RELEASE s")
	f.expectEffects(f.change("UPDATE orders SET total = -1"), "modified table orders 10>10")
	commit("COMMIT")
	f.expectEffects(f.capture(), "modified table users 5>5")

	f.expectEffects(f.change("UPDATE users SET email = 'frozen' WHERE id = 2", "VACUUM FREEZE users"), "modified table users 5>5")
	f.expectEffects(f.change("ALTER TABLE users ADD n int DEFAULT 1"), "modified table users 5>5")
	f.expectEffects(f.change("ALTER TABLE users DROP n, ADD n int DEFAULT 2; ALTER TABLE users ALTER n SET DEFAULT 1"), "modified table users 5>5")
	f.expectEffects(f.change("ALTER TABLE orders RENAME TO sales"), "modified table links 1>1, deleted table orders 10>0, added table sales 0>10")
	f.checkImage()
}

func TestABigTableIsScannedUnlessTheStatisticsAreExact(t *testing.T) {
	f := newFixture(t, pgtest.Superuser)
	f.change("CREATE TABLE small (id int); CREATE TABLE big AS SELECT generate_series(1, 100010) AS id; ALTER TABLE big ADD PRIMARY KEY (id)")
	f.change("INSERT INTO small VALUES (1)")
	horizon := func() uint64 {
		return f.engine.stateOf(f.image).Marks[uint32(number(f.exec("SELECT 'big'::regclass::oid")[0][0]))].Horizon
	}
	if version := number(f.exec("SHOW server_version_num")[0][0]); version >= 150000 {
		skipped := false
		for range 5 { // A session that is slow to end rightly causes a scan.
			before := horizon()
			f.change("INSERT INTO small VALUES (2)")
			skipped = skipped || horizon() == before
		}
		if !skipped {
			t.Error("a write to the small table always made the big one be scanned")
		}
	}
	f.expectEffects(f.change("DELETE FROM big WHERE id = 1"), "modified table big 100010>100009")
	f.expectEffects(f.change("DELETE FROM big WHERE id = 2", "SELECT pg_stat_reset()"), "modified table big 100009>100008")
	f.change("INSERT INTO small VALUES (3)")
	// A session that stays reports its counts at most once a second.
	end := f.session("SELECT FROM small; COMMIT; DELETE FROM big WHERE id = 3")
	f.expectEffects(f.capture(), "modified table big 100008>100007")
	end("SELECT")
	f.change("ALTER DATABASE " + f.name + " SET track_counts = off")
	change := f.change("DELETE FROM big WHERE id = 4")
	f.expectEffects(change, "modified table big 100007>100006")

	saves := f.blobs.saves.Load()
	f.apply(change.Inverse())
	if f.change("INSERT INTO small VALUES (4)"); f.blobs.saves.Load() != saves+1 {
		t.Error("the restored table was saved again")
	}
	f.checkImage()
}

func TestAnImageWhoseStateIsBehindCanBeRestoredFrom(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.change(shop)
	emptied := f.change("DELETE FROM orders")
	f.expectEffects(f.change("CREATE TABLE passing (); DROP TABLE passing; REVOKE ALL ON users FROM reader"), "")
	f.engine.known.image = nil
	f.apply(emptied.Inverse())
}

func TestWhatIsNotSavedIsNamed(t *testing.T) {
	f := fixtureOn(t, pgtest.Start(t, pgtest.Options{Settings: quiet}), pgtest.Superuser, "shop")
	f.beside("CREATE DATABASE shop")
	f.capture()
	for _, step := range []struct{ sql, want string }{
		{"SELECT lo_create(7); COMMENT ON LARGE OBJECT 7 IS 'x'", uncoveredLargeObjects}, {"SELECT lo_put(7, 0, 'abc')", uncoveredLargeObjects},
		{"CREATE ROLE passing", uncoveredRoles}, {"CREATE DATABASE passing", uncoveredDatabases},
	} {
		if change := f.change(step.sql); !slices.Equal(change.Uncovered, []string{step.want}) || change.Pairs != nil {
			t.Errorf("%s changed %q and %s", step.sql, change.Uncovered, effectsOf(change))
		}
	}
	if number(f.exec("SHOW server_version_num")[0][0]) < 150000 { // An older server's statistics come late.
		return
	}
	for _, step := range []struct {
		sql    string
		writes bool
	}{{"CREATE TABLE t AS SELECT 1 AS n", true}, {"SELECT n, txid_current() FROM t", false}, {"DELETE FROM t", true}, {"TRUNCATE t", true}, {"DROP TABLE t", true}} {
		_, err := f.server.Exec(f.role, "passing", step.sql)
		f.must(err)
		for f.beside("SELECT pid FROM pg_stat_activity WHERE datname = 'passing'") != nil {
			time.Sleep(time.Millisecond)
		}
		if change := f.capture(); slices.Contains(change.Uncovered, uncoveredDatabases) != step.writes {
			t.Errorf("%s in another database changed %q", step.sql, change.Uncovered)
		}
	}
}

func TestACaptureSaysWhyItFails(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.change(shop)
	if _, err := f.engine.Capture(ctx, f.image, 1000); !errors.As(err, new(*databases.TooLargeError)) {
		t.Errorf("over the limit: %v", err)
	}
	end := f.session("CREATE TABLE more (); COMMIT; BEGIN; LOCK orders")
	_, err := f.engine.Capture(ctx, f.image, 0)
	f.expectRefusal(err, true, "orders is locked")
	end("ROLLBACK")
	for _, step := range []struct{ sql, want string }{
		{"ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "hides rows of users from the role app"},
		{"REVOKE SELECT ON orders FROM app", "the role app may not read orders"},
	} {
		f.exec(step.sql)
		if _, err := f.engine.Capture(ctx, f.image, 0); err == nil || !strings.Contains(err.Error(), step.want) {
			t.Errorf("after %s: %v", step.sql, err)
		}
	}
}

func TestATableEmptiedAfterTheSnapshotIsNotTakenForEmptyAtIt(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.exec(shop)
	c, err := f.engine.connect(ctx, f.name)
	f.must(err)
	defer c.close()
	f.must(c.exec(ctx, beginReading))
	relations, err := c.relations(ctx)
	f.must(errors.Join(err, c.checkUnmoved(ctx, relations)))
	f.exec("TRUNCATE orders")
	f.must(c.exec(ctx, "TABLE public.orders"))
	if err := c.checkUnmoved(ctx, relations); !errors.Is(err, errMoving) {
		t.Errorf("got %v", err)
	}
}

func TestTheServerStopsCrashesAndIsReplaced(t *testing.T) {
	server := pgtest.Start(t, pgtest.Options{Settings: quiet})
	f := fixtureOn(t, server, pgtest.Owner, "shop")
	fill := func(value string) {
		f.beside("CREATE DATABASE shop")
		f.exec("CREATE UNLOGGED TABLE cache AS SELECT " + value + " AS n")
	}
	fill("1")
	f.capture()
	f.capture()
	// The new server has the same OIDs and transaction IDs.
	f.must(server.Reinitialise())
	fill("2")
	f.expectEffects(f.capture(), "modified table cache 1>1")
	server.Crash()
	if _, err := f.engine.Capture(ctx, f.image, 0); !errors.Is(err, databases.ErrUnreachable) {
		t.Errorf("with the server down: %v", err)
	}
	f.must(server.Resume())
	f.expectEffects(f.capture(), "modified table cache 1>0")
}

func TestADigestIgnoresOrderAndHowTheTextIsCut(t *testing.T) {
	digest := func(pieces ...string) (t tally) {
		for _, piece := range pieces {
			_, _ = t.Write([]byte(piece))
		}
		return t
	}
	whole, cut, other := digest("ab\ncd\ncd\n"), digest("c", "d\na", "b", "\ncd\n"), digest("ab\nab\ncd\n")
	if whole.digest() != cut.digest() || cut.count != 3 || whole.digest() == other.digest() {
		t.Errorf("got %v, %v and %v", whole, cut, other)
	}
}
