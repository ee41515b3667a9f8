package e2e

import (
	"strconv"
	"testing"

	"clawrun/internal/test/pgtest"
)

// BenchmarkDatabase works on pgbench's tables at scale 10, on a server that syncs its commits.
// One user has the database in history, and another has only its port.
func BenchmarkDatabase(b *testing.B) {
	db := openShop(b, pgtest.Options{Fsync: true})
	defer db.Close()
	granted, port, url := newMachine(b), newMachine(b), db.URL(pgtest.Owner, "shop")
	port.run(b, db.Bin+"/pgbench", "-qis", "10", url)
	port.run(b, "clawrun", "allow", "port", strconv.Itoa(db.Port))
	granted.run(b, "clawrun", "allow", "database", url)
	psql := func(b *testing.B, m machine, sql string) float64 {
		b.Helper()
		return m.timedAlone(b, "clawrun", "--", db.Bin+"/psql", "-Xc", sql, url)
	}
	b.Run("read", func(b *testing.B) {
		const read = "SELECT count(*) FROM pgbench_branches"
		sideBySide(b, 101, []string{"database", "port", "extra"}, func() []float64 {
			with, without := psql(b, granted, read), psql(b, port, read)
			return []float64{with, without, with - without}
		})
	})
	b.Run("write", func(b *testing.B) {
		const write = "UPDATE pgbench_branches SET bbalance = bbalance + 1 WHERE bid = 1"
		sideBySide(b, 11, []string{"extra", "pg_dump", "database", "port"}, func() []float64 {
			with, without := psql(b, granted, write), psql(b, port, write)
			psql(b, granted, "SELECT 1") // The image catches up with the other user's write.
			return []float64{with - without, port.timed(b, db.Bin+"/pg_dump", "-f", "/dev/null", url), with, without}
		})
	})
	b.Run("undo", func(b *testing.B) {
		const drop = "DROP TABLE pgbench_accounts"
		want := db.dump(b)
		port.run(b, db.Bin+"/pg_dump", "-Fc", "-t", "pgbench_accounts", "-f", "../accounts.dump", url)
		sideBySide(b, 5, []string{"rollback", "pg_restore"}, func() []float64 {
			port.run(b, db.Bin+"/psql", "-Xc", drop, url)
			restore := port.timed(b, db.Bin+"/pg_restore", "-d", url, "../accounts.dump")
			id, _ := granted.confined(b, db.Bin+"/psql", "-Xc", drop, url)
			return []float64{granted.timed(b, "rollback", id), restore}
		})
		if db.dump(b) != want {
			b.Error("the table did not come back")
		}
	})
}
