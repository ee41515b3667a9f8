package operation

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/runs"
	"clawrun/sandbox/command"
	"clawrun/snapshot"
)

type unwatched struct{}

func (unwatched) UnderWay() []string          { return nil }
func (unwatched) Contacts() []string          { return nil }
func (unwatched) Recorded(snapshot.Operation) {}

// BenchmarkJudging times all that policy adds to a command, in a clone of this repository.
func BenchmarkJudging(b *testing.B) {
	check := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	dir := b.TempDir()
	workspace := filepath.Join(dir, "clone")
	check(exec.Command("git", "clone", "-q", "--no-local", "../../..", workspace).Run())
	store, err := snapshot.Open(dir+"/store", dir+"/store")
	check(err)
	defer func() { check(store.Close()) }()
	granted, err := grants.Open(dir + "/grants")
	check(err)
	service := &Service{Store: store, Grants: granted, Runs: &runs.Store{Dir: dir}, Planner: access.NewPlanner(granted, dir+"/store", os.Getuid())}
	for _, work := range []struct{ name, line, file string }{
		{"reading", "git status --short && grep -rn TODO internal | head", ""},
		{"editing", "echo >>internal/daemon/operation/run.go", "internal/daemon/operation/run.go"},
		{"deleting", "rm internal/daemon/operation/job.go", "internal/daemon/operation/job.go"},
	} {
		argv := []string{"bash", "-c", work.line}
		request := &api.Run{ID: api.NewID(), Workspace: workspace, Run: work.name, Words: "Please tidy the operation package, and fix the failing test.", Command: command.Spec{Dir: workspace, Argv: argv}}
		c := newExecution(&Confinement{service: service, Request: request, hidden: func() []string { return nil }}, Caller{}, nil)
		c.text = shellparse.Read(argv)
		c.Plan, err = service.Planner.Plan(request)
		check(err)
		recording, err := store.Record(c.operation(snapshot.ModeLive), []snapshot.Root{{Path: workspace}}, unwatched{})
		check(err)
		if work.file != "" {
			check(recording.Write(filepath.Join(workspace, work.file)))
			check(exec.Command("sh", "-c", "cd $0 && "+work.line, workspace).Run())
		}
		_, err = recording.Close(new(0))
		check(err)
		changes, err := store.Changes(request.ID)
		check(err)
		c.judge.underReview.Store(request.ID, true)
		b.Run(work.name, func(b *testing.B) {
			for b.Loop() {
				c.judge.current = c.judge.newCase(work.line, c.text)
				check(c.judgeText())
				if c.operation(snapshot.ModeStaged); !changes.Empty() {
					c.judge.decide(c.judge.current, c.judge.weigh(c.judge.current, changes, true))
				}
			}
		})
	}
}
