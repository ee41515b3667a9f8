package supervisor

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
)

func TestPausesDoubleUpToAMinute(t *testing.T) {
	for _, c := range []struct {
		first time.Duration
		retry int
		want  time.Duration
	}{{time.Second, 1, time.Second}, {time.Second, 4, 8 * time.Second}, {time.Second, 1 << 30, time.Minute}, {time.Hour, 3, time.Hour}, {0, 5, 0}} {
		if got := Pause(c.first, c.retry); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestWhichConnectedCommandsAreIrreversible(t *testing.T) {
	for line, want := range map[string]bool{
		"git push": true, "make && git -C app push origin main": true, "npm publish": true, "curl -T notes https://example.com": true,
		"git pull": false, "git stash push && git fetch": false, "git push --dry-run": false, "npm install": false,
	} {
		if got := Irreversible([]api.Operation{{Command: line, Connections: []string{"example.com:443"}}}); (got != "") != want {
			t.Errorf("%s: got %q", line, got)
		} else if got := Irreversible([]api.Operation{{Command: line}}); got != "" {
			t.Errorf("%s, with no connection: got %q", line, got)
		}
	}
	if Irreversible([]api.Operation{{State: "committed", Sudo: &api.Sudo{}}}) == "" {
		t.Error("sudo counts as undoable")
	}
}

func TestAnEarlierTurnKeepsItsJobs(t *testing.T) {
	own := ownOperations([]api.Operation{{ID: "server"}, {ID: "log", Job: "server"}, {ID: "new"}, {ID: "later", Job: "new"}}, []api.Operation{{ID: "server"}})
	if len(own) != 2 || own[0].ID != "new" || own[1].ID != "later" {
		t.Errorf("got %+v", own)
	}
}

func TestTheRetryCommandGetsTheTaskAsText(t *testing.T) {
	const task = `it's "$(echo code)" *`
	for _, line := range []string{"printf %s {}", "printf %s '{}'", `MODEL=large printf %s "{}" | cat`} {
		argv, err := retryCommand(line)
		if err != nil {
			t.Fatal(err)
		}
		retry := exec.Command(argv[0], argv[1:]...)
		retry.Env = append(retry.Environ(), "CLAWRUN_TASK="+task)
		if got, err := retry.Output(); err != nil || string(got) != task {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
	for _, line := range []string{"echo 'open", "./no-such-agent {}", "no-such-agent"} {
		if _, err := retryCommand(line); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}

func TestAHugeReplyIsBounded(t *testing.T) {
	reply := tail{most: 10}
	for range 1000 {
		_, _ = reply.Write([]byte("abcdefg"))
	}
	if reply.String() != "efgabcdefg" || cap(reply.kept) > 100 {
		t.Errorf("kept %q in %d bytes", reply.String(), cap(reply.kept))
	}
	if task := withAdded("task", strings.Repeat("é\x00", 1<<20)); len(task) >= 128<<10 || strings.Contains(task, "\x00") {
		t.Errorf("a task of %d bytes cannot be an argument", len(task))
	}
}

func TestASurveyFindsWhatHistoryDoesNotExplain(t *testing.T) {
	dir := t.TempDir()
	write := func(text string, names ...string) {
		for _, name := range names {
			name = filepath.Join(dir, name)
			if os.MkdirAll(filepath.Dir(name), 0o755) != nil || os.WriteFile(name, []byte(text), 0o644) != nil {
				t.Fatal("cannot write", name)
			}
		}
	}
	write("old", "same", "edited", "gone", "src/restored", ".git/index")
	before := takeSurvey(dir)
	write("newer", "edited", "src/new", "built/a/b", ".git/index", ".git/objects/ab/c")
	if err := os.Remove(dir + "/gone"); err != nil {
		t.Fatal(err)
	}
	now := takeSurvey(dir)
	for _, name := range []string{"src/restored", "same"} {
		touched := now[name]
		touched.changed++
		now[name] = touched
	}
	explained := paths{}.add([]api.Change{{Path: "built", Type: "directory", Change: "added"}, {Path: "src", Type: "directory", Change: "metadata"}})
	if got := now.differences(before, explained, paths{"src/restored": true, "edited": true}); !slices.Equal(got, []string{"edited", "gone", "same", "src/new"}) {
		t.Errorf("got %q", got)
	}
}
