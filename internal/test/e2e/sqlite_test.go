package e2e

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"clawrun/internal/api"
)

var (
	// In these, N is new each time.
	statements = []string{
		"INSERT INTO t SELECT N, zeroblob(900) FROM generate_series(1, 20)", "CREATE TABLE tN AS SELECT * FROM t", "DELETE FROM t WHERE rowid % 2", "UPDATE t SET n = N",
		"VACUUM", "SELECT count(*) FROM t", "PRAGMA wal_checkpoint", "PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA journal_mode=DELETE", "PRAGMA journal_mode=WAL",
	}
	// These run the statement $1: to the end, with no checkpoint, with a journal that stays, and up to a crash before its commit.
	endings = []string{
		`sqlite3 db "$1"`, `sqlite3 db '.dbconfig no_ckpt_on_close on' "$1"`, `sqlite3 db '.dbconfig no_ckpt_on_close on' "$1"`, `sqlite3 db 'PRAGMA journal_mode=PERSIST' "$1"`,
		`mkdir crash; sqlite3 db 'PRAGMA cache_size=1; BEGIN; UPDATE t SET n = -n' '.system cp db* crash' ROLLBACK; mv crash/* .; rmdir crash`,
	}
)

// No rollback leaves a database malformed, or with content that it never had.
func TestNoRollbackBreaksADatabase(t *testing.T) {
	t.Parallel()
	m, outcomes := newMachine(t), map[string]int{}
	m.run(t, "sqlite3", "../start", "PRAGMA journal_mode=WAL; CREATE TABLE t(n, padding); CREATE INDEX i ON t(n); INSERT INTO t SELECT value, zeroblob(900) FROM generate_series(1, 80)")
	seeded(t, func(t *rapid.T) {
		m.run(t, "sh", "-ec", "find . -mindepth 1 -delete; cp ../start db")
		read := func() string {
			sum := m.run(t, "sh", "-ec", `rm -rf ../copy; cp -R . ../copy; sqlite3 ../copy/db 'PRAGMA synchronous=OFF; PRAGMA integrity_check' '.sha3sum --schema'`)
			if !strings.HasPrefix(sum, "ok\n") {
				t.Fatalf("the database is malformed: %s", sum)
			}
			return sum
		}
		var ids []string
		now := read()
		seen, sides := map[string]bool{now: true}, map[string][2]string{}
		for step, kind := range rapid.SliceOfN(uniform(8), 7, 9).Draw(t, "steps") {
			before, id := now, ""
			if kind < 5 || len(ids) == 0 {
				argv := []string{"sh", "-ec", pick(t, "ending", endings), "sh", "PRAGMA synchronous=OFF; " + strings.NewReplacer(" N", fmt.Sprint(" ", step), "tN", fmt.Sprint("t", step)).Replace(pick(t, "statement", statements))}
				if t.Log(kind, argv); kind == 0 {
					m.run(t, argv[0], argv[1:]...)
				} else {
					id, _ = m.confinedAs(t, modes[kind%2], argv...)
				}
				now = read()
			} else {
				options, target := pick(t, "options", []string{"", "", "--merge", "--force", "--force", "--to", "--force --to", "--force --path db", "--force --path db-wal"}), pick(t, "operation", ids)
				result := m.tryRollback(t, outcomes, append(strings.Fields(options), target)...)
				if now = read(); result.Result == api.RollbackDone {
					id = result.ID
				}
				if found, left := sides[target][0], sides[target][1]; !seen[now] || id != "" && !strings.Contains(options, "--to") && found != left && now != found {
					t.Fatalf("the database does not have the content that the operation found")
				} else if id != "" && options == "" && before != left && now != before {
					t.Fatalf("later rows were overwritten without force")
				}
			}
			if seen[now] = true; id != "" {
				ids, sides[id] = append(ids, id), [2]string{before, now}
			}
		}
	})
	if t.Log(outcomes); outcomes["0 rolled_back"] == 0 || outcomes["1 "] == 0 {
		t.Error("some outcomes never came up")
	}
}
