package postgres

import (
	"errors"
	"os"
	"strings"
	"testing"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/test/pgtest"
)

func TestARefusedOrAbortedRestoreTouchesNothing(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.change(shop)
	added := f.change("INSERT INTO users (email) VALUES ('secret@example.com')").Inverse()
	refused := func(pairs []dbimage.Pair, inUse bool, words string) {
		t.Helper()
		_, _, err := f.prepare(pairs)
		f.expectRefusal(err, inUse, words)
	}

	restore, _, err := f.prepare(added)
	f.must(err)
	restore.Abort()
	f.expectNone("after an abort", f.capture())

	end := f.session("BEGIN; SELECT FROM users")
	refused(added, true, "users is locked")
	end("ROLLBACK")

	f.exec("UPDATE users SET email = 'later' WHERE id = 1")
	refused(added, true, "users was changed by another connection")
	f.exec("UPDATE users SET email = 'u1' WHERE id = 1", "SELECT nextval('users_id_seq')")
	refused(added, true, "users_id_seq was changed by another connection")
	f.exec("ALTER TABLE users ADD late int")
	refused(added, true, "was changed by another connection")

	f.change("ALTER TABLE users DROP late", "INSERT INTO orders (buyer) VALUES (6)")
	before := f.dump()
	if _, _, err := f.prepare(added); err == nil || err.Error() != "orders has rows that would break the constraint orders_buyer_fkey" {
		t.Errorf("with an order of the user's: %v", err)
	}
	f.expectDump("after a refusal", before)

	created := f.change("CREATE TABLE fresh ()").Inverse()
	end = f.session("CREATE TEMP VIEW mine AS TABLE fresh")
	refused(created, false, "fresh is needed by something that is not in history")
	end("SELECT")

	emptied := f.change("DELETE FROM orders").Inverse()
	f.blobs.blobs.Clear()
	if _, _, err := f.prepare(emptied); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with the saved rows lost: %v", err)
	}
	f.checkImage()
}

func TestARefusalHasNoValuesOfRows(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.change("CREATE TYPE word AS ENUM ('hunter2'); CREATE TABLE words (w word); INSERT INTO words VALUES ('hunter2')")
	emptied := f.change("DELETE FROM words")
	f.change("ALTER TYPE word RENAME VALUE 'hunter2' TO 'other'")
	_, _, err := f.prepare(emptied.Inverse())
	if f.expectRefusal(err, false, "words has a value"); strings.Contains(err.Error(), "hunter2") {
		t.Error(err)
	}
}

func TestADefinitionThatTheServerRewordsStaysTheSame(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.capture()
	created := f.change(`CREATE TABLE jobs (state varchar(9) CHECK (state IN ('new', 'done')), n int CHECK (n BETWEEN 1 AND 9 AND n <> 5));
		CREATE INDEX ON jobs (n) WHERE state IN ('new', 'done'); CREATE TABLE kinds (a int); CREATE TABLE special (c int) INHERITS (kinds);
		ALTER TABLE kinds ADD b int; INSERT INTO special VALUES (1, 3, 2)`)
	f.apply(f.change("DROP TABLE jobs, kinds CASCADE").Inverse())
	if len(f.engine.stateOf(f.image).Aliases) != 2 {
		t.Errorf("the reworded definitions are %v", f.engine.stateOf(f.image).Aliases)
	}
	f.engine.known.image = nil // A new daemon has the image alone.
	f.expectEffects(f.change("CREATE TABLE other ()"), "added table other")
	f.checkImage()
	f.apply(created.Inverse())
}

func TestForcedRowsOfOtherColumnsAreReadAgain(t *testing.T) {
	f := newFixture(t, pgtest.Owner)
	f.change("CREATE TABLE t AS SELECT 1 AS a")
	emptied := f.change("DELETE FROM t")
	f.change("ALTER TABLE t ADD b int DEFAULT 2")
	restore, err := f.engine.Prepare(ctx, f.image, f.image.With(emptied.Inverse()))
	f.must(err)
	f.image, err = restore.Commit(ctx)
	f.must(err)
	f.capture()
	if f.checkImage(); strings.Join(f.exec("TABLE t")[0], " ") != "1 2" {
		t.Errorf("the table has %v", f.exec("TABLE t"))
	}
}

func TestAnExtensionsConfigurationIsRestored(t *testing.T) {
	f := newFixture(t, pgtest.Superuser)
	// No extension that comes with the server has such a table, so one is given to it.
	f.change(`CREATE EXTENSION citext; CREATE TABLE config (key text PRIMARY KEY); INSERT INTO config VALUES ('a'), ('b'); ALTER EXTENSION citext ADD TABLE config;
		UPDATE pg_extension SET extconfig = ARRAY['config'::regclass], extcondition = '{""}' WHERE extname = 'citext'; CREATE TABLE uses (key text REFERENCES config)`)
	before := f.dump()
	change := f.change("DELETE FROM config WHERE key = 'a'")
	f.expectEffects(change, "modified table config 2>1")
	f.apply(change.Inverse())
	f.expectDump("after the restore", before)
	added := f.change("INSERT INTO config VALUES ('c')")
	f.change("INSERT INTO uses VALUES ('c')")
	_, _, err := f.prepare(added.Inverse())
	f.expectRefusal(err, false, "uses_key_fkey")
}
