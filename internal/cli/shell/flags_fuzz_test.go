package shell

import (
	"strings"
	"testing"
)

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{"--timeout 1s --live -- ls -l", "-lc ls name", "-o pipefail +e -c -- ls", "--intent=a script.sh", "--rcfile", "-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		asShell("bash", args)
		argv, _, err := parseRun(new(runOptions).bind(newFlagSet()), args, nil)
		if err == nil && len(argv) == 0 {
			t.Fatal("there is neither a command nor an error")
		} else if err == nil {
			snapshotDir(argv)
		}
	})
}
