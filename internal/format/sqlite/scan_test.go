package sqlite

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

func FuzzRowPrefixes(f *testing.F) {
	name := f.TempDir() + "/db"
	if output, err := exec.Command("sqlite3", "-init", "/dev/null", name, `PRAGMA page_size=512; PRAGMA synchronous=OFF; PRAGMA secure_delete=OFF;
CREATE TABLE t(id INTEGER PRIMARY KEY, note); CREATE INDEX i ON t(note);
INSERT INTO t SELECT value, hex(zeroblob(value * 9)) FROM generate_series(1, 40); DELETE FROM t WHERE id > 9`).CombinedOutput(); err != nil {
		f.Fatalf("%v: %s", err, output)
	}
	seed, err := os.ReadFile(name)
	if rows := slices.Collect(RowPrefixes(seed)); err != nil || len(rows) != 9 {
		f.Fatalf("found %d rows, want the 9 that were not deleted (%v)", len(rows), err)
	}
	f.Add(seed)
	f.Add(seed[:3*512+7])
	f.Fuzz(func(t *testing.T, file []byte) {
		if rows := slices.Collect(RowPrefixes(file)); len(rows) > len(file)/2 {
			t.Fatalf("%d rows in %d bytes", len(rows), len(file))
		}
	})
}
