package snapshot

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dbimage/dbimagetest"
)

const shopURL = "postgres://localhost:5432/shop"

var (
	oldTables = dbimagetest.Tables{"users": "ann\nbob\n", "orders": "1\n", "kept": "k\n"}
	newTables = dbimagetest.Tables{"users": "ann\n", "added": "a\n", "kept": "k\n"}
)

// server is a database in a file of the rig, so that it outlives a process that is killed.
type server struct {
	*rig
	refusal error
	target  dbimagetest.Tables
}

func (s *server) tables() (tables dbimagetest.Tables) {
	must(0, json.Unmarshal(must(os.ReadFile(s.dir+"/tables")), &tables))
	return tables
}

func (s *server) set(tables dbimagetest.Tables) {
	must(0, os.WriteFile(s.dir+"/tables", must(json.Marshal(tables)), 0o600))
}

func (s *server) Current(string) (*dbimage.Image, error) {
	sync, err := s.store.Databases().Begin()
	if err != nil {
		return nil, err
	}
	image, err := s.tables().Image(s.store.Databases().Blobs())
	return image, errors.Join(err, sync())
}

func (s *server) Prepare(changes []dbimage.Change) (_ dbimage.Transaction, err error) {
	if s.refusal != nil {
		return nil, s.refusal
	}
	s.target, err = dbimagetest.Read(must(s.Current(shopURL)).With(changes[0].Pairs), s.store.Databases().Blobs())
	return s, err
}

func (s *server) Commit() error { s.set(s.target); return nil }
func (s *server) Abort()        { s.target = nil }

func (s *server) want(tables dbimagetest.Tables, when string) {
	s.t.Helper()
	if got := s.tables(); !maps.Equal(got, tables) {
		s.t.Fatalf("the tables are %q %s, want %q", got, when, tables)
	}
}

// write changes the tables as a command would.
func (s *server) write(before, after dbimagetest.Tables) []dbimage.Change {
	s.set(before)
	was := must(s.Current(shopURL))
	s.set(after)
	change := dbimage.Diff(shopURL, was, must(s.Current(shopURL)))
	change.Seen = 1
	return []dbimage.Change{change}
}

// run makes the operation of a command that has changed some files and made these changes.
func (s *server) run(id, script string, changes []dbimage.Change, state State) error {
	stage, err := s.store.Begin(Operation{ID: id, Kind: KindCommand, Mode: ModeStaged, Workspace: s.workspace()}, []Root{{Path: s.workspace()}})
	if err != nil {
		return err
	}
	s.shell(stage.Layers()[0].Upper, script)
	stage.AddDatabases(changes, s, nil)
	if err = stage.Collect(nil, new(0)); err == nil && state == StateCommitted {
		if _, err = stage.Commit(true); err == nil || errors.Is(err, ErrPartlyApplied) {
			return err
		}
	}
	if _, failure := stage.Hold("it is a test's"); failure != nil {
		_, _ = stage.Discard(failure.Error())
		return failure
	}
	return err
}

func (s *server) locked(change func(*Workspace) error) error {
	w, err := s.lock()
	if err != nil {
		return err
	}
	defer w.Unlock()
	w.UseDatabases(s)
	return change(w)
}

func (s *server) undo(options UndoOptions, ids ...string) error {
	return s.locked(func(w *Workspace) error {
		plan, err := w.Undo(ids, options)
		if err == nil {
			_, err = w.Apply(Operation{ID: rollbackID, Kind: KindRollback, Reverts: ids}, plan.Changes)
		}
		return err
	})
}

func (s *server) settleAll() {
	for _, op := range s.store.Databases().Unsettled() {
		must(0, s.store.Databases().Settle(op.ID, s))
	}
}

const migration = "mkdir kept new; echo edited >kept/edited; echo 1 >new/f; mknod link c 0 0; find . -exec touch -h -d 2003-03-03 {} +"

