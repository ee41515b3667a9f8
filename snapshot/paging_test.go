package snapshot

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"clawrun/internal/base/treedump"
	"clawrun/snapshot/internal/tree"
)

func (r *rig) reopenPaged() {
	r.close()
	r.paged = true
	r.open()
}

func addBulk(r *rig) error {
	r.reopenPaged()
	r.shell(r.workspace(), `mkdir -p bulk/a bulk/b/empty; for f in bulk/a/1 bulk/a/2 bulk/b/3 bulk/b/4 bulk/c kept/5 kept/6 kept/7; do echo $f >$f; done
		ln -s nowhere bulk/d; ln bulk/c bulk/e; find . -exec touch -h -d 2001-01-01 {} +`)
	return nil
}

// removeBulk has pages in a directory that goes, and in one that stays.
func removeBulk(r *rig) error {
	r.store.pageEverything()
	stage, err := r.store.Begin(Operation{ID: commandID, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}})
	if err != nil {
		return err
	}
	r.shell(stage.Layers()[0].Upper, "mkdir kept; for f in bulk kept/5 kept/6 kept/7; do mknod $f c 0 0; done; touch -d 2002-02-02 kept .")
	if err = stage.Collect(nil, new(0)); err == nil {
		if !tree.IsPaged(stage.parts[0].changes) {
			r.t.Fatal("nothing was paged out")
		}
		_, err = stage.Commit(true)
	}
	return holdAfter(stage, err)
}

// story is one seeded run of removals, other people's writes, approvals and rollbacks. It notes all that the store says.
type story struct {
	*rig
	random *rand.Rand
	paths  []string // A directory ends in a slash.
	said   []string
	pages  int
}

func (s *story) note(what ...any) {
	s.said = append(s.said, strings.ReplaceAll(fmt.Sprintf("%+v", what), s.dir, ""))
}

func (s *story) anyPath() string {
	return strings.TrimSuffix(s.paths[s.random.IntN(len(s.paths))], "/")
}

func (s *story) plant(dir string, depth int, script *strings.Builder) {
	names := []string{"a", "a.b", "b", "c", "d", "e", "f", "g", "g-wal", "config", "node_modules", "objects", "z"}
	for _, name := range names {
		name, kind := path.Join(dir, name), s.random.IntN(14)
		switch {
		case kind < 4 && depth < 3 && len(s.paths) < 80:
			fmt.Fprintf(script, "mkdir %s\n", name)
			s.paths = append(s.paths, name+"/")
			s.plant(name, depth+1, script)
			continue
		case kind < 8:
			fmt.Fprintf(script, "echo %s >%[1]s\n", name)
		case kind == 8:
			fmt.Fprintf(script, "printf 'SQLite format 3\\0%%496s' '' >%s\n", name)
		case kind == 9 && depth > 0:
			fmt.Fprintf(script, "ln %s %s\n", []string{"-s nowhere", "../ws/linked"}[s.random.IntN(2)], name)
		default:
			continue
		}
		s.paths = append(s.paths, name)
	}
}

// meddle changes the workspace as a person might.
func (s *story) meddle() {
	for range s.random.IntN(3) {
		name := s.anyPath()
		edit := []string{"echo human >%s", "mkdir -p %s", "rm -r %s", "mkdir -p %s && echo human >%[1]s/zz", "chmod 700 %s"}[s.random.IntN(5)]
		s.shell(s.workspace(), fmt.Sprintf("{ "+edit+"; } 2>/dev/null || true", name))
	}
}

func (s *story) noteSet(set ChangeSet) {
	find := set.Finder()
	for effect := range set.Effects() {
		if found, _ := find(effect.Path); found.Kind != effect.Kind || found.From != effect.From {
			s.t.Fatalf("the effect on %s is found as %+v", effect.Path, found)
		}
		if effect.Kind != Metadata { // The clock decides whether a directory's time counts.
			s.note(effect.Kind, effect.Path, effect.From)
		}
	}
	for _, p := range set.parts {
		s.pages += tree.Count(p.changes) - len(p.changes)
	}
	s.note(set.Summary().Renamed)
}

