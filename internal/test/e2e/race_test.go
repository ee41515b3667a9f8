package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"clawrun/internal/config/statedir"
)

// raceReports returns what the race detector has written to the logs of daemons and tasks below dir.
func raceReports(dir string) string {
	// grep fails when it finds nothing, and on directories that a test has made unreadable.
	reports, _ := exec.Command("grep", "-rsa", "-A60", "--include=daemon.log*", "--include=init.log", "WARNING: DATA RACE", dir).Output()
	return string(reports)
}

// If the daemon's log moved, `make test-race` would pass whatever the detector found.
func TestRaceReportsAreFound(t *testing.T) {
	m := newMachine(t)
	m.confined(t, "true")
	m.run(t, "clawrun", "stop")
	log := statedir.Dir(m.state()).Log()
	m.run(t, "sh", "-ec", `test -e "$1"; printf 'WARNING: DATA RACE\nplanted\n' >>"$1"`, "sh", log)
	if !strings.Contains(raceReports(m.dir), "planted") {
		t.Errorf("a report in %s went unnoticed", log)
	}
	if err := os.Truncate(log, 0); err != nil {
		t.Fatal(err)
	}
}