func migrate(script string, state State) func(*rig) error {
	return func(r *rig) error {
		s := &server{rig: r}
		return s.run(commandID, script, s.write(oldTables, newTables), state)
	}
}

func rollBackMigration(r *rig) error {
	return (&server{rig: r}).undo(UndoOptions{}, commandID)
}

var databaseScenarios = map[string]scenario{
	"commit with tables":       {commandID, nothing, migrate(migration, StateCommitted)},
	"hold with tables":         {commandID, nothing, migrate(migration, StateHeld)},
	"rollback with tables":     {rollbackID, migrate(migration, StateCommitted), rollBackMigration},
	"rollback of tables alone": {rollbackID, migrate("true", StateCommitted), rollBackMigration},
	"approval with tables": {commandID, migrate(migration, StateHeld), func(r *rig) error {
		return (&server{rig: r}).locked(func(w *Workspace) error {
			_, err := w.Approve(commandID)
			return err
		})
	}},
}

func TestSweepFilesAndTablesChangeTogether(t *testing.T) {
	faults := map[string]func(r *rig, name string, at int){
		"kill": func(r *rig, name string, at int) { r.crash(name, at) },
		"error": func(r *rig, name string, at int) {
			r.store.beforeStep = func(string) error {
				if at--; at == 0 {
					return syscall.EIO
				}
				return nil
			}
			_ = databaseScenarios[name].change(r) // The journal says what became of it.
			r.close()
		},
	}
	for name, s := range databaseScenarios {
		r, steps := s.start(t), 0
		before := r.tree()
		r.store.beforeStep = func(string) error { steps++; return nil }
		must(0, s.change(r))
		after := r.tree()
		for fault, inflict := range faults {
			for at := steps; at > 0; at -= stride() {
				t.Run(fmt.Sprintf("%s/%s/step %d", name, fault, at), func(t *testing.T) {
					db := &server{rig: s.start(t)}
					inflict(db.rig, name, at)
					happened := s.wantWhole(db.rig, before, after)
					db.settleAll()
					// What no record has is left to the keeper of databases, which records it by itself.
					op, _ := db.store.Find(commandID)
					unrecorded := len(op.Databases) == 0
					if unrecorded && happened {
						t.Fatal("the operation has lost its tables")
					}
					want := oldTables
					if unrecorded || happened == (s.id == commandID) {
						want = newTables
					}
					db.want(want, fmt.Sprint("when that it happened is ", happened))
					if left := db.store.Databases().Unsettled(); left != nil {
						t.Fatalf("%s is still unsettled", left[0].ID)
					}
				})
			}
		}
	}
}

func TestRefusedRestoreTouchesNoFile(t *testing.T) {
	db := &server{rig: databaseScenarios["rollback with tables"].start(t), refusal: &dbimage.RefusedError{Name: "users", Reason: "would break a constraint"}}
	before := db.tree()
	if err := db.undo(UndoOptions{}, commandID); !errors.Is(err, db.refusal) {
		t.Errorf("the rollback gave %v", err)
	}
	db.wantTree(before, "after the refusal")
	db.want(newTables, "after the refusal")
}

func TestTablesThatCannotGoBackGetAnOperationOfTheirOwn(t *testing.T) {
	db := &server{rig: newRig(t), refusal: &dbimage.RefusedError{Name: "users", Reason: "is locked", InUse: true}}
	must(0, db.run(commandID, migration, db.write(oldTables, newTables), StateHeld))
	ops := slices.Collect(db.store.Operations())
	if len(ops) != 2 || ops[0].State != StateCommitted || ops[0].SplitFrom != commandID || ops[1].Databases != nil {
		t.Fatalf("history is %+v", ops)
	}
	db.refusal = nil
	must(0, db.undo(UndoOptions{}, ops[0].ID))
	db.want(oldTables, "after the rollback")
}

