package snapshot

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"clawrun/internal/treetest"
)

const (
	commandID  = "c0c0c0c0c0c0"
	rollbackID = "b0b0b0b0b0b0"

	// Every time is set, so that two runs give the very same trees.
	startingTree = `
		mkdir -p gone/deep kept dir-to-file; echo 1 >gone/deep/f; echo 2 >kept/edited; echo 3 >kept/mode
		echo 4 >dir-to-file/f; echo 5 >file-to-dir; ln -s nowhere link; echo 6 >twin; ln twin gone/twin
		mkdir moved edited-too; echo 9 >moved/f; echo 10 >edited-too/f
		find . -exec touch -h -d 2001-01-01 {} +`
	// What an overlay's upper holds after a command; a device 0:0 is a whiteout.
	upperLayer = `
		mknod gone c 0 0; mkdir -p kept new/deep file-to-dir; echo edited >kept/edited; echo 3 >kept/mode; chmod 600 kept/mode
		echo 7 >new/deep/f; ln new/deep/f second-name; echo 8 >dir-to-file; ln -s elsewhere link
		find . -exec touch -h -d 2002-02-02 {} +
		for name in moved edited-too; do cp -a "$WS/$name" $name.2; mknod $name c 0 0; done
		echo 11 >edited-too.2/g; touch -d 2002-02-02 edited-too.2/g edited-too.2 .`
)

// rig is a store, a workspace and a second root, changed with no sandbox.
type rig struct {
	t     *testing.T
	dir   string
	store *Store
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, dir: must(filepath.EvalSymlinks(t.TempDir()))}
	r.shell(r.dir, "mkdir ws other; echo old >other/f; touch -d 2001-01-01 other/f other; cd ws;"+startingTree)
	r.open()
	t.Cleanup(r.close)
	return r
}

func (r *rig) workspace() string { return r.dir + "/ws" }

func (r *rig) open() { r.store = must(Open(r.dir+"/store", r.dir+"/store")) }

func (r *rig) close() {
	if err := r.store.Close(); err != nil {
		r.t.Error(err)
	}
}

func (r *rig) shell(dir, script string) {
	r.t.Helper()
	shell := exec.Command("sh", "-ec", script)
	shell.Dir, shell.Env = dir, append(os.Environ(), "WS="+r.workspace())
	if output, err := shell.CombinedOutput(); err != nil {
		r.t.Fatalf("%v\n%s", err, output)
	}
}

func (r *rig) tree() string {
	return must(treetest.Describe(r.workspace(), treetest.Visible)) + must(treetest.Describe(r.dir+"/other", treetest.Visible))
}

func (r *rig) lock() (*Workspace, error) { return r.store.Lock(r.workspace(), r.dir+"/other") }

func (r *rig) commit(quiescent bool) error {
	stage, err := r.store.Begin(Operation{ID: commandID, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}, {Path: r.dir + "/other"}})
	if err != nil {
		return err
	}
	r.shell(stage.Layers()[0].Upper, upperLayer)
	r.shell(stage.Layers()[1].Upper, "echo new >f; touch -d 2002-02-02 f .")
	if err = stage.Collect(nil, new(0)); err == nil {
		_, err = stage.Commit(quiescent)
	}
	if err != nil && !errors.Is(err, ErrPartlyApplied) {
		if _, holdErr := stage.Hold(err.Error()); holdErr != nil {
			_, _ = stage.Discard(err.Error())
		}
	}
	return err
}

func (r *rig) rollBack() error {
	w, err := r.lock()
	if err != nil {
		return err
	}
	defer w.Unlock()
	plan, err := w.Undo([]string{commandID}, UndoOptions{})
	if err == nil {
		_, err = w.Apply(Operation{ID: rollbackID, Kind: KindRollback, Reverts: []string{commandID}}, plan.Changes)
	}
	return err
}

// scenario is a change to interrupt, after what it needs has been done.
type scenario struct {
	id      string
	prepare func(*rig) error
	change  func(*rig) error
}

func nothing(*rig) error         { return nil }
func commitMoving(r *rig) error  { return r.commit(true) }
func commitCopying(r *rig) error { return r.commit(false) }

var scenarios = map[string]scenario{
	"commit by moving":  {commandID, nothing, commitMoving},
	"commit by copying": {commandID, nothing, commitCopying},
	"rollback":          {rollbackID, commitMoving, (*rig).rollBack},
}

func (s scenario) start(t *testing.T) *rig {
	t.Helper()
	r := newRig(t)
	if err := s.prepare(r); err != nil {
		t.Fatal(err)
	}
	return r
}

// trees runs the scenario undisturbed, and counts its steps.
func (s scenario) trees(t *testing.T) (before, after string, steps int) {
	t.Helper()
	r := s.start(t)
	before = r.tree()
	r.store.checkpoint = func(string) error { steps++; return nil }
	if err := s.change(r); err != nil {
		t.Fatal(err)
	}
	if after = r.tree(); after == before || steps < 15 {
		t.Fatalf("the scenario changes too little, in %d steps", steps)
	}
	return before, after, steps
}

