package e2e

import (
	"fmt"
	"os"

	"github.com/rogpeppe/go-internal/testscript"
)

const skipNotice = "SKIPPED: "

// skipper is the part of testing.TB that testscript.T has too.
type skipper interface {
	Skip(args ...any)
	Fatal(args ...any)
}

// skipperKey finds a script's skipper among its values.
type skipperKey struct{}

// cannotRun fails a test in CI. Elsewhere it skips the test, and says so even without -v.
func cannotRun(t skipper, name, lacking string) {
	message := name + " needs " + lacking
	if os.Getenv("CI") != "" {
		t.Fatal(message)
	}
	fmt.Println(skipNotice + message)
	t.Skip(message)
}

// needs is the script command `needs root`, or `needs WHAT LINE`, where a line of shell succeeds if WHAT is there.
func needs(ts *testscript.TestScript, args []string) {
	t := ts.Value(skipperKey{}).(skipper)
	switch {
	case len(args) == 2:
		if ts.Exec("sh", "-c", args[1]) == nil {
			return
		}
	case args[0] != "root":
		ts.Fatalf("usage: needs root, or needs WHAT LINE")
	case os.Geteuid() == 0:
		return
	case os.Geteuid() == ordinaryID:
		t.Skip("root, who started this run, runs the rest")
	}
	cannotRun(t, "the rest of "+ts.Name()+".txtar", args[0])
}
