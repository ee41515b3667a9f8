package snapshot

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"clawrun/internal/base/treedump"
	"clawrun/snapshot/internal/tree"
)

// largeRig has a large file, most of which is a hole, and a recording for each command.
type largeRig struct {
	*rig
	count int
}

func newLargeRig(t *testing.T) *largeRig {
	t.Helper()
	r := &largeRig{rig: newRig(t)}
	r.host(fmt.Sprintf("mkdir d; seq 400000 >d/big; truncate -s %d d/big; seq 300000 >>d/big; touch -d 2001-01-01 d/big d .", tree.Large))
	return r
}

func (r *largeRig) host(script string) { r.shell(r.workspace(), script) }

func (r *largeRig) path(name string) string { return r.workspace() + "/" + name }

func (r *largeRig) nextID() string {
	r.count++
	return fmt.Sprintf("a%011x", r.count)
}

func (r *largeRig) begin() *Recording {
	return must(r.store.Record(Operation{ID: r.nextID(), Kind: KindCommand, Mode: ModeLive, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}, idleWatcher{}))
}

// run records one live command, and returns its ID.
func (r *largeRig) run(acts ...func(*Recording)) string {
	job := r.begin()
	for _, act := range acts {
		act(job)
	}
	return must(job.Close(new(0))).ID
}

func (r *largeRig) undo(options UndoOptions, ids ...string) string {
	r.t.Helper()
	id := r.nextID()
	if err := r.rollBack(id, options, ids...); err != nil {
		r.t.Fatal(err)
	}
	return id
}

func (r *largeRig) move(from, to string) func(*Recording) {
	return func(job *Recording) {
		must(0, job.Move(r.path(from), r.path(to), false, func() error { return os.Rename(r.path(from), r.path(to)) }))
	}
}

func (r *largeRig) adjust(name, command string) func(*Recording) {
	return func(job *Recording) { must(0, job.Adjust(r.path(name), false)); r.host(command + " " + name) }
}

func (r *largeRig) add(name, command string) func(*Recording) {
	return func(job *Recording) { must(0, job.Append(r.path(name))); r.host(command + " >>" + name) }
}

func (r *largeRig) link(from, to string) func(*Recording) {
	return func(job *Recording) { must(0, job.Link(r.path(from), r.path(to))); r.host("ln " + from + " " + to) }
}

func (r *largeRig) edit(name string) func(*Recording) {
	return func(job *Recording) { must(0, job.Write(r.path(name))); r.host(editing(name, r.count)) }
}

// editing changes a few bytes, which lie between the samples.
func editing(name string, version int) string {
	return fmt.Sprintf("echo x%d | dd of=%s bs=1 seek=70000 conv=notrunc status=none", version, name)
}

func (r *largeRig) wantSound() {
	r.t.Helper()
	must(r.store.Collect(r.t.Context(), Retention{Age: math.MaxInt64, Size: math.MaxInt64}, nil))
	if checked := must(r.store.Check(r.t.Context(), nil)); checked.BadBlobs+len(checked.Damage) > 0 {
		r.t.Fatalf("the store is damaged: %+v", checked)
	}
}

func (r *largeRig) wantSmallStore() {
	r.t.Helper()
	if size := r.store.Size(); size > 64<<10 {
		r.t.Fatalf("history takes %d bytes", size)
	}
}

func (r *largeRig) cheapActs() map[string]func(*Recording) {
	return map[string]func(*Recording){
		"mv": r.move("d/big", "other"), "mv of a directory": r.move("d", "e"), "chmod": r.adjust("d/big", "chmod 600"),
		"touch": r.adjust("d/big", "touch"), "ln": r.link("d/big", "other"), "append": r.add("d/big", "echo line"),
	}
}

func TestALargeFileIsUndoneAndRedoneUnread(t *testing.T) {
	for name := range (&largeRig{}).cheapActs() {
		t.Run(name, func(t *testing.T) {
			r := newLargeRig(t)
			exact := func() string { return must(treedump.Describe(r.path("d"), treedump.Exact)) }
			before, details, inode := r.tree(), exact(), must(os.Stat(r.path("d/big")))
			id := r.run(r.cheapActs()[name])
			after := r.tree()
			for range 2 {
				id = r.undo(UndoOptions{}, id)
				if r.wantTree(before, "after the rollback"); exact() != details || !os.SameFile(inode, must(os.Stat(r.path("d/big")))) {
					t.Fatalf("it is not the very same file:\n%s", treedump.Difference(details, exact()))
				}
				r.wantSound()
				id = r.undo(UndoOptions{}, id)
				r.wantTree(after, "after the redo")
			}
			r.wantSmallStore()
		})
	}
}