// wantWhole restarts the store, and wants the tree that the journal speaks of.
func (s scenario) wantWhole(r *rig, before, after string) (committed bool) {
	r.t.Helper()
	r.open()
	op, _ := r.store.Find(s.id)
	want := before
	if committed = op.State == StateCommitted; committed {
		want = after
	}
	if difference := treetest.Difference(want, r.tree()); difference != "" || op.State == StateRunning {
		r.t.Fatalf("the operation is %q, and the tree is not what that means:\n%s", op.State, difference)
	}
	r.store.cleaning.Wait()
	if left := must(os.ReadDir(r.store.layersDir())); len(left) > 0 {
		r.t.Fatalf("%s was left behind", left[0].Name())
	}
	return committed
}

func TestFailureAtEveryStep(t *testing.T) {
	for name, s := range scenarios {
		before, after, steps := s.trees(t)
		for _, forGood := range []bool{false, true} {
			for failAt := 1; failAt <= steps; failAt++ {
				t.Run(fmt.Sprintf("%s/for good %t/step %d", name, forGood, failAt), func(t *testing.T) {
					r, step := s.start(t), 0
					r.store.checkpoint = func(string) error {
						if step++; step == failAt || forGood && step > failAt {
							return syscall.ENOSPC
						}
						return nil
					}
					err := s.change(r)
					refused := err != nil && !errors.Is(err, ErrPartlyApplied)
					if difference := treetest.Difference(before, r.tree()); refused && difference != "" {
						t.Fatalf("after %v, the tree is not as it was:\n%s", err, difference)
					}
					r.close()
					if committed := s.wantWhole(r, before, after); committed == refused {
						t.Fatalf("the caller was told %v, and the operation being committed is %t", err, committed)
					}
				})
			}
		}
	}
}

// TestMain is also the process that dies: crash SCENARIO STEP DIR.
func TestMain(m *testing.M) {
	if len(os.Args) != 5 || os.Args[1] != "crash" {
		os.Exit(m.Run())
	}
	r, stepsLeft := &rig{t: new(testing.T), dir: os.Args[4]}, must(strconv.Atoi(os.Args[3]))
	r.open()
	r.store.checkpoint = func(string) error {
		if stepsLeft--; stepsLeft == 0 {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
		return nil
	}
	panic(fmt.Sprint("it did not crash: ", scenarios[os.Args[2]].change(r)))
}

func (r *rig) crash(scenarioName string, step int) {
	r.t.Helper()
	r.close()
	victim := exec.Command(must(os.Executable()), "crash", scenarioName, strconv.Itoa(step), r.dir)
	if output, _ := victim.CombinedOutput(); victim.ProcessState.Exited() {
		r.t.Fatalf("%s", output)
	}
}

func TestKillAtEveryStep(t *testing.T) {
	for name, s := range scenarios {
		before, after, steps := s.trees(t)
		for step := 1; step <= steps; step++ {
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
				if difference := treetest.Difference(after, r.tree()); difference != "" {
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
func TestOverwriteAtEveryStep(t *testing.T) {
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
		r.store.checkpoint = func(string) error {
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
		want := map[bool]string{true: "2\n", false: "edited\n"}[err == nil]
		if seen := string(must(io.ReadAll(reader))); seen != want || err != nil && r.tree() != before || reader.Close() != nil {
			t.Fatalf("step %d: after %v, the reader sees %q:\n%s", failAt, err, seen, treetest.Difference(before, r.tree()))
		}
	}
}

// Whenever someone writes to a path that is about to go, their write stays.
func TestWriterRacingACommit(t *testing.T) {
	s := scenarios["commit by moving"]
	_, _, steps := s.trees(t)
	for raceAt := 2; raceAt <= steps; raceAt++ {
		r, step, wrote := s.start(t), 0, false
		r.store.checkpoint = func(string) error {
			if step++; step == raceAt {
				wrote = os.WriteFile(r.workspace()+"/gone/deep/late", nil, 0o644) == nil
			}
			return nil
		}
		err := s.change(r)
		_, missing := os.Stat(r.workspace() + "/gone/deep/late")
		if _, refused := errors.AsType[*ConflictError](err); refused != wrote || wrote && missing != nil {
			t.Fatalf("step %d: the write succeeded: %t; the commit: %v; the file: %v", raceAt, wrote, err, missing)
		}
	}
}

// A directory swapped for a symlink at any step never leads a change out of the workspace.
func TestSymlinkSwappedInDuringAChange(t *testing.T) {
	for name, s := range scenarios {
		_, _, steps := s.trees(t)
		for swapAt := 1; swapAt <= steps; swapAt++ {
			r, step, outside := s.start(t), 0, ""
			r.store.checkpoint = func(string) error {
				if step++; step == swapAt {
					r.shell(r.dir, "cp -a ws/kept outside; mv ws/kept aside; ln -s ../outside ws/kept")
					outside = must(treetest.Describe(r.dir+"/outside", treetest.Exact))
				}
				return nil
			}
			_ = s.change(r)
			if difference := treetest.Difference(outside, must(treetest.Describe(r.dir+"/outside", treetest.Exact))); difference != "" {
				t.Fatalf("%s, step %d:\n%s", name, swapAt, difference)
			}
		}
	}
}
