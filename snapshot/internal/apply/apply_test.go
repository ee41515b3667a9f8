package apply

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/fixture"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/tree"
)

func TestGitFilesArriveBeforeWhatNamesThemAndLeaveAfter(t *testing.T) {
	file := &tree.Entry{Mode: unix.S_IFREG | 0o644, UID: uint32(os.Geteuid()), GID: uint32(os.Getegid())}
	r := &run{Job: Job{Owners: fixture.Must(tree.CurrentOwners()), Changes: []tree.Change{
		{Path: ".git/objects/aa/old", Before: file},
		{Path: ".git/objects/bb/new", After: file},
		{Path: ".git/packed-refs", After: file},
		{Path: ".git/refs/heads/gone", Before: file},
		{Path: ".git/refs/heads/main", After: file},
	}}}
	if err := r.plan(); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range r.swaps {
		got = append(got, path.Base(s.changes[0].Path))
	}
	if want := []string{"new", "main", "packed-refs", "gone", "old"}; !slices.Equal(got, want) {
		t.Errorf("the order is %q, want %q", got, want)
	}
}

const untouched, applied = "edited:old gone:old", "added:new edited:new"

// newJob returns a job that takes its root from untouched to applied, and a function that describes that root.
func newJob(t *testing.T) (job Job, dir string, state func() string) {
	t.Helper()
	dir = t.TempDir()
	fixture.Shell(t, dir, "mkdir root donor scratch kept; printf old | tee root/edited >root/gone; printf new | tee donor/edited >donor/added")
	open := func(name string) *safefs.Dir {
		opened := fixture.Must(safefs.Open(dir + "/" + name))
		t.Cleanup(func() { opened.Close() })
		return opened
	}
	job = Job{
		Root: open("root"), Donor: open("donor"), Scratch: open("scratch"), Kept: open("kept"), Owners: fixture.Must(tree.CurrentOwners()),
		Displaced: func(d Displaced) { d.File.Close() }, BeforeStep: func(string) error { return nil },
	}
	for _, name := range []string{"added", "edited", "gone"} {
		job.Changes = append(job.Changes, tree.Change{Path: name, Before: fixture.Must(job.Owners.Describe(job.Root, name)), After: fixture.Must(job.Owners.Describe(job.Donor, name))})
	}
	job.Changes[1].After.Content.Chunks = []tree.Chunk{{}} // Nothing is hashed here, and the two sides must differ.
	return job, dir, func() string {
		var files []string
		for _, name := range fixture.Must(filepath.Glob(dir + "/root/*")) {
			files = append(files, path.Base(name)+":"+string(fixture.Must(os.ReadFile(name))))
		}
		return strings.Join(files, " ")
	}
}

func TestRootChangesOnlyAfterTheIntent(t *testing.T) {
	job, _, state := newJob(t)
	var steps []string
	job.BeforeStep = func(step string) error {
		steps = append(steps, step)
		return nil
	}
	fixture.Must(Run([]Job{job}, func() error { return job.BeforeStep("intent with " + state()) }))
	steps = slices.Compact(slices.DeleteFunc(steps, func(step string) bool { return step == "look" }))
	if want := []string{"prepare", "intent with " + untouched, "swap", "sync"}; !slices.Equal(steps, want) || state() != applied {
		t.Errorf("the steps %q gave %q, want %q", steps, state(), want)
	}
}

func TestFailureInOneRootTakesBackTheOther(t *testing.T) {
	first, _, firstState := newJob(t)
	second, _, secondState := newJob(t)
	var midway string
	second.BeforeStep = func(step string) error {
		if step != "sync" {
			return nil
		}
		midway = firstState()
		return unix.EIO
	}
	_, err := Run([]Job{first, second}, func() error { return nil })
	if !errors.Is(err, unix.EIO) || errors.Is(err, ErrTorn) || midway != applied || firstState() != untouched || secondState() != untouched {
		t.Errorf("%v left %q and %q, by way of %q", err, firstState(), secondState(), midway)
	}
}

func TestLateEditStopsTheRunBeforeTheIntent(t *testing.T) {
	job, dir, state := newJob(t)
	fixture.Shell(t, dir, "printf later >root/gone")
	_, err := Run([]Job{job}, func() error { return errors.New("the intent was reached") })
	if conflict, is := errors.AsType[*ConflictError](err); !is || conflict.Path != "gone" || state() != "edited:old gone:later" {
		t.Errorf("%v left %q", err, state())
	}
}