func TestSettlingLeavesATableThatWasChangedMeanwhile(t *testing.T) {
	db := &server{rig: databaseScenarios["rollback with tables"].start(t)}
	db.store.beforeStep = func(step string) error {
		return map[string]error{"database commit": syscall.EIO}[step]
	}
	if err := db.undo(UndoOptions{}, commandID); !errors.Is(err, ErrUnsettled) {
		t.Fatalf("the rollback gave %v", err)
	}
	later := dbimagetest.Tables{"users": "eve\n", "added": "a\n", "kept": "k\n"}
	db.set(later)
	db.settleAll()
	db.want(later, "after settling")
	if op := must(db.store.Find(rollbackID)); op.Unsettled || op.Reason == "" {
		t.Errorf("the rollback is unsettled: %t, with the reason %q", op.Unsettled, op.Reason)
	}
}

func TestCollectionKeepsOnlyTheRowsThatAreNeeded(t *testing.T) {
	db := &server{rig: newRig(t)}
	versions := make([]dbimagetest.Tables, 4)
	for i := range versions {
		versions[i] = dbimagetest.Tables{"users": rand.Text() + "\n"}
	}
	expired, kept := db.write(versions[0], versions[1]), db.write(versions[1], versions[2])
	must(0, db.run(otherID, "true", expired, StateCommitted))
	must(0, db.run(commandID, "true", kept, StateCommitted))
	db.set(versions[3])
	latest := must(db.Current(shopURL))
	db.store.Databases().Keep(latest.Contents)
	estimate := must(db.store.Collect(context.Background(), Retention{Age: math.MaxInt64, DryRun: true}, nil))
	db.store.Databases().Keep(nil)
	if without := must(db.store.Collect(context.Background(), Retention{Age: math.MaxInt64, DryRun: true}, nil)); without.Size >= estimate.Size {
		t.Errorf("a dry run would keep %d bytes with the image, and %d without", estimate.Size, without.Size)
	}
	db.store.Databases().Keep(latest.Contents)
	if collected := must(db.store.Collect(context.Background(), Retention{Age: math.MaxInt64}, nil)); collected.Expired != 1 {
		t.Fatalf("the collection gave %+v", collected)
	}
	db.close()
	db.open()
	if store := db.store.Databases(); store.Has(expired[0].Contents()) || !store.Has(latest.Contents()) {
		t.Errorf("the expired rows are kept: %t; the latest are: %t", store.Has(expired[0].Contents()), store.Has(latest.Contents()))
	}
	must(0, db.undo(UndoOptions{Force: true}, commandID))
	db.want(versions[1], "after the rollback")
}

func TestCheckNamesATableWhoseRowsAreLost(t *testing.T) {
	db := &server{rig: newRig(t)}
	db.set(dbimagetest.Tables{"users": oldTables["users"]})
	must(db.Current(shopURL))
	must(0, db.run(commandID, "true", db.write(oldTables, newTables), StateCommitted))
	db.close()
	// The rows that were saved first are in the pack's first record.
	name := must(filepath.Glob(db.dir + "/store/blobs/*.pack"))[0]
	pack := must(os.ReadFile(name))
	pack[48] ^= 0xff
	must(0, os.WriteFile(name, pack, 0o600))
	db.open()
	damage := must(db.store.Check(context.Background(), nil)).Damage
	if len(damage) != 1 || damage[0].Kind != LostBefore || !slices.Equal(damage[0].Paths, []string{"users"}) {
		t.Errorf("the damage is %+v", damage)
	}
	if err := db.undo(UndoOptions{}, commandID); err == nil {
		t.Error("the rollback passed")
	}
	db.want(newTables, "after the refusal")
}

func TestProofCoversTheTables(t *testing.T) {
	digests := map[string]bool{}
	for _, after := range []dbimagetest.Tables{newTables, {"users": ""}} {
		db := &server{rig: newRig(t)}
		must(0, db.run(commandID, "true", db.write(oldTables, after), StateHeld))
		held, _ := db.store.record(commandID)
		digests[held.digest()] = true
	}
	if len(digests) != 2 {
		t.Error("two holds that differ only in their tables have one digest")
	}
}
