package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/test/pgtest"
)

// The daemon is killed at a random moment of a rollback of files and tables.
func TestKilledInADatabasesRollback(t *testing.T) {
	db := openShop(t, pgtest.Options{})
	defer db.Close()
	m, random, outcomes := newMachine(t), rand.New(rand.NewPCG(1, 2)), map[string]int{}
	psql := db.Bin + "/psql -X " + db.url()
	m.run(t, "sh", "-ec", fmt.Sprintf(`umask 077; echo '*:*:*:app:%s' >~/.pgpass; %s -c 'CREATE TABLE users AS SELECT generate_series(1, 5000) AS id'`, pgtest.Owner.Password, psql))
	m.run(t, "clawrun", "allow", "database", db.url())
	work := `for i in $(seq 60); do mkdir gen$i; echo $i >gen$i/f; done; ` + psql + ` -c 'DELETE FROM users WHERE id > 3' -c 'CREATE TABLE added (id int)'`
	files, tables := m.tree(t), db.dump(t)
	var length time.Duration
	for round := range rounds(40) / 2 {
		id, _ := m.confined(t, "sh", "-ec", work)
		wantFiles, wantTables, daemon := m.tree(t), db.dump(t), m.daemon(t)
		client, started := m.command("rollback", id), time.Now()
		if err := client.Start(); err != nil {
			t.Fatal(err)
		} else if round > 0 {
			time.Sleep(length/4 + time.Duration(random.Int64N(int64(length))))
			kill(t, daemon)
		}
		acknowledged := client.Wait() == nil
		if round == 0 {
			length = time.Since(started)
		}
		undone := decode[api.Operation](t, m.run(t, "clawrun", "show", "--json", id)).RolledBackBy != ""
		if outcomes[fmt.Sprint("acknowledged ", acknowledged, " undone ", undone)]++; undone {
			wantFiles, wantTables = files, tables
		} else if acknowledged {
			t.Fatalf("round %d: an acknowledged rollback is not in the log", round)
		}
		if m.wantTree(t, wantFiles, "for what the log says"); db.dump(t) != wantTables {
			t.Fatalf("round %d: the tables did not follow the files, of which that they went back is %t", round, undone)
		}
		m.rollBack(t, id)
		if m.wantTree(t, files, "after the rollback"); db.dump(t) != tables {
			t.Fatalf("round %d: the tables did not come back", round)
		}
	}
	t.Log(outcomes)
	m.run(t, "clawrun", "fsck")
	m.wantNothingLeft(t)
}
