package sqlite

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

// crashed returns a database's files as they are in the middle of a transaction whose pages have
// spilled, after others that are committed, and then the one file that SQLite recovers from them.
func crashed(t testing.TB, mode string) (file, log, journal, recovered []byte) {
	t.Helper()
	dir := t.TempDir()
	run := func(args ...string) {
		sqlite := exec.Command("sqlite3", append([]string{"-bail", "-init", "/dev/null"}, args...)...)
		sqlite.Dir = dir
		if output, err := sqlite.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	read := func(name string) []byte {
		data, _ := os.ReadFile(dir + "/copy/" + name) // only one of the log and the journal is there
		return data
	}
	run("db", "PRAGMA page_size=512; PRAGMA journal_mode="+mode+"; CREATE TABLE t(n); INSERT INTO t SELECT randomblob(200) FROM generate_series(1, 60)",
		"PRAGMA cache_size=1; BEGIN; UPDATE t SET n = randomblob(400)", ".system mkdir copy && cp db* copy")
	file, log, journal = read("db"), read("db-wal"), read("db-journal")
	run("copy/db", "SELECT count(*) FROM t")
	return file, log, journal, read("db")
}

func FuzzRecover(f *testing.F) {
	for _, mode := range []string{"WAL", "DELETE"} {
		file, log, journal, want := crashed(f, mode)
		if bytes.Equal(file, want) || !bytes.Equal(Recover(file, log, journal), want) {
			f.Fatalf("in the mode %s, SQLite recovers another database, or needs to recover nothing", mode)
		}
		f.Add(file, log, journal)
		f.Add(file[:len(file)/2], log[:len(log)/2], journal[:len(journal)/2])
	}
	f.Fuzz(func(t *testing.T, file, log, journal []byte) {
		original := bytes.Clone(file)
		if got := Recover(file, log, journal); len(got) > len(file)+len(log)+len(journal) || !bytes.Equal(file, original) {
			t.Fatalf("it made %d bytes, or changed its input", len(got))
		}
	})
}