// command removes and moves some of what is there, and reports whether that has reached the workspace.
func (s *story) command(id string, day int) bool {
	stage := must(s.store.Begin(Operation{ID: id, Kind: KindCommand, Mode: ModeStaged, Workspace: s.workspace()}, []Root{{Path: s.workspace()}}))
	script := `gone() { ! test -e "$WS/$1" || { mkdir -p $(dirname $1) && rm -rf $1 && mknod $1 c 0 0; } 2>/dev/null || true; }` + "\n"
	emptied := s.anyPath()
	for _, name := range s.paths {
		if name = strings.TrimSuffix(name, "/"); path.Dir(name) == path.Dir(emptied) && s.random.IntN(8) > 0 || s.random.IntN(4+8*strings.Count(name, "/")) == 0 {
			script += "gone " + name + "\n"
		}
	}
	if moved := s.anyPath(); s.random.IntN(3) == 0 {
		script += fmt.Sprintf("cp -a --no-preserve=links $WS/%s moved%d 2>/dev/null || true; gone %[1]s\n", moved, day)
	}
	s.shell(stage.Layers()[0].Upper, script+fmt.Sprintf("find . -path ./moved%d -prune -o -type d -exec touch -d 2003-03-%02[1]d {} +", day))
	if s.random.IntN(5) == 0 {
		s.meddle()
	}
	err := stage.Collect(nil, new(0))
	s.note("collect", conflictsOf(err))
	s.noteSet(must(stage.Save()))
	if s.random.IntN(4) == 0 && !stage.Empty() {
		part := must(stage.SplitOff([]string{s.anyPath()}, id[:11]+"f", StateHeld, "it is a test's"))
		s.noteSet(must(s.store.Changes(part.ID)))
	}
	if err == nil && s.random.IntN(3) > 0 {
		if s.random.IntN(4) == 0 {
			s.meddle()
		}
		_, err = stage.Commit(true)
		if s.note("commit", conflictsOf(err)); err == nil {
			return true
		}
	}
	must(stage.Hold("it is a test's"))
	s.meddle()
	w := must(s.lock())
	defer w.Unlock()
	_, err = w.ApproveWith(id, ApproveOptions{Rebuildable: []string{"node_modules"}})
	s.note("approve", conflictsOf(err))
	return err == nil
}

func conflictsOf(err error) any {
	if clash, is := errors.AsType[*ConflictError](err); is {
		return slices.SortedFunc(slices.Values(clash.Conflicts), func(a, b Conflict) int { return strings.Compare(a.Path+a.Reason, b.Path+b.Reason) })
	}
	return err
}

func (s *story) undo(as string, ids []string) bool {
	options := UndoOptions{Force: s.random.IntN(2) == 0, Built: s.random.IntN(4) == 0, Rebuildable: []string{"node_modules"}}
	switch s.random.IntN(5) {
	case 0:
		options.Only = []string{s.workspace() + "/" + s.anyPath()}
	case 1:
		options.Except = []string{s.workspace() + "/" + s.anyPath()}
	}
	w := must(s.lock())
	defer w.Unlock()
	plan, err := w.Undo(ids, options)
	if s.note("undo", conflictsOf(err)); err != nil {
		return false
	}
	s.note(plan.Narrowed, plan.Matched, plan.Kept, plan.Forced, plan.Unsaved, plan.Left, plan.Retimed)
	s.noteSet(plan.Changes)
	_, err = w.Apply(Operation{ID: as, Kind: KindRollback, Reverts: ids}, plan.Changes)
	s.note("apply", conflictsOf(err))
	return err == nil
}

// recentTime matches a time that the clock gave, and no script.
var recentTime = regexp.MustCompile(`mtime=\{(1[7-9]|[2-9]\d)\d{8} \d+\}`)