func TestAHostsEditOfAnUnreadFileIsAConflict(t *testing.T) {
	edits := map[string]string{"between the samples": editing("$f", 0), "with the time put back": "touch -r $f ../time; echo x 1<>$f; touch -r ../time $f"}
	for name, file := range map[string]string{"mv": "other", "mv of a directory": "e/big", "chmod": "d/big", "ln": "d/big", "append": "d/big"} {
		for kind, edit := range edits {
			t.Run(name+" "+kind, func(t *testing.T) {
				r := newLargeRig(t)
				id := r.run(r.cheapActs()[name])
				r.host("f=" + file + "; " + edit)
				edited := r.tree()
				if err := r.rollBack(r.nextID(), UndoOptions{}, id); !errors.As(err, new(*ConflictError)) {
					t.Fatalf("the rollback gave %v", err)
				}
				r.wantTree(edited, "after the refusal")
			})
		}
	}
}

func TestForcingAnAppendBackSaysWhatItCannotKnow(t *testing.T) {
	r := newLargeRig(t)
	before, id := r.tree(), r.run(r.add("d/big", "echo line"))
	r.host("echo later >>d/big")
	later, w := r.tree(), must(r.lock())
	plan := must(w.Undo([]string{id}, UndoOptions{Force: true}))
	if w.Unlock(); !slices.Equal(plan.Unchecked, []string{"d/big"}) {
		t.Fatalf("the plan calls %q unchecked", plan.Unchecked)
	}
	forced := r.undo(UndoOptions{Force: true}, id)
	r.wantTree(before, "after the rollback")
	r.undo(UndoOptions{}, forced)
	r.wantTree(later, "after the redo")
	r.wantSmallStore()
	for _, loss := range []string{"echo x 1<>d/big", ": >d/big", "rm d/big"} {
		r.host(loss)
		conflict, is := errors.AsType[*ConflictError](r.rollBack(r.nextID(), UndoOptions{Force: true}, id))
		if !is || !conflict.Conflicts[0].Lasting() {
			t.Fatalf("after %s, the rollback gave %v", loss, conflict)
		}
	}
}

func TestAnAppendersOldBytesAreSavedBeforeItCanReachThem(t *testing.T) {
	for _, checkpoints := range []bool{false, true} {
		r := newLargeRig(t)
		before, job, ids := r.tree(), r.begin(), []string(nil)
		must(0, job.Append(r.path("d/big")))
		file := must(os.OpenFile(r.path("d/big"), os.O_WRONLY|os.O_APPEND, 0))
		if must(file.WriteString("one\n")); checkpoints {
			ids = []string{must(job.Checkpoint(nil, nil)).ID}
			must(file.WriteString("two\n"))
			r.wantSmallStore()
		}
		must(0, errors.Join(job.SaveAppended(), file.Truncate(5), file.Close()))
		r.undo(UndoOptions{}, append([]string{must(job.Close(nil)).ID}, ids...)...)
		r.wantTree(before, "after the rollback")
	}
}

func TestAnAppendSurvivesACrashOfItsRecording(t *testing.T) {
	r := newLargeRig(t)
	before, job := r.tree(), r.begin()
	r.add("d/big", "echo line")(job)
	job.release(false)
	r.close()
	r.open()
	r.undo(UndoOptions{}, job.job.first.ID)
	r.wantTree(before, "after the rollback")
	r.wantSmallStore()
}

// Every later step fails too, so that the next start has to finish what the failure left.
func TestAnUnreadFileIsWholeAfterAFailureAtEveryStep(t *testing.T) {
	for _, name := range []string{"mv", "ln", "append"} {
		r := newLargeRig(t)
		trees := [2]string{r.tree()}
		id := r.run(r.cheapActs()[name])
		trees[1] = r.tree()
		for at, failAt, failed := 1, 1, true; failed; {
			step, next := 0, r.nextID()
			r.store.beforeStep = func(string) error {
				if step++; step >= (failAt+1)/2 {
					return syscall.EIO
				}
				return nil
			}
			_ = r.rollBack(next, UndoOptions{}, id) // The journal says what came of it.
			failed, failAt = step >= (failAt+1)/2, failAt+1
			r.close()
			r.open()
			if op, _ := r.store.Find(next); op.State == StateCommitted {
				at, id = 1-at, next
			}
			r.wantTree(trees[at], fmt.Sprintf("for %s, after a failure at step %d", name, failAt/2))
		}
		r.wantSound()
	}
}

func TestAnAppendThatACrashCutShortIsFinished(t *testing.T) {
	r := newLargeRig(t)
	size := must(os.Stat(r.path("d/big"))).Size()
	id := r.run(r.add("d/big", "seq 1000"))
	after, back := r.tree(), r.undo(UndoOptions{}, id)
	r.store.beforeStep = func(step string) error {
		if step == "sync" {
			r.host(fmt.Sprintf("truncate -s %d d/big", size+100))
			panic("the crash")
		}
		return nil
	}
	if err := r.rollBack(r.nextID(), UndoOptions{}, back); !errors.Is(err, ErrPartlyApplied) {
		t.Fatal(err)
	}
	r.close()
	r.open()
	r.wantTree(after, "after recovery")
	r.wantSmallStore()
}

