package snapshot

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/treedump"
)

// wantWholeAfter checks what the caller was told against the tree, at once and after a restart.
func (s scenario) wantWholeAfter(r *rig, err error, before, after string) {
	r.t.Helper()
	refused := err != nil && !errors.Is(err, ErrPartlyApplied)
	if refused {
		r.wantTree(before, fmt.Sprint("after ", err))
	}
	r.close()
	if happened := s.wantWhole(r, before, after); !happened && !refused || happened && refused && s.id != "" {
		r.t.Fatalf("the caller was told %v, and that it happened is %t", err, happened)
	}
}

// stride is 1, but with -short the slowest tests take every fifth step.
func stride() int {
	if testing.Short() {
		return 5
	}
	return 1
}

func TestSweepFailureAtEveryStep(t *testing.T) {
	for name, s := range scenarios {
		before, after, steps := s.trees(t)
		for _, forGood := range []bool{false, true} {
			for failAt := 1; failAt <= steps; failAt += stride() {
				t.Run(fmt.Sprintf("%s/for good %t/step %d", name, forGood, failAt), func(t *testing.T) {
					r, step := s.start(t), 0
					r.store.beforeStep = func(string) error {
						if step++; step == failAt || forGood && step > failAt {
							return syscall.EIO
						}
						return nil
					}
					s.wantWholeAfter(r, s.change(r), before, after)
				})
			}
		}
	}
}

// Encryption and project quotas refuse a rename from the store, maybe after others have passed.
func TestSweepRenameRefusedAtEverySwap(t *testing.T) {
	s := scenarios["commit by moving"]
	before, after, _ := s.trees(t)
	for refuseAt, refused := 1, true; refused; refuseAt += stride() {
		r, swaps := s.start(t), 0
		r.store.beforeStep = func(step string) error {
			if step != "swap" {
				return nil
			} else if swaps++; swaps == refuseAt {
				return syscall.EXDEV
			}
			return nil
		}
		err := s.change(r)
		if refused = swaps >= refuseAt; err != nil {
			t.Fatalf("swap %d: %v", refuseAt, err)
		}
		s.wantWholeAfter(r, nil, before, after)
	}
}

// The disk is a tmpfs, which shrinks at the step to the blocks and inodes that are in use.
func TestSweepFullDiskAtEveryStep(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	disk := t.TempDir()
	resize := func(options string, flags uintptr) {
		if err := unix.Mount("disk", disk, "tmpfs", flags, options); err != nil {
			t.Fatal(options, err)
		}
	}
	const roomy = "size=256m,nr_inodes=100k"
	resize(roomy, 0)
	t.Cleanup(func() { _ = unix.Unmount(disk, unix.MNT_DETACH) })
	t.Setenv("TMPDIR", disk)
	refusals := 0
	for name, s := range scenarios {
		before, after, steps := s.trees(t)
		for fillAt := 1; fillAt <= steps; fillAt++ {
			t.Run(fmt.Sprintf("%s/step %d", name, fillAt), func(t *testing.T) {
				r, step := s.start(t), 0
				r.store.cleaning.Wait()
				r.store.trash.Wait()
				r.store.beforeStep = func(string) error {
					var usage unix.Statfs_t
					// A command's first step comes before it has run.
					if step++; step == fillAt && (step > 1 || s.id != commandID) && unix.Statfs(disk, &usage) == nil {
						resize(fmt.Sprintf("nr_blocks=%d,nr_inodes=%d", usage.Blocks-usage.Bfree, usage.Files-usage.Ffree), unix.MS_REMOUNT)
					}
					return nil
				}
				err := s.change(r)
				if errors.Is(err, syscall.ENOSPC) {
					refusals++
				}
				resize(roomy, unix.MS_REMOUNT)
				s.wantWholeAfter(r, err, before, after)
			})
		}
	}
	if t.Log(refusals, "ran out of space"); refusals < len(scenarios) {
		t.Error("the disk was not really full")
	}
}

