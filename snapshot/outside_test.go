package snapshot

import (
	"errors"
	"fmt"
	"os"
	"path"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const redoID = "a1a1a1a1a1a1"

// A home is the rig's directory, which has the workspace and the store inside it, or its other root.
func homeAround(r *rig) string { return r.dir }
func homeBeside(r *rig) string { return r.dir + "/other" }

// holdWithHome runs a command that edits the workspace, and moves a file into a new directory in home.
func (r *rig) holdWithHome(home string) error {
	upper := r.dir + "/upper"
	if err := os.Mkdir(upper, 0o755); err != nil {
		return err
	}
	outside := Outside{Root: home, Upper: upper, Hidden: []string{"store"}, Imitated: []string{"."}}
	stage, err := r.store.BeginWith(Operation{ID: heldID, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}, []Outside{outside})
	if err != nil {
		return err
	}
	const setTimes = "; find . -exec touch -h -d 2002-02-02 {} +"
	r.shell(stage.Layers()[0].Upper, "mkdir kept; echo edited >kept/edited; mknod link c 0 0"+setTimes)
	other := path.Join(upper, (r.dir + "/other")[len(home):])
	r.shell(upper, fmt.Sprintf(`chmod --reference=%q .; mkdir -p %q/new; cd %[2]q; echo made >made; mknod f c 0 0`, home, other)+setTimes+
		`; cp -a "$WS/../other/f" new; touch -d 2002-02-02 new`)
	if err = stage.TakeOutside(outside, nil); err == nil {
		err = stage.Collect(nil, new(0))
	}
	if err == nil {
		_, err = stage.Hold("it is a test's")
	}
	if err != nil {
		_, _ = stage.Discard(err.Error())
	}
	return err
}

func (r *rig) lockWithHome(home string, work func(*Workspace) error) error {
	w, err := r.store.Lock(r.workspace(), home)
	if err != nil {
		return err
	}
	defer w.Unlock()
	return work(w)
}

func (r *rig) approveWithHome(home string) error {
	return r.lockWithHome(home, func(w *Workspace) error { _, err := w.Approve(heldID); return err })
}

func (r *rig) undoWithHome(home, as, id string) error {
	return r.lockWithHome(home, func(w *Workspace) error {
		plan, err := w.Undo([]string{id}, UndoOptions{})
		if err == nil {
			_, err = w.Apply(Operation{ID: as, Kind: KindRollback, Reverts: []string{id}}, plan.Changes)
		}
		return err
	})
}

// withHome returns the life of one operation that spans home and the workspace. Each scenario follows the one before.
func withHome(home func(*rig) string, prepare func(*rig) error) (hold, approve, rollBack, redo scenario) {
	then := func(s scenario, id string, change func(*rig) error) scenario {
		return scenario{id, func(r *rig) error { return errors.Join(s.prepare(r), s.change(r)) }, change}
	}
	hold = scenario{heldID, prepare, func(r *rig) error { return r.holdWithHome(home(r)) }}
	approve = then(hold, heldID, func(r *rig) error { return r.approveWithHome(home(r)) })
	rollBack = then(approve, rollbackID, func(r *rig) error { return r.undoWithHome(home(r), rollbackID, heldID) })
	return hold, approve, rollBack, then(rollBack, redoID, func(r *rig) error { return r.undoWithHome(home(r), redoID, rollbackID) })
}

// mountOther puts the other root on a filesystem of its own.
func mountOther(r *rig) error {
	other := r.dir + "/other"
	if err := unix.Mount("home", other, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	r.t.Cleanup(func() { _ = unix.Unmount(other, unix.MNT_DETACH) })
	r.shell(other, "echo old >f; touch -d 2001-01-01 f .")
	return nil
}

var homeLayouts = map[string]struct {
	home    func(*rig) string
	prepare func(*rig) error
}{"around": {homeAround, nothing}, "beside": {homeBeside, nothing}, "apart": {homeBeside, mountOther}}

// homeScenarios has the scenarios of all layouts. Every sweep takes two of them, and TestSweepHome takes all.
var homeScenarios = func() map[string]scenario {
	all := map[string]scenario{}
	for name, layout := range homeLayouts {
		all["hold, home "+name], all["approval, home "+name], all["rollback, home "+name], all["redo, home "+name] = withHome(layout.home, layout.prepare)
	}
	return all
}()

// forgetScratchTime sets the other root's time back if a change never began. On a filesystem
// of its own, it gets a scratch directory first, and a crash leaves that time on it.
func (r *rig) forgetScratchTime(id string, earlier time.Time) {
	r.open()
	defer r.close()
	if op, _ := r.store.Find(id); op.State != StateCommitted {
		if err := os.Chtimes(r.dir+"/other", time.Time{}, earlier); err != nil {
			r.t.Fatal(err)
		}
	}
}

// failAt makes one step fail.
func (r *rig) failAt(step int) {
	r.store.beforeStep = func(string) error {
		if step--; step == 0 {
			return syscall.EIO
		}
		return nil
	}
}

// An operation that spans home and a workspace changes both or neither, whichever step fails or is the last.
func TestSweepHome(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	first := 0
	for layout := range homeLayouts {
		var trees []string
		for _, change := range []string{"approval", "rollback", "redo"} {
			name := change + ", home " + layout
			s := homeScenarios[name]
			before, after, steps := s.trees(t)
			earlier := must(os.Stat(s.start(t).dir + "/other")).ModTime()
			trees = append(trees, before, after)
			for step := 1 + first%stride(); step <= steps; step += 2*stride() - 1 {
				t.Run(fmt.Sprintf("%s/error/step %d", name, step), func(t *testing.T) {
					r := s.start(t)
					r.failAt(step)
					s.wantWholeAfter(r, s.change(r), before, after)
				})
				t.Run(fmt.Sprintf("%s/kill/step %d", name, step), func(t *testing.T) {
					r := s.start(t)
					r.crash(name, step)
					if layout == "apart" {
						r.forgetScratchTime(s.id, earlier)
					}
					s.wantWhole(r, before, after)
				})
			}
			first++
		}
		if trees[3] != trees[0] || trees[5] != trees[1] {
			t.Errorf("with home %s, the rollback or the redo is not exact", layout)
		}
		sweepHold(t, layout, trees[0], trees[1])
	}
}

// sweepHold wants a hold to change nothing and, once the command has run, a kill to lose neither part.
func sweepHold(t *testing.T, layout, before, after string) {
	t.Helper()
	name := "hold, home " + layout
	s, steps := homeScenarios[name], 0
	r := s.start(t)
	r.store.beforeStep = func(string) error { steps++; return nil }
	if err := s.change(r); err != nil || steps < 2 {
		t.Fatal(steps, err)
	}
	wantHeld := func(r *rig) {
		if err := r.approveWithHome(homeLayouts[layout].home(r)); err != nil {
			r.t.Fatal(err)
		}
		r.wantTree(after, "after the approval")
	}
	for step := 2; step <= steps; step += stride() {
		t.Run(fmt.Sprintf("%s/error/step %d", name, step), func(t *testing.T) {
			r := s.start(t)
			r.failAt(step)
			err := s.change(r)
			r.close()
			if s.wantWhole(r, before, after); err == nil {
				wantHeld(r)
			}
		})
		t.Run(fmt.Sprintf("%s/kill/step %d", name, step), func(t *testing.T) {
			r := s.start(t)
			r.crash(name, step)
			s.wantWhole(r, before, after)
			wantHeld(r)
		})
	}
}
