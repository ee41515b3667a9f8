package postgres

import (
	"testing"

	"clawrun/internal/test/pgtest"
)

// BenchmarkCapture uses pgbench's tables at scale 10.
func BenchmarkCapture(b *testing.B) {
	f := fixtureOn(b, pgtest.Start(b, pgtest.Options{Fsync: true, Settings: []string{"autovacuum=off"}}), pgtest.Owner, "bench")
	f.beside("CREATE DATABASE bench")
	f.must(f.server.Command(f.role, f.name, "pgbench", "--initialize", "--scale=10").Run())
	f.capture()
	after := func(name, sql string) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if sql != "" {
					b.StopTimer()
					f.exec(sql)
					b.StartTimer()
				}
				f.capture()
			}
		})
	}
	const write = "UPDATE pgbench_branches SET bbalance = bbalance + 1"
	after("NothingWritten", "")
	after("SmallWrite", write)
	end := f.session("SELECT")
	after("SmallWriteBesideASession", write)
	end("CREATE SEQUENCE numbers")
	f.capture()
	after("NothingWrittenWithASequence", "")
	b.Run("PgDump", func(b *testing.B) {
		for b.Loop() {
			f.must(f.server.Command(f.role, f.name, "pg_dump").Run())
		}
	})
}

func BenchmarkUndoDroppedTable(b *testing.B) {
	f := fixtureOn(b, pgtest.Start(b, pgtest.Options{Fsync: true, Settings: []string{"autovacuum=off"}}), pgtest.Owner, "bench")
	archive := b.TempDir() + "/archive"
	f.beside("CREATE DATABASE bench")
	f.must(f.server.Command(f.role, f.name, "pgbench", "--initialize", "--scale=10").Run())
	f.must(f.server.Command(f.role, f.name, "pg_dump", "--format=custom", "--table=pgbench_accounts", "--file="+archive).Run())
	b.Run("Engine", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			f.capture()
			dropped := f.change("DROP TABLE pgbench_accounts")
			b.StartTimer()
			f.apply(dropped.Inverse())
		}
	})
	b.Run("PgRestore", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			f.exec("DROP TABLE pgbench_accounts")
			b.StartTimer()
			f.must(f.server.Command(f.role, f.name, "pg_restore", "--dbname=bench", archive).Run())
		}
	})
}