// inOwnProcess reports whether the test is running in a process and a mount namespace
// of its own. Otherwise it has just run so.
func inOwnProcess(t *testing.T) bool {
	t.Helper()
	const variable = "CLAWRUN_TEST_ALONE"
	if os.Getenv(variable) != "" {
		return true
	}
	again := exec.Command(must(os.Executable()), "-test.run=^"+t.Name()+"$", "-test.v="+strconv.FormatBool(testing.Verbose()), "-test.short="+strconv.FormatBool(testing.Short()))
	again.Env, again.SysProcAttr = append(os.Environ(), variable+"=1"), &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		again.SysProcAttr.Cloneflags = unix.CLONE_NEWUSER
		again.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		again.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	output, err := again.CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatal(err)
	}
	return false
}

// TestMain is also the process that dies: crash SCENARIO STEP DIR.
func TestMain(m *testing.M) {
	if len(os.Args) != 5 || os.Args[1] != "crash" {
		os.Exit(m.Run())
	}
	r, stepsLeft := &rig{t: new(testing.T), dir: os.Args[4]}, must(strconv.Atoi(os.Args[3]))
	r.open()
	r.store.beforeStep = func(string) error {
		if stepsLeft--; stepsLeft == 0 {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
		return nil
	}
	s, found := scenarios[os.Args[2]]
	if !found {
		s, found = homeScenarios[os.Args[2]]
	}
	if !found {
		s = databaseScenarios[os.Args[2]]
	}
	panic(fmt.Sprint("it did not crash: ", s.change(r)))
}

func (r *rig) crash(scenarioName string, step int) {
	r.t.Helper()
	r.close()
	victim := exec.Command(must(os.Executable()), "crash", scenarioName, strconv.Itoa(step), r.dir)
	if output, _ := victim.CombinedOutput(); victim.ProcessState.Exited() {
		r.t.Fatalf("%s", output)
	}
}

func TestSweepKillAtEveryStep(t *testing.T) {
	for name, s := range scenarios {
		before, after, steps := s.trees(t)
		for step := 1; step <= steps; step += stride() {
			t.Run(fmt.Sprintf("%s/step %d", name, step), func(t *testing.T) {
				r := s.start(t)
				r.crash(name, step)
				if s.wantWhole(r, before, after) || s.id != commandID || step == 1 {
					return
				}
				// The command had run, so what it wrote is held, and can still be applied.
				w := must(r.lock())
				defer w.Unlock()
				must(w.Approve(commandID))
				if difference := treedump.Difference(after, r.tree()); difference != "" {
					t.Fatalf("the approved tree is wrong:\n%s", difference)
				}
			})
		}
	}
}

func TestEditAfterACrashSurvivesRecovery(t *testing.T) {
	const name = "commit by moving"
	s := scenarios[name]
	_, _, steps := s.trees(t)
	r := s.start(t)
	r.crash(name, steps/2)
	r.shell(r.workspace(), "echo human >kept/edited")
	r.open()
	if op := must(r.store.Find(commandID)); op.State != StateCommitted || op.Reason == "" {
		t.Errorf("the operation is %s, with the reason %q", op.State, op.Reason)
	}
	r.shell(r.workspace(), "grep -q human kept/edited; test -e new/deep/f; test ! -e gone")
}

// A file that is overwritten for its reader is old or new after a failure at any step, like the rest.
func TestSweepOverwriteAtEveryStep(t *testing.T) {
	for failAt, failed := 1, true; failed; failAt++ {
		r, step := scenarios["rollback"].start(t), 0
		reader := must(os.Open(r.workspace() + "/kept/edited"))
		before := r.tree()
		w := must(r.lock())
		undoing, err := w.Undo([]string{commandID}, UndoOptions{})
		plan := undoing.Changes
		for i, change := range plan.parts[0].changes {
			plan.parts[0].changes[i].Overwrite = change.Path == "kept/edited"
		}
		r.store.beforeStep = func(string) error {
			if step++; step == failAt {
				return syscall.ENOSPC
			}
			return nil
		}
		if err == nil {
			_, err = w.Apply(Operation{ID: rollbackID, Kind: KindRollback}, plan)
		}
		w.Unlock()
		failed = step >= failAt
		want := "2\n"
		if err != nil {
			want = "edited\n"
		}
		if seen := string(must(io.ReadAll(reader))); seen != want || err != nil && r.tree() != before || reader.Close() != nil {
			t.Fatalf("step %d: after %v, the reader sees %q:\n%s", failAt, err, seen, treedump.Difference(before, r.tree()))
		}
	}
}
