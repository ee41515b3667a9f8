package snapshot

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/base/treedump"
	"clawrun/snapshot/internal/tree"
)

func (r *largeRig) plan(options UndoOptions, ids ...string) (Undoing, error) {
	w := must(r.lock())
	defer w.Unlock()
	return w.Undo(ids, options)
}

// crashRollingBack stops a rollback after its intent, lets the host work, and starts the store again.
func (r *largeRig) crashRollingBack(id, meanwhile string) (left string) {
	r.t.Helper()
	r.store.beforeStep = func(step string) error {
		if step == "swap" || step == "overwrite" {
			panic("the crash")
		}
		return nil
	}
	if err := r.rollBack(r.nextID(), UndoOptions{}, id); !errors.Is(err, ErrPartlyApplied) {
		r.t.Fatal(err)
	}
	r.close()
	r.host(meanwhile)
	left = r.files()
	r.open()
	return left
}

// files is tree without the directories, whose times recovery sets.
func (r *largeRig) files() string {
	isDir := func(line string) bool { return strings.Contains(line, " mode=40") }
	return strings.Join(slices.DeleteFunc(strings.Split(r.tree(), "\n"), isDir), "\n")
}

func TestAHostsEditBetweenTwoCommandsIsAConflict(t *testing.T) {
	for name, file := range map[string]string{"mv": "other", "chmod": "d/big", "ln": "d/big", "append": "d/big"} {
		t.Run(name, func(t *testing.T) {
			r := newLargeRig(t)
			first := r.run(r.cheapActs()[name])
			r.host(editing(file, 0))
			second := r.run(r.adjust(file, "chmod 640"))
			if err := r.rollBack(r.nextID(), UndoOptions{}, second, first); !errors.As(err, new(*ConflictError)) {
				t.Fatalf("the rollback gave %v", err)
			}
			r.undo(UndoOptions{Force: true}, second, first)
			r.host("grep -aq x0 d/big")
			r.wantSound()
		})
	}
}

func TestRecoveryLeavesAnUnreadFileThatTheHostHasChanged(t *testing.T) {
	for name, file := range map[string]string{"mv": "other", "ln": "d/big", "append": "d/big"} {
		for _, change := range []string{"rm $f", "echo x 1<>$f", ": >$f"} {
			for _, redo := range []bool{false, true} {
				if name == "mv" && redo {
					continue
				}
				t.Run(fmt.Sprint(name, " ", change, " ", redo), func(t *testing.T) {
					r := newLargeRig(t)
					id := r.run(r.cheapActs()[name])
					if redo {
						id = r.undo(UndoOptions{}, id)
					}
					left := r.crashRollingBack(id, "f="+file+"; "+change)
					w, err := r.lock()
					if err != nil {
						t.Fatal(err)
					}
					if w.Unlock(); r.files() != left {
						t.Fatalf("recovery made\n%s\nof\n%s", r.files(), left)
					}
				})
			}
		}
	}
}

func TestARollbackNeverRemovesTheLastNameOfAnUnreadFile(t *testing.T) {
	r := newLargeRig(t)
	id := r.run(r.link("d/big", "other"))
	r.store.beforeStep = func(step string) error {
		if step == "swap" {
			r.host("rm -f d/big")
		}
		return nil
	}
	if err := r.rollBack(r.nextID(), UndoOptions{}, id); !errors.As(err, new(*ConflictError)) {
		t.Errorf("the rollback gave %v", err)
	}
	r.host("test -s other")
}

func TestALinkInAnInnerWorkspaceIsRolledBackFromTheOuter(t *testing.T) {
	r := newLargeRig(t)
	before, inner := r.tree(), r.path("d")
	job := must(r.store.Record(Operation{ID: r.nextID(), Kind: KindCommand, Mode: ModeLive, Workspace: inner}, []Root{{Path: inner}}, idleWatcher{}))
	r.link("d/big", "d/other")(job)
	id := must(job.Close(new(0))).ID
	w := must(r.store.Lock(r.workspace(), inner))
	plan, err := w.Undo([]string{id}, UndoOptions{})
	if err == nil {
		_, err = w.Apply(Operation{ID: r.nextID(), Kind: KindRollback, Workspace: r.workspace()}, plan.Changes)
	}
	if w.Unlock(); err != nil {
		t.Fatal(err)
	}
	r.wantTree(before, "after the rollback")
}

