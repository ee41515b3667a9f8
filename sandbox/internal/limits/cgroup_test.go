package limits

import (
	"os"
	"path/filepath"
	"testing"
)

func TestHitReadsTheCountersOfBothVersions(t *testing.T) {
	for _, test := range []struct {
		controller    Controller
		file, content string
		want          bool
	}{
		{Memory, "memory.events", "low 0\nhigh 0\nmax 35\noom 1\noom_kill 1\noom_group_kill 0\n", true},
		{Memory, "memory.events", "low 0\nhigh 0\nmax 35\noom 0\noom_kill 0\noom_group_kill 0\n", false},
		{Memory, "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 10\n", true},
		{Memory, "memory.oom_control", "oom_kill_disable 1\nunder_oom 0\noom_kill 0\n", false},
		{Processes, "pids.events", "max 3\n", true},
		{Processes, "pids.events", "max 0\n", false},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, test.file), []byte(test.content), 0o600); err != nil {
			t.Fatal(err)
		}
		group := Group{dirs: map[Controller]string{test.controller: dir}}
		if got := group.Hit(test.controller); got != test.want {
			t.Errorf("with %q in %s: got %t, want %t", test.content, test.file, got, test.want)
		}
	}
}
