package snapshot

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"clawrun/internal/base/treedump"
)

const (
	commandID  = "c0c0c0c0c0c0"
	rollbackID = "b0b0b0b0b0b0"
	otherID    = "d0d0d0d0d0d0"
	heldID     = "e0e0e0e0e0e0"

	// Every time is set, so that two runs give the very same trees.
	startingTree = `
		mkdir -p gone/deep kept dir-to-file; echo 1 >gone/deep/f; echo 2 >kept/edited; echo 3 >kept/mode
		echo 4 >dir-to-file/f; echo 5 >file-to-dir; ln -s nowhere link; echo 6 >linked; ln linked gone/linked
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
	paged bool // The store pages out all that it can.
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

func (r *rig) open() {
	r.store = must(open(r.dir+"/store", r.dir+"/store", nil, r.paged || smallPages))
}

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
	return must(treedump.Describe(r.workspace(), treedump.Visible)) + must(treedump.Describe(r.dir+"/other", treedump.Visible))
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
	return holdAfter(stage, err)
}

// holdAfter ends a stage whose commit has failed, as the daemon does.
func holdAfter(stage *Stage, err error) error {
	if err != nil && !errors.Is(err, ErrPartlyApplied) {
		if _, holdErr := stage.Hold(err.Error()); holdErr != nil {
			_, _ = stage.Discard(err.Error())
		}
	}
	return err
}

// write runs a small command: a script that fills the workspace's upper.
func (r *rig) write(id, script string, state State) {
	r.t.Helper()
	stage := must(r.store.Begin(Operation{ID: id, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}))
	r.shell(stage.Layers()[0].Upper, script+"; find . -exec touch -h -d 2003-03-03 {} +")
	if err := stage.Collect(nil, new(0)); err != nil {
		r.t.Fatal(err)
	}
	if state == StateHeld {
		must(stage.Hold("it is a test's"))
	} else {
		must(stage.Commit(true))
	}
}

func (r *rig) rollBack(as string, options UndoOptions, ids ...string) error {
	w, err := r.lock()
	if err != nil {
		return err
	}
	defer w.Unlock()
	plan, err := w.Undo(ids, options)
	if err == nil {
		_, err = w.Apply(Operation{ID: as, Kind: KindRollback, Reverts: ids}, plan.Changes)
	}
	return err
}

func (r *rig) wantTree(want, when string) {
	r.t.Helper()
	if difference := treedump.Difference(want, r.tree()); difference != "" {
		r.t.Fatalf("the tree is wrong %s:\n%s", when, difference)
	}
}
