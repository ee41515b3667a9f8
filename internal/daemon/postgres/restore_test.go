package postgres

import (
	"testing"

	"clawrun/internal/test/pgtest"
)

const shop = `
CREATE TABLE users (id serial PRIMARY KEY, email text UNIQUE NOT NULL);
CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, buyer int REFERENCES users ON DELETE CASCADE, total int, twice int GENERATED ALWAYS AS (total * 2) STORED);
CREATE INDEX ON orders (buyer);
INSERT INTO users (email) SELECT 'u' || i FROM generate_series(1, 5) i;
INSERT INTO orders (buyer, total) SELECT i % 5 + 1, i FROM generate_series(1, 10) i;`

const partitioned = `
CREATE TABLE events (id int PRIMARY KEY, what text) PARTITION BY RANGE (id); CREATE INDEX ON events (what);
CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (10); CREATE TABLE rest PARTITION OF events DEFAULT;
CREATE TABLE notes (event int REFERENCES events); INSERT INTO events VALUES (1, 'a'), (2, 'b'), (15, 'c'); INSERT INTO notes VALUES (1);
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.what = upper(new.what); RETURN new; END';
CREATE TRIGGER shout AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION shout(); ALTER TABLE rest DISABLE TRIGGER shout;`

const audited = `
CREATE TABLE audit (what text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.audit VALUES (tg_op); RETURN new; END';
CREATE TRIGGER note AFTER INSERT OR TRUNCATE ON users EXECUTE FUNCTION note(); ALTER TABLE users ENABLE ALWAYS TRIGGER note;
COMMENT ON TRIGGER note ON users IS 'keeps count';`

// step is a change, and its effects in words.
type step struct{ sql, effects string }

