package e2e

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

// With -short, each long test runs for one user only: these as the ordinary one, and those as root.
const (
	leftToOrdinaryUser = `^Test(Enforce|Everyday|Killed|GoTree|History|NoRollback|GitApplies|NewestGit|Workflow|WarmTrue)|^TestScripts$/^(toolchains|vite|setup|timeline|audit|injection|browser|managed_browser|` +
		`approvals|budget|policy|reading|retention|history|undo|force_and_merge|rollback_git|git_refs|git_index|git_worktrees|sqlite|usage|damage|hooks|allowlist|` +
		`database_(covered|django|holds|rollback|views)|key_(clients|leaks)|request_(history|rules)|supervise_(checks|model|retries|stops|turns|words)|fleet|fsck_from|remote_answers|spans|sync)$`
	leftToRoot = `^TestBrowserTools|^TestScripts$/^browser_(remote|window)$`
)

func sharesWork() bool { return testing.Short() && flag.Lookup("test.run").Value.String() == "" }

// This file sorts first, so that the second run goes on beside all of root's.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		if os.Getenv("CI") != "" {
			t.Fatal("CI must run the tests as root, so that they run both as root and as an ordinary user")
		}
		t.Skip("all the other tests are running as one")
	}
	// In -run, what follows this test's name selects the tests to repeat.
	_, selected, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	skipped := t.Name()
	if sharesWork() {
		skipped += "|" + leftToRoot
	}
	args := []string{"-test.run=" + selected, "-test.skip=" + skipped, "-test.v=" + strconv.FormatBool(testing.Verbose())}
	flag.Visit(func(f *flag.Flag) {
		if strings.HasPrefix(f.Name, "rapid.") || f.Name == "test.short" || f.Name == "test.parallel" {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	var output strings.Builder
	again, ended := asOrdinaryUser(args...), make(chan error)
	again.Stdout, again.Stderr = &output, &output
	go func() {
		runtime.LockOSThread() // the child dies with the thread that started it
		ended <- again.Run()
	}()
	t.Parallel()
	err := <-ended
	if t.Logf("%s", &output); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(output.String()) {
		if strings.HasPrefix(line, skipNotice) {
			fmt.Print(line)
		}
	}
}
