package loss

import (
	"os"
	"os/exec"
	"testing"

	"clawrun/internal/policy/filedata"
	"clawrun/snapshot"
)

func database(t testing.TB, statements string) snapshot.Content {
	t.Helper()
	const seed = "PRAGMA synchronous = off; PRAGMA secure_delete = off; CREATE TABLE t(id INTEGER PRIMARY KEY, n, note); INSERT INTO t SELECT value, value, hex(zeroblob(value * 9)) FROM generate_series(1, 300);"
	name := t.TempDir() + "/db"
	if output, err := exec.Command("sqlite3", "-init", "/dev/null", name, seed+statements).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	info, err := os.Stat(name)
	if err != nil {
		t.Fatal(err)
	}
	return filedata.At(name, info.Size())
}

func TestWhichStatementsLoseRows(t *testing.T) {
	before := database(t, "")
	for statements, want := range map[string]bool{
		"INSERT INTO t(n) VALUES (1)": false, "UPDATE t SET n = 0 WHERE id = 7": false, "ALTER TABLE t ADD more; CREATE INDEX i ON t(n); VACUUM": false,
		"ALTER TABLE t ADD more; UPDATE t SET more = n * 2": false, "ALTER TABLE t ADD more DEFAULT 'x'; UPDATE t SET more = 'y' WHERE n % 2": false,
		"ALTER TABLE t ADD more; UPDATE t SET more = 1, n = 0": true, "ALTER TABLE t ADD more; UPDATE t SET more = 1; DELETE FROM t WHERE id = 7": true,
		"UPDATE t SET n = NULL": true, "ALTER TABLE t DROP note": true,
		"DELETE FROM t WHERE id = 7": true, "DELETE FROM t": true, "DROP TABLE t": true, "UPDATE t SET n = 0": true,
	} {
		if loses, isDatabase := losesRows(before, database(t, statements)); loses != want || !isDatabase {
			t.Errorf("%s: loses rows is %t", statements, loses)
		}
	}
}
