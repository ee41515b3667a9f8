package sqlite

import (
	"os"
	"os/exec"
	"testing"
)

func FuzzPages(f *testing.F) {
	dir := f.TempDir()
	sqlite := exec.Command("sqlite3", "-batch", "-bail", "-init", "/dev/null", "seed", `PRAGMA page_size=512; PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;
CREATE TABLE t (n INTEGER, "body" TEXT); INSERT INTO t SELECT value, printf('%.*c', value * 150, 'x') FROM generate_series(1, 5);
PRAGMA wal_checkpoint(TRUNCATE); UPDATE t SET n = -1 WHERE n = 1`, ".system cp seed db && cp seed-wal db-wal")
	sqlite.Dir = dir
	if output, err := sqlite.CombinedOutput(); err != nil {
		f.Fatalf("%v: %s", err, output)
	}
	if text, damaged := dump(dir + "/db"); text == "" || damaged > 0 {
		f.Fatal("the seed cannot be read")
	}
	pages, _ := os.ReadFile(dir + "/db") // dump has read both
	log, _ := os.ReadFile(dir + "/db-wal")
	f.Add(pages, log)
	f.Fuzz(func(t *testing.T, pages, log []byte) {
		for name, content := range map[string][]byte{"/db": pages, "/db-wal": log} {
			if err := os.WriteFile(dir+name, content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		dump(dir + "/db")
	})
}

func FuzzColumnNames(f *testing.F) {
	f.Add("CREATE TABLE t ( -- a, (b\n n INTEGER CHECK (n IN (1, 2)), \"b\"\"c\" TEXT DEFAULT 'a,b', [d], /* e */ UNIQUE (n))")
	f.Fuzz(func(_ *testing.T, sql string) { columnNames(sql) })
}