// Each step is taken back, which pg_dump must not be able to tell from its never having run. Then the last is done again.
var scenarios = []struct {
	name, setup string
	superuser   bool
	steps       []step
}{
	{name: "rows", setup: shop + audited, steps: []step{
		{"DELETE FROM users WHERE id > 2", "modified table orders 10>4, modified table users 5>2"},
		{"TRUNCATE users RESTART IDENTITY CASCADE", "modified table audit 0>1, modified table orders 10>0, modified table users 5>0"},
		{"SELECT setval('users_id_seq', 99, false)", "metadata sequence users_id_seq"},
		{"UPDATE orders SET total = 0 WHERE id = 1; INSERT INTO users (email) VALUES ('new')", "modified table audit 0>1, modified table orders 10>10, modified table users 5>6"},
	}},
	{name: "columns", setup: shop + "CREATE VIEW spent AS SELECT u.id, u.email, sum(total) FROM users u JOIN orders ON buyer = u.id GROUP BY u.id;", steps: []step{
		{"ALTER TABLE users ADD born date DEFAULT '2000-01-01'", "modified table users 5>5"},
		{"ALTER TABLE orders DROP total CASCADE", "modified table orders 10>10, deleted view spent"},
		{"ALTER TABLE orders ALTER id DROP IDENTITY; ALTER TABLE users ALTER id DROP DEFAULT; ALTER SEQUENCE users_id_seq OWNED BY NONE", "modified table orders 10>10, modified table users 5>5"},
		{"ALTER TABLE users RENAME CONSTRAINT users_pkey TO pk", "modified table orders 10>10, modified view spent, modified table users 5>5"},
		{"ALTER TABLE users RENAME email TO mail; ALTER TABLE users RENAME TO people", "modified table orders 10>10, added table people 0>5, modified view spent, deleted table users 5>0"},
	}},
	{name: "types", setup: `CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (a int, b text); CREATE DOMAIN small AS int;
		CREATE TABLE moods (m mood DEFAULT 'ok', many mood[]); INSERT INTO moods VALUES ('sad', '{ok,sad}'); CREATE TABLE pairs (p pair, s small); INSERT INTO pairs VALUES ((1, 'x'), 50);
		ALTER DOMAIN small ADD CONSTRAINT below CHECK (VALUE < 10) NOT VALID; ALTER TABLE moods ADD CHECK (m <> 'sad') NOT VALID;
		CREATE FUNCTION best() RETURNS mood LANGUAGE sql AS 'SELECT max(m) FROM moods'; CREATE VIEW top AS SELECT best()`, steps: []step{
		{"ALTER TYPE mood ADD VALUE 'glad'", "modified type mood"},
		{"ALTER TYPE pair ADD ATTRIBUTE c int", "modified type pair, modified table pairs 1>1"},
		{"DELETE FROM pairs; CREATE OR REPLACE FUNCTION best() RETURNS mood LANGUAGE sql AS 'SELECT NULL::mood'", "modified function best(), modified table pairs 1>0"},
		{"ALTER TYPE mood RENAME VALUE 'sad' TO 'low'", "modified type mood, modified table moods 1>1"},
	}},
	{name: "partitions", setup: partitioned, steps: []step{
		{"DELETE FROM events WHERE id = 2", "modified table early 2>1"},
		{"DELETE FROM rest; CREATE TABLE late PARTITION OF events FOR VALUES FROM (10) TO (20); INSERT INTO events VALUES (15, 'd')", ""},
		{"ALTER TABLE events DETACH PARTITION rest", ""},
		{"DROP TABLE events CASCADE", "deleted table early 2>0, deleted table events, modified table notes 1>1, deleted table rest 1>0"},
	}},
	{name: "inheritance", setup: `CREATE TABLE animals (name text); CREATE UNLOGGED TABLE dogs (tricks int) INHERITS (animals); CREATE TABLE bare ();
		INSERT INTO animals VALUES ('cat'); INSERT INTO dogs VALUES ('rex', 3); INSERT INTO bare DEFAULT VALUES`, steps: []step{
		{"DELETE FROM ONLY animals; DELETE FROM bare", "modified table animals 1>0, modified table bare 1>0"},
		{"DROP TABLE animals CASCADE", "deleted table animals 1>0, deleted table dogs 1>0"},
	}},
	{name: "materialized views", setup: shop + `CREATE MATERIALIZED VIEW sums AS SELECT buyer, sum(total) FROM orders GROUP BY 1; CREATE UNIQUE INDEX ON sums (buyer);
		CREATE MATERIALIZED VIEW best AS SELECT max(sum) FROM sums; CREATE MATERIALIZED VIEW later AS SELECT 1 AS one WITH NO DATA`, steps: []step{
		{"DELETE FROM orders; REFRESH MATERIALIZED VIEW CONCURRENTLY sums; REFRESH MATERIALIZED VIEW later", "modified materialized view later, modified table orders 10>0, modified materialized view sums"},
		{"DROP TABLE orders CASCADE", "deleted materialized view best, deleted table orders 10>0, deleted materialized view sums"},
	}},
	{name: "privileges", setup: shop + `GRANT SELECT ON users TO reader WITH GRANT OPTION; GRANT UPDATE (email) ON users TO "Odd; ""role"""; COMMENT ON COLUMN users.email IS 'it''s; IS';
		ALTER TABLE users ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON users USING (id > 1); ALTER DEFAULT PRIVILEGES GRANT INSERT ON TABLES TO reader;
		GRANT ALL ON SCHEMA public TO other; CREATE SCHEMA extra; CREATE TABLE extra.things ()`, steps: []step{
		{`REVOKE ALL ON users FROM reader; REVOKE TRIGGER ON orders FROM app; GRANT USAGE ON SEQUENCE users_id_seq TO PUBLIC; COMMENT ON COLUMN users.email IS 'other';
			ALTER TABLE users DISABLE ROW LEVEL SECURITY; ALTER TABLE orders ENABLE ROW LEVEL SECURITY; ALTER POLICY own ON users USING (true); COMMENT ON TABLE orders IS 'x'`, ""},
		{"ALTER TABLE users OWNER TO other; ALTER SCHEMA extra OWNER TO app; ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC", ""},
		{"DROP TABLE users, orders", "deleted table orders 10>0, deleted table users 5>0"},
	}},
	{name: "names and values", setup: `CREATE SCHEMA "a.b"; CREATE TABLE "a.b"."x""; y" ("new
line" bytea PRIMARY KEY, j json, b jsonb, a text[], f float8, t timestamptz, i interval, m money, x xml, n text);
		INSERT INTO "a.b"."x""; y" VALUES ('\x00ff5c', '{"a":  "\n"}', '[1, null]', '{NULL,"NULL","a,b"}', 0.1::float8 + 0.2, '2020-02-03 04:05:06.789+02', '-1 day +2 hours', 12.34, 'a<b/>', E'\\.\n\t\\N é'), ('', NULL, NULL, NULL, 'NaN', 'infinity', NULL, NULL, NULL, '');
		CREATE TABLE "a.b.c" (id serial); CREATE TABLE "a.b".c (id serial); CREATE TABLE "it's
odd\" (id serial); INSERT INTO "a.b".c DEFAULT VALUES; CREATE SCHEMA a; CREATE TABLE a."b.c" ();
		CREATE OPERATOR === (LEFTARG = int, RIGHTARG = int, FUNCTION = int4eq); CREATE OPERATOR === (LEFTARG = text, RIGHTARG = text, FUNCTION = texteq);
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %1$I SET DateStyle = ''SQL, DMY''; ALTER DATABASE %1$I SET extra_float_digits = -3; ALTER DATABASE %1$I SET search_path = public, "a.b"', current_database()); END $$`, steps: []step{
		{`DROP SCHEMA "a.b" CASCADE; DROP OPERATOR === (int, int)`, ""},
		{`DROP TABLE "it's` + "\n" + `odd\", "a.b.c"; DELETE FROM "a.b"."x""; y"`, `modified table "a.b"."x""; y" 2>0, deleted table "a.b.c", deleted table it's` + "\n" + `odd\`},
	}},
	{name: "rarer objects", superuser: true, setup: `CREATE TYPE span AS RANGE (subtype = text, collation = "C"); CREATE TYPE shape AS (sides int); CREATE TABLE shapes OF shape;
		CREATE FUNCTION low(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 < 9; END';
		CREATE FUNCTION fine(int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN low($1); END'; CREATE SEQUENCE down INCREMENT -1;
		CREATE TABLE tree (id int PRIMARY KEY CHECK (fine(id)), up int REFERENCES tree, s span, n int NOT NULL UNIQUE DEFAULT nextval('down'), EXCLUDE USING gist (s WITH &&));
		INSERT INTO tree VALUES (2, 1, '[a,b)'), (1, 2, '[c,d)'); CREATE INDEX ON tree (low(id)); ALTER TABLE tree REPLICA IDENTITY USING INDEX tree_n_key, CLUSTER ON tree_pkey;
		CREATE STATISTICS pairs ON id, up FROM tree; CREATE RULE kept AS ON INSERT TO tree DO INSTEAD NOTHING; CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int);
		CREATE PROCEDURE nothing(INOUT n int) LANGUAGE sql AS 'SELECT 1'; CREATE COLLATION plain FROM "C"; CREATE TEXT SEARCH CONFIGURATION words (COPY = simple);
		CREATE CAST (shape AS text) WITH INOUT; CREATE FOREIGN DATA WRAPPER far; CREATE SERVER there FOREIGN DATA WRAPPER far; CREATE USER MAPPING FOR app SERVER there;
		CREATE FOREIGN TABLE remote (id int) SERVER there; CREATE TABLE top (id int PRIMARY KEY, t int REFERENCES tree) PARTITION BY HASH (id);
		CREATE TABLE middle PARTITION OF top FOR VALUES WITH (MODULUS 1, REMAINDER 0) PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF middle DEFAULT; INSERT INTO top VALUES (1, 1)`, steps: []step{
		{"DELETE FROM top; DELETE FROM tree; SELECT nextval('down')", "metadata sequence down, modified table leaf 1>0, modified table tree 2>0"},
		{"DROP TABLE leaf; ALTER TABLE tree ALTER up SET STATISTICS 5", "deleted table leaf 1>0, modified table tree 2>2"},
		{"DROP SCHEMA public CASCADE; DROP FOREIGN DATA WRAPPER far CASCADE", ""},
	}},
	{name: "reset", setup: shop + "CREATE EXTENSION citext; CREATE TABLE tags (tag citext); INSERT INTO tags VALUES ('Go')", steps: []step{
		{"DROP SCHEMA public CASCADE", ""},
		{"DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE TABLE users (other int)", ""},
	}},
	{name: "as a superuser", superuser: true, setup: shop + audited + `CREATE EXTENSION citext VERSION '1.4'; GRANT EXECUTE ON FUNCTION citext_eq TO reader; ALTER TABLE orders OWNER TO app;
		CREATE TABLE config (key text); INSERT INTO config VALUES ('a'); ALTER TABLE users ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
		GRANT SELECT ON users TO reader WITH GRANT OPTION; SET ROLE reader; GRANT SELECT ON users TO other; RESET ROLE; CREATE PUBLICATION feed FOR TABLE users;
		CREATE FUNCTION watch() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.audit VALUES (tg_tag); END'; CREATE EVENT TRIGGER watch ON ddl_command_end EXECUTE FUNCTION watch()`, steps: []step{
		{"ALTER EXTENSION citext UPDATE; REVOKE ALL ON users FROM reader CASCADE", ""},
		{"DO $$ BEGIN EXECUTE format('ALTER DATABASE %1$I OWNER TO app; ALTER DATABASE %1$I CONNECTION LIMIT 9; ALTER ROLE app IN DATABASE %1$I SET work_mem = 99; COMMENT ON DATABASE %1$I IS ''x''', current_database()); END $$", ""},
		{"DROP TABLE users, orders", ""},
	}},
}

func TestAChangeIsTakenBackAndDoneAgain(t *testing.T) {
	t.Parallel()
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) {
			t.Parallel()
			role := pgtest.Owner
			if scenario.superuser {
				role = pgtest.Superuser
			}
			f := newFixture(t, role)
			// Before version 15 the first schema public is the superuser's, and pg_dump prints its privileges unlike those of a later one.
			if number(f.exec("SHOW server_version_num")[0][0]) < 150000 {
				_, err := f.server.Exec(pgtest.Superuser, f.name, "DROP SCHEMA public; CREATE SCHEMA public AUTHORIZATION "+role.Name+"; GRANT USAGE ON SCHEMA public TO PUBLIC")
				f.must(err)
			}
			f.change(scenario.setup)
			before := f.dump()
			for i, step := range scenario.steps {
				change, after := f.change(step.sql), ""
				if got := effectsOf(change); got == "" || step.effects != "" && got != step.effects {
					t.Errorf("%s: the effects are %q, want %q", step.sql, got, step.effects)
				}
				if i == len(scenario.steps)-1 {
					after = f.dump()
				}
				_, err := f.try(change.Inverse())
				if err != nil {
					t.Fatalf("%s: %v", step.sql, err)
				}
				if f.expectDump("after taking back "+step.sql, before); after != "" {
					f.checkImage()
					f.apply(change.Pairs)
					f.expectDump("after redoing "+step.sql, after)
				}
			}
		})
	}
}

func TestBytesInNoEncodingComeBack(t *testing.T) {
	f := fixtureOn(t, sharedServer(t), pgtest.Owner, "bytes")
	f.beside("CREATE DATABASE bytes TEMPLATE template0 ENCODING SQL_ASCII")
	f.change(`CREATE TABLE "é" AS SELECT E'\xff\xfe' AS raw`)
	f.apply(f.change(`DROP TABLE "é"`).Inverse())
	if got := f.exec(`SELECT encode(convert_to(raw, 'SQL_ASCII'), 'hex') FROM "é"`)[0][0]; got != "fffe" {
		t.Errorf("got %s", got)
	}
}