func tell(t *testing.T, seed uint64, paged bool) *story {
	t.Helper()
	s := &story{rig: newRig(t), random: rand.New(rand.NewPCG(seed, 0))}
	if s.reopenPaged(); !paged {
		s.store.paging = tree.Paging{}
	} else {
		s.store.paging.PageSize = 3 + int(seed%20)
	}
	var script strings.Builder
	s.plant("", 0, &script)
	s.paths = append(s.paths, "gone/", "kept/edited")
	s.shell(s.workspace(), script.String()+`day=0; for f in $(find . | sort); do touch -h -d @$((day += 86400)) $f; done`)
	noteTree := func() {
		s.note(recentTime.ReplaceAllString(must(treedump.Describe(s.workspace(), treedump.Visible)), "mtime=now"))
	}
	var done []string
	for i, id := range []string{commandID, otherID}[:1+s.random.IntN(2)] {
		if s.command(id, i+1) {
			done = slices.Insert(done, 0, id)
			s.noteSet(must(s.store.Changes(id)))
		}
		noteTree()
	}
	if s.meddle(); s.undo(rollbackID, done) {
		noteTree()
		s.meddle()
		s.undo(heldID, append([]string{rollbackID}, done[:s.random.IntN(len(done)+1)]...))
	}
	noteTree()
	must(s.store.Collect(context.Background(), Retention{Age: 1 << 62}, nil))
	if checked := must(s.store.Check(context.Background(), nil)); checked.BadBlobs+len(checked.Damage) > 0 {
		t.Fatalf("seed %d: the store is damaged: %+v", seed, checked)
	}
	return s
}

// A command that ran beside a huge removal must not bring one of its files back unseen.
func TestAPagedRemovalClashesWithACommandBesideIt(t *testing.T) {
	r := newRig(t)
	if err := addBulk(r); err != nil {
		t.Fatal(err)
	}
	beside := must(r.store.Begin(Operation{ID: otherID, Kind: KindCommand, Mode: ModeStaged, Workspace: r.workspace()}, []Root{{Path: r.workspace()}}))
	r.shell(beside.Layers()[0].Upper, "mkdir kept; echo edited >kept/6; echo new >kept/60")
	if err := removeBulk(r); err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(conflictsOf(beside.Collect(nil, new(0)))), fmt.Sprint([]Conflict{{Path: "kept/6", Reason: tree.ReasonDeleted}}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, inMemory := beside.layers[0].Landed["kept/6"]; inMemory {
		t.Error("the removal's paths were copied out of their pages")
	}
	must(beside.Discard("it is a test's"))
}

// A file in a page that someone touches after it was saved is no conflict, but one that they edit is.
func TestAPagedFileIsCheckedAgainBeforeItGoes(t *testing.T) {
	for script, stays := range map[string]bool{"touch bulk/b/4": false, "echo edited >bulk/b/4": true} {
		r := newRig(t)
		if err := addBulk(r); err != nil {
			t.Fatal(err)
		}
		meddle := sync.OnceFunc(func() { r.shell(r.workspace(), script) })
		r.store.beforeStep = func(step string) error {
			if step == "prepare" {
				meddle()
			}
			return nil
		}
		err := removeBulk(r)
		_, refused := errors.AsType[*ConflictError](err)
		if _, missing := os.Stat(r.workspace() + "/bulk/b/4"); refused != stays || (missing == nil) != stays {
			t.Errorf("after %s, the commit says %v, and the file %v", script, err, missing)
		}
	}
}

func TestPagingChangesNoOutcome(t *testing.T) {
	pages := 0
	for seed := range uint64(30 / stride()) {
		plain, paged := tell(t, seed, false), tell(t, seed, true)
		if difference := treedump.Difference(strings.Join(plain.said, "\n"), strings.Join(paged.said, "\n")); difference != "" {
			t.Errorf("seed %d:\n%s", seed, difference)
		}
		pages += paged.pages
	}
	if t.Log(pages, "changes were in pages"); pages < 50 {
		t.Error("too little was paged out")
	}
}
