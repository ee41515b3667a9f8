package sqlite

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// sample has SQLite write rows of every size about its pages' limits, and returns what SQLite reads back.
// The copy is taken with later rows in the log alone, and a transaction open whose pages have spilled there.
func sample(t *testing.T, pageSize int) (path, want string) {
	t.Helper()
	dir := t.TempDir()
	sqlite := exec.Command("sqlite3", "-batch", "-bail", "-init", "/dev/null", "live")
	sqlite.Dir, sqlite.Stdin = dir, strings.NewReader(fmt.Sprintf(`.output /dev/null
PRAGMA page_size=%d; PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;
CREATE TABLE t ( -- a comment, with (marks
  n INTEGER CHECK (n IN (n, 1)), "body" TEXT DEFAULT 'a,b', UNIQUE (n, body));
INSERT INTO t SELECT (value - 300) * (1 << value %% 54), substr(hex(randomblob(value * %[1]d / 500)), 1, value * %[1]d / 250) FROM generate_series(0, 600, 1 + %[1]d / 5000);
PRAGMA wal_checkpoint(TRUNCATE); PRAGMA wal_autocheckpoint=0;
ALTER TABLE t ADD COLUMN added BLOB; DELETE FROM t WHERE rowid %% 7 = 0; INSERT INTO t VALUES (1, NULL, CAST('late' AS BLOB));
.output stdout
SELECT n, body, added FROM t ORDER BY rowid;
PRAGMA cache_size=1; BEGIN; UPDATE t SET body = body || 'uncommitted';
.system cp live copy && cp live-wal copy-wal
`, pageSize))
	output, err := sqlite.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %.500s", err, output[max(0, len(output)-500):])
	}
	return dir + "/copy", string(output)
}

func dump(path string) (text string, damaged int) {
	db, err := Open(path)
	if err != nil {
		return "", 1
	}
	defer db.Close()
	table, err := db.Table("t")
	if err != nil {
		return "", 1
	}
	var rows strings.Builder
	for place, err := range table.Places() {
		var row Row
		if err == nil {
			row, err = table.Row(place, 1<<20)
		}
		if err != nil {
			damaged++
		}
		fmt.Fprintf(&rows, "%d|%s|%s\n", row["n"].Int, row["body"].Bytes, row["added"].Bytes)
	}
	return rows.String(), damaged
}

func TestReadsWhatSQLiteReads(t *testing.T) {
	for _, pageSize := range []int{512, 4096, 65536} {
		path, want := sample(t, pageSize)
		if got, damaged := dump(path); got != want || damaged > 0 || !strings.HasSuffix(want, "1||late\n") {
			t.Errorf("with pages of %d: %d bytes and %d damaged rows, want %d bytes", pageSize, len(got), damaged, len(want))
		}
	}
}

func TestSurvivesDamage(t *testing.T) {
	path, _ := sample(t, 512)
	sound, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	path, noticed, random := path+"-without-log", 0, rand.New(rand.NewPCG(1, 2))
	for range 100 {
		data := append([]byte{}, sound...)
		for range 400 { // most structure is at the start of a page
			data[random.IntN(len(data)/512)*512+random.IntN(1+random.IntN(512))] = byte(random.Uint32())
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if text, damaged := dump(path); damaged > 0 && text != "" {
			noticed++
		}
	}
	if noticed < 50 {
		t.Errorf("only %d of 100 damaged files were read past their damage", noticed)
	}
}
