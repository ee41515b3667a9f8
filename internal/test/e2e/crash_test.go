package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/treedump"
)

func rounds(thorough int) int {
	if testing.Short() {
		return 10
	}
	return thorough
}

// daemon returns the running daemon.
func (m machine) daemon(t *testing.T) *os.Process {
	t.Helper()
	return ownProcess(t, decode[api.Status](t, m.run(t, "clawrun", "status", "--json")).Daemon.PID, m.dir)
}

func kill(t *testing.T, victim *os.Process) {
	t.Helper()
	if err := victim.Kill(); err != nil {
		t.Fatal(err)
	}
}

// The daemon or the client is killed at a random moment of a command that
// commits to a repository and to one nested in it.
func TestKilledAtAnyMoment(t *testing.T) {
	const work = `for repo in . nested; do (cd $repo; rm -rf gen; mkdir gen; for i in $(seq 20); do echo $1 $i >gen/$i; done; git add gen; git commit -qm $1); done`
	m := newMachine(t)
	m.run(t, "sh", "-ec", "git init -q .; git init -q nested; git config maintenance.auto false; git -C nested config maintenance.auto false; "+work, "sh", "first")
	m.confined(t, "true")
	started := time.Now()
	m.confined(t, "sh", "-ec", work, "sh", "timed")
	length := time.Since(started)

	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[string]int{}
	for round := range rounds(30) {
		before := m.tree(t)
		m.confined(t, "true")
		daemon := m.daemon(t)
		client := m.command("clawrun", "--op-id-file", m.dir+"/victim", "--", "sh", "-ec", work, "sh", api.NewID())
		if err := client.Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(length/4 + time.Duration(random.Int64N(int64(length))))
		victim := daemon
		if round%3 == 0 {
			victim = client.Process
		}
		kill(t, victim)
		_ = client.Wait()

		op := m.settled(t)
		outcomes[op.State]++
		if code := client.ProcessState.ExitCode(); code == 0 && op.State != "committed" || victim == daemon && code != 0 && code != 125 {
			t.Fatalf("round %d: the client exited %d, and its operation is %q", round, code, op.State)
		}
		if op.State == "committed" {
			// A git that is killed leaves its lock, as in a plain shell, but damages nothing.
			for _, repo := range []string{".", "nested"} {
				m.run(t, "clawrun", "--", "git", "-C", repo, "fsck", "--no-dangling")
			}
			m.rollBack(t, op.ID)
		}
		if difference := treedump.Difference(before, m.tree(t)); difference != "" {
			t.Fatalf("round %d: the operation was %q, and the workspace is not as before:\n%s", round, op.State, difference)
		}
	}
	t.Log(outcomes)
	m.wantNothingLeft(t)
}

// The daemon is killed at a random moment of a rollback, or of a collection.
func TestKilledInARollbackOrACollection(t *testing.T) {
	m, random, outcomes := newMachine(t), rand.New(rand.NewPCG(1, 2)), map[string]int{}
	const work = `rm -rf gen*; for i in $(seq 30); do mkdir gen$i; head -c 20k /dev/urandom >gen$i/f; done`
	m.confined(t, "sh", "-ec", work)
	lengths := map[string]time.Duration{}
	for round := range rounds(22) {
		before := m.tree(t)
		id, _ := m.confined(t, "sh", "-ec", work)
		after := m.tree(t)
		daemon := m.daemon(t)
		args := [][]string{{"rollback", id}, {"gc", "--max-size", "1KiB"}}[round%2]
		client, started := m.command("clawrun", args...), time.Now()
		if err := client.Start(); err != nil {
			t.Fatal(err)
		}
		if length, known := lengths[args[0]]; known {
			time.Sleep(length/4 + time.Duration(random.Int64N(int64(length))))
			kill(t, daemon)
		}
		acknowledged := client.Wait() == nil
		lengths[args[0]] = cmp.Or(lengths[args[0]], time.Since(started))

		undone := decode[api.Operation](t, m.run(t, "clawrun", "show", "--json", id)).RolledBackBy != ""
		outcomes[fmt.Sprint(args[0], " acknowledged ", acknowledged, " undone ", undone)]++
		if args[0] == "rollback" && acknowledged && !undone {
			t.Fatalf("round %d: an acknowledged rollback is not in the log", round)
		}
		want := after
		if undone {
			want = before
		}
		m.wantTree(t, want, "for what the log says")
		m.run(t, "clawrun", "fsck")
		m.rollBack(t, id)
		m.wantTree(t, before, "after the rollback")
	}
	t.Log(outcomes)
	m.wantNothingLeft(t)
}

func (m machine) wantNothingLeft(t *testing.T) {
	t.Helper()
	m.run(t, "clawrun", "stop")
	if left := m.run(t, "find", m.state()+"/store", "-path", "*/layers/*", "-o", "-name", "*.new"); left != "" {
		t.Errorf("files were left behind: %s", left)
	}
	if left, _ := m.command("sh", "-c", `grep -Fhs "$CLAWRUN_HOME" /proc/[0-9]*/mounts`).Output(); len(left) > 0 {
		t.Errorf("mounts were left behind: %s", left)
	}
	if left, _ := m.command("pgrep", "-af", m.state()).Output(); len(left) > 0 {
		t.Errorf("processes were left behind: %s", left)
	}
}

// settled waits for the victim's operation to end. It is zero if it never began.
func (m machine) settled(t *testing.T) api.Operation {
	t.Helper()
	id, _ := os.ReadFile(m.dir + "/victim")
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		status := decode[api.Status](t, m.run(t, "clawrun", "status", "--json"))
		ops := decode[[]api.Operation](t, m.run(t, "clawrun", "log", "--all", "--json", "-n", "1"))
		switch {
		case len(status.Tasks) > 0 && status.Tasks[0].Commands > 0, ops[0].State == "running":
		case ops[0].ID == strings.TrimSpace(string(id)):
			return ops[0]
		default:
			return api.Operation{}
		}
	}
	t.Fatal("the operation never ended")
	return api.Operation{}
}