func TestAnEditThatKeepsSizeTimeAndSamplesIsReported(t *testing.T) {
	for name, file := range map[string]string{"mv": "other", "mv of a directory": "e/big", "chmod": "d/big", "ln": "d/big", "append": "d/big"} {
		t.Run(name, func(t *testing.T) {
			r := newLargeRig(t)
			r.host("sleep 0.02")
			id := r.run(r.cheapActs()[name])
			for range 2 {
				if plan := must(r.plan(UndoOptions{}, id)); plan.Unchecked != nil {
					t.Fatalf("nobody has touched %q", plan.Unchecked)
				}
				id = r.undo(UndoOptions{}, id)
			}
			// A change time lags the clock by up to a tick.
			r.host("sleep 0.02; touch -r " + file + " ../time; " + editing(file, 0) + "; touch -r ../time " + file + "; sleep 0.05")
			r.run(func(job *Recording) { must(0, job.Write(r.path("new"))); r.host("echo >new") })
			if plan := must(r.plan(UndoOptions{}, id)); !slices.Contains(plan.Unchecked, file) {
				t.Fatalf("the plan calls %q unchecked", plan.Unchecked)
			}
			if name == "mv of a directory" {
				if plan := must(r.plan(UndoOptions{}, r.run(r.move("e", "f")), id)); !slices.Equal(plan.Unchecked, []string{"f/big"}) {
					t.Fatalf("after another move, the plan calls %q unchecked", plan.Unchecked)
				}
			}
		})
	}
}

func TestAStagedMoveOfAnUnreadFileRaisesNoDoubt(t *testing.T) {
	r := newLargeRig(t)
	stage := must(r.store.Begin(Operation{ID: commandID, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}))
	r.shell(stage.Layers()[0].Upper, "mkdir e; cp -a $WS/d/big e/; echo >e/new; mknod d c 0 0")
	must(0, stage.Collect(nil, new(0)))
	r.store.beforeStep = func(step string) error {
		if step == "swap" {
			r.host("sleep 0.02")
		}
		return nil
	}
	must(stage.Commit(true))
	if plan := must(r.plan(UndoOptions{}, commandID)); plan.Unchecked != nil {
		t.Fatalf("nobody has touched %q", plan.Unchecked)
	}
}

// Commands and the host take turns. Any of the commands are then rolled back, in any way.
func TestARollbackOfUnreadFilesIsRefusedOrCanBeRedone(t *testing.T) {
	hostActs := []string{
		editing("$f", 0), "echo host >>$f", "touch $f", "cp -p $f ../copy; mv ../copy $f",
		"mv $f $f.1; echo new >$f", "cp $f $f.2; : >$f; seq 5 >>$f", "cp -p $f $f.3; rm $f",
	}
	for seed := range uint64(5 / stride()) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, random := newLargeRig(t), rand.New(rand.NewPCG(seed, 1))
			var ids []string
			for range 5 {
				if random.IntN(3) == 0 {
					act := hostActs[random.IntN(len(hostActs))]
					t.Log(act)
					r.host("f=$(ls -S d*/* | head -1); " + act)
				} else {
					ids = append(ids, r.run(r.randomAct(random)))
				}
			}
			slices.Reverse(ids)
			for _, options := range []UndoOptions{{}, {Merge: true}, {Force: true}, {Merge: true, Force: true}} {
				taken := slices.DeleteFunc(slices.Clone(ids), func(string) bool { return random.IntN(4) == 0 })
				t.Logf("roll back %q with %+v", taken, options)
				before, back := r.files(), r.nextID()
				if err := r.rollBack(back, options, taken...); err == nil && len(taken) > 0 {
					r.undo(UndoOptions{KeepTimes: true}, back)
				} else if err != nil && !errors.As(err, new(*ConflictError)) {
					t.Fatal(err)
				}
				if difference := treedump.Difference(before, r.files()); difference != "" {
					t.Fatal(difference)
				}
			}
		})
	}
}

// A huge removal is paged, and an unread file is not, so a rollback of both joins the two kinds.
func TestUnreadFilesRollBackWithAPagedRemoval(t *testing.T) {
	for _, options := range []UndoOptions{{}, {Force: true}} {
		r := newLargeRig(t)
		r.host("cd d; for i in $(seq 1050); do echo $i >$i; done; touch -d 2001-01-01 * .")
		r.store.paging.Threshold, r.store.paging.MostKeptWhole, r.store.paging.PageSize = 0, 0, 64
		before, moved := r.files(), r.run(r.move("d", "e"))
		stage := must(r.store.Begin(Operation{ID: commandID, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}))
		r.shell(stage.Layers()[0].Upper, "mknod e c 0 0")
		must(0, stage.Collect(nil, new(0)))
		must(stage.Commit(true))
		if !tree.IsPaged(must(r.store.Changes(commandID)).parts[0].changes) {
			t.Fatal("the removal is not paged")
		}
		r.undo(UndoOptions{}, r.undo(options, commandID, moved))
		r.wantSound()
		r.undo(options, commandID)
		if plan := must(r.plan(options, moved)); plan.Unchecked != nil {
			t.Fatalf("nobody has touched %d files", len(plan.Unchecked))
		}
		r.undo(options, moved)
		if difference := treedump.Difference(before, r.files()); difference != "" {
			t.Fatal(difference)
		}
	}
}
