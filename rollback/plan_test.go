package rollback

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/base/fixture"
	"clawrun/snapshot"
)

// project is a store and a workspace. Its commands write straight into their upper layers, with no sandbox.
type project struct {
	t     *testing.T
	dir   string
	store *snapshot.Store
}

func newProject(t *testing.T) project {
	t.Helper()
	dir := fixture.Must(filepath.EvalSymlinks(t.TempDir()))
	fixture.Shell(t, dir, "mkdir ws; seq 7 >ws/text")
	p := project{t, dir + "/ws", fixture.Must(snapshot.Open(dir+"/store", dir+"/store"))}
	t.Cleanup(func() {
		if err := p.store.Close(); err != nil {
			t.Error(err)
		}
	})
	return p
}

// id makes a full ID of one hex digit.
func id(digit string) string { return strings.Repeat(digit, 12) }

func digits(ops []snapshot.Operation) (text string) {
	for _, op := range ops {
		text += op.ID[:1]
	}
	return text
}

func (p project) command(digit, run, script string) snapshot.Operation {
	stage := fixture.Must(p.store.Begin(snapshot.Operation{ID: id(digit), Kind: snapshot.KindCommand, Workspace: p.dir, Run: run}, []snapshot.Root{{Path: p.dir}}))
	fixture.Shell(p.t, stage.Layers()[0].Upper, script)
	if err := stage.Collect(nil, new(0)); err != nil {
		p.t.Fatal(err)
	}
	return fixture.Must(stage.Commit(true))
}

// rollBack plans a rollback, and applies the plan if there is one.
func (p project) rollBack(digit string, options snapshot.UndoOptions, chosen ...snapshot.Operation) (Plan, error) {
	workspace := fixture.Must(p.store.Lock(p.dir))
	defer workspace.Unlock()
	plan, err := New(p.store, workspace, chosen, options)
	if err == nil {
		fixture.Must(workspace.Apply(snapshot.Operation{ID: id(digit), Kind: snapshot.KindRollback, Reverts: plan.Reverts, Partial: plan.Narrowed}, plan.Changes))
	}
	return plan, err
}

func TestChoosing(t *testing.T) {
	p := newProject(t)
	want := func(what string, ops []snapshot.Operation, want string) {
		t.Helper()
		if got := digits(ops); got != want {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	a, b := p.command("a", "one", "echo >a"), p.command("b", "two", "echo >b")
	p.command("c", "one", "true")
	want("in order", InOrder(p.store, []snapshot.Operation{a, b, a}), "ba")
	want("after a", After(p.store, a), "cb")
	want("the first run", OfRun(p.store, "one"), "ca")
	want("the last command that wrote", LastCommand(p.store, p.dir), "b")
	want("the last run that wrote", LastRun(p.store, p.dir), "b")
	fixture.Must(p.rollBack("d", snapshot.UndoOptions{}, b))
	want("the last command after an undo", LastCommand(p.store, p.dir), "a")
	want("the last undo", LastUndo(p.store, p.dir), "d")
	want("a command and its undo cancel out", toUndo(After(p.store, a)), "")
	want("a command that is undone already", toUndo(OfRun(p.store, "two")), "")
	p.command("e", "", "echo >e")
	want("the last undo after a new command", LastUndo(p.store, p.dir), "")
}

func TestPlanAfterALaterEdit(t *testing.T) {
	for _, c := range []struct {
		name, later string
		options     snapshot.UndoOptions
		// want is the file's lines afterwards. If the rollback is refused, they are as the later edit left them.
		want    string
		refused bool
	}{
		{"another file", "echo >other", snapshot.UndoOptions{}, "1234567", false},
		{"the same file", "{ echo A; seq 2 6; echo B; } >text", snapshot.UndoOptions{}, "A23456B", true},
		{"other lines, merged", "{ echo A; seq 2 6; echo B; } >text", snapshot.UndoOptions{Merge: true}, "123456B", false},
		{"the same line, merged", "{ echo B; seq 2 7; } >text", snapshot.UndoOptions{Merge: true}, "B234567", true},
		{"the same line, forced", "{ echo B; seq 2 7; } >text", snapshot.UndoOptions{Force: true}, "1234567", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t)
			target := p.command("a", "", "{ echo A; seq 2 7; } >text")
			p.command("b", "", c.later)
			_, err := p.rollBack("c", c.options, target)
			if got := strings.ReplaceAll(string(fixture.Must(os.ReadFile(p.dir+"/text"))), "\n", ""); got != c.want || (err != nil) != c.refused {
				t.Fatalf("got %q with %v, want %q", got, err, c.want)
			}
			if conflict, is := errors.AsType[*ConflictError](err); c.refused && (!is || conflict.Conflicts[0].By != id("b") || !conflict.Conflicts[0].Edited()) {
				t.Errorf("the conflict does not name the later edit: %+v", conflict)
			}
		})
	}
}

func TestEditFromOutsideIsBlamedOnNoOperation(t *testing.T) {
	p := newProject(t)
	target := p.command("a", "", "echo ours >text")
	p.command("b", "", "echo >other")
	fixture.Shell(t, p.dir, "echo theirs >text")
	_, err := p.rollBack("c", snapshot.UndoOptions{}, target)
	if conflict, is := errors.AsType[*ConflictError](err); !is || conflict.Conflicts[0].Path != "text" || conflict.Conflicts[0].By != "" {
		t.Errorf("got %v: %+v", err, conflict)
	}
}

func TestDirectoryStaysForWhatWasPutInItLater(t *testing.T) {
	p := newProject(t)
	target := p.command("a", "", "mkdir dir; echo >dir/ours")
	fixture.Shell(t, p.dir, "echo >dir/theirs")
	plan := fixture.Must(p.rollBack("b", snapshot.UndoOptions{}, target))
	if left := fixture.Must(filepath.Glob(p.dir + "/dir/*")); !slices.Equal(plan.Kept, []string{"dir"}) || !slices.Equal(left, []string{p.dir + "/dir/theirs"}) {
		t.Errorf("the plan keeps %q, and %q is left", plan.Kept, left)
	}
}

func TestNarrowedPlanLeavesTheRest(t *testing.T) {
	p := newProject(t)
	target := p.command("a", "", "echo 1 >new-1; echo 2 >new-2")
	plan := fixture.Must(p.rollBack("b", snapshot.UndoOptions{Only: []string{p.dir + "/new-1"}}, target))
	if left := fixture.Must(filepath.Glob(p.dir + "/new-*")); !plan.Narrowed || !slices.Equal(left, []string{p.dir + "/new-2"}) || digits(LastCommand(p.store, p.dir)) != "a" {
		t.Errorf("narrowed: %t, and %q is left", plan.Narrowed, left)
	}
}