func TestManyMovedFilesAreNotTakenForEachOther(t *testing.T) {
	r := newLargeRig(t)
	for i := range 1100 {
		must(0, os.WriteFile(r.path(fmt.Sprint("d/", i)), fmt.Appendf(nil, "%04d", i), 0o644))
	}
	r.host("rm d/big; touch -d 2001-01-01 d/*")
	before := r.tree()
	first := r.run(r.move("d", "e"))
	if changes := must(r.store.Changes(first)).parts[0].changes; !changes[2].Before.IsUnread() {
		t.Fatalf("%s was read", changes[2].Path)
	}
	second := r.run(r.move("e/1", "swap"), r.move("e/2", "e/1"), r.move("swap", "e/2"))
	third := r.run(r.move("e", "f"))
	after := r.tree()
	back := r.undo(UndoOptions{}, third, second, first)
	r.wantTree(before, "after the rollback")
	r.undo(UndoOptions{}, back)
	r.wantTree(after, "after the redo")
}

func TestAStagedCommandSavesNoLargeFileThatItLeftAlone(t *testing.T) {
	const copyUp = "mkdir d; cp -a $WS/d/big d/"
	for script, isCheap := range map[string]bool{
		copyUp + "; chmod 600 d/big":                                       true,
		copyUp + "; mv d/big d/other; mknod d/big c 0 0":                   true,
		copyUp + "; " + editing("d/big", 0) + "; touch -r $WS/d/big d/big": false,
	} {
		r := newLargeRig(t)
		before := r.tree()
		stage := must(r.store.Begin(Operation{ID: commandID, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}))
		r.shell(stage.Layers()[0].Upper, script)
		must(0, stage.Collect(nil, new(0)))
		must(stage.Commit(true))
		after := r.tree()
		if changes := must(r.store.Changes(commandID)).parts[0].changes; changes[2].Before.IsUnread() != isCheap || after == before {
			t.Fatalf("%s gave %+v", script, changes[2].Before.Content.Unread)
		}
		back := r.undo(UndoOptions{}, commandID)
		r.wantTree(before, "after the rollback")
		r.undo(UndoOptions{}, back)
		r.wantTree(after, "after the redo")
	}
}

// Commands that leave a file's bytes alone, and ones that do not, come in any order. Any number of the last are rolled back together.
func TestAnyHistoryOfALargeFileRollsBackExactly(t *testing.T) {
	seeds := 5 / stride()
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, random := newLargeRig(t), rand.New(rand.NewPCG(seed, 0))
			trees, ids := []string{r.tree()}, []string(nil)
			for range 12 {
				if len(ids) > 0 && random.IntN(3) == 0 {
					from := random.IntN(len(ids))
					taken := slices.Clone(ids[from:])
					slices.Reverse(taken)
					t.Log("roll back the last", len(taken))
					back := r.undo(UndoOptions{KeepTimes: true}, taken...)
					r.wantTree(trees[from], "after the rollback")
					ids = append(ids, back)
				} else {
					job := r.begin()
					for range 1 + random.IntN(4)/3 {
						r.randomAct(random)(job)
					}
					ids = append(ids, must(job.Close(new(0))).ID)
				}
				trees = append(trees, r.tree())
			}
			r.wantSound()
			slices.Reverse(ids)
			r.undo(UndoOptions{KeepTimes: true}, ids...)
			r.wantTree(trees[0], "at the end")
		})
	}
}

func (r *largeRig) randomAct(random *rand.Rand) func(*Recording) {
	var dir string
	var names []string
	for _, entry := range must(os.ReadDir(r.workspace())) {
		if name := entry.Name(); strings.TrimRight(name, "0123456789") == "d" {
			dir = name
		}
	}
	for _, entry := range must(os.ReadDir(r.path(dir))) {
		names = append(names, dir+"/"+entry.Name())
	}
	name, fresh, choice := names[random.IntN(len(names))], fmt.Sprint(random.Uint32()), random.IntN(10)
	r.t.Log("act", choice, "on", name)
	switch {
	case choice == 0:
		return r.move(name, dir+"/"+fresh)
	case choice == 1:
		return r.move(dir, "d"+fresh)
	case choice == 2:
		return r.adjust(name, fmt.Sprintf("chmod 6%o", 8+random.IntN(56)))
	case choice == 3:
		return r.adjust(name, "touch")
	case choice == 4:
		return r.edit(name)
	case choice == 5 && len(names) == 1:
		return r.link(name, dir+"/"+fresh)
	case len(names) > 1:
		return func(job *Recording) { must(0, job.Remove(r.path(name))); r.host("rm " + name) }
	}
	return r.add(name, fmt.Sprint("seq ", []int{1, 3000, 200000}[random.IntN(3)]))
}
