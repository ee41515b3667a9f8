package hostuse

import (
	"testing"

	"clawrun/internal/base/fixture"
)

func TestANamesakeOnTheHostIsNotThisSocket(t *testing.T) {
	dir := t.TempDir()
	fixture.Shell(t, dir, "mkdir job 'the host'; touch job/db.sock 'the host/db.sock'")
	for bound, want := range map[string]bool{
		dir + "/job/db.sock": true, dir + "/moved/db.sock": true, "db.sock": true, "job/db.sock": true,
		dir + "/the host/db.sock": false, dir + "/job/other-db.sock": false,
	} {
		if got := mayList("0000: 00000002 00000000 00010000 0001 01 72574 "+bound+"\n", dir+"/job/db.sock"); got != want {
			t.Errorf("a socket that was bound as %s may be the job's: %v", bound, got)
		}
	}
}
