package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"clawrun/internal/api"
	"clawrun/internal/base/treedump"
)

// modelRun drives the programs and the model side by side.
type modelRun struct {
	*rapid.T
	machine
	// inHome has the first letters of the model's paths that lie in home, and not in the workspace.
	inHome  string
	history modelHistory
	// undisturbed is the first operation since which nobody has edited anything outside.
	undisturbed int
	written     int
	outcomes    map[string]int
}

// Over random commands, outside edits, collections, restarts and rollbacks in any
// order, each rollback is done or refused as the model says, and leaves the model's tree.
// That tree lies in the workspace alone, or partly in a home that is beside the workspace or around it.
func TestHistoryAgreesWithTheModel(t *testing.T) {
	m, outcomes := newMachine(t), map[string]int{}
	seeded(t, func(t *rapid.T) {
		r := &modelRun{T: t, machine: m, outcomes: outcomes}
		switch pick(t, "home", []string{"unused", "beside", "around"}) {
		case "beside":
			r.inHome = "be"
		case "around":
			r.inHome, r.workspace = "be", m.dir+"/home/ws"
		}
		m.run(t, "sh", "-ec", "mkdir -p ~/ws; rm -rf ~/b ~/e; find . ~/ws -mindepth 1 -delete; clawrun gc --older-than 0")
		r.outside()
		r.command()
		steps := []func(){r.command, r.command, r.command, r.command, r.outside, r.rollBackSome, r.rollBackSome, r.rollBackSome, r.rollBackPath, r.force, r.goBack, r.upkeep}
		for _, step := range rapid.SliceOfN(uniform(len(steps)), 8, 16).Draw(t, "steps") {
			steps[step]()
		}
		m.run(t, "clawrun", "fsck")
	})
	leastOutcomes := 7
	if testing.Short() {
		leastOutcomes = 6
	}
	if t.Log(outcomes); len(outcomes) < leastOutcomes {
		t.Error("some outcomes never came up")
	}
}

// uniform draws below n evenly, where rapid would favour the ends.
func uniform(n int) *rapid.Generator[int] {
	return rapid.Map(rapid.SliceOfN(rapid.Bool(), 8, 8), func(bits []bool) (value int) {
		for _, bit := range bits {
			if value *= 2; bit {
				value++
			}
		}
		return value % n
	})
}

func pick[T any](t *rapid.T, label string, from []T) T {
	return from[uniform(len(from)).Draw(t, label)]
}

var modelPaths = []string{"a", "b", "c", "d", "e", "a/x", "a/y", "b/x", "b/y", "a/x/z", "b/x/z"}

// edits returns a script of a few edits, each of which may fail. None is aimed at or above a spared path.
func (r *modelRun) edits(spared []string) string {
	var script strings.Builder
	for range 1 + uniform(3).Draw(r.T, "edits") {
		name, other := pick(r.T, "path", modelPaths), pick(r.T, "other", modelPaths)
		edit := pick(r.T, "edit", []string{
			`mkdir -p $(dirname $1); printf $3 >$1`, `mkdir -p $(dirname $1); printf $3 >$1`, `rm -rf $1; printf $3 >$1`, `rm -rf $1`,
			`mkdir -p $1`, `test -f $1 && chmod 600 $1`, `ln -sfT /nowhere/$3 $1`, `mv -T $1 $2`,
		})
		if r.written++; !slices.ContainsFunc(spared, func(own string) bool { return atOrBelow(own, name) || atOrBelow(own, other) }) {
			fmt.Fprintf(&script, "set -- %s %s text%d; %s\n", r.place(name), r.place(other), r.written, edit)
		}
	}
	return "exec 2>/dev/null\n" + script.String() + "exit 0"
}

// place returns where one of the model's paths really is.
func (r *modelRun) place(name string) string {
	if strings.Contains(r.inHome, name[:1]) {
		return r.dir + "/home/" + name
	}
	return name
}

func (r *modelRun) now() modelTree {
	tree := readModelTree(r, r.workspace)
	for name, what := range readModelTree(r, r.dir+"/home") {
		if r.place(name) != name {
			tree[name] = what
		}
	}
	return tree
}

// exact describes every detail of the workspace and of home.
func (r *modelRun) exact() string {
	if r.inHome == "" {
		return r.tree(r)
	}
	return r.tree(r) + describe(r, r.dir+"/home", treedump.Exact)
}

func (r *modelRun) wantExactly(want, when string) {
	r.Helper()
	if difference := treedump.Difference(want, r.exact()); difference != "" {
		r.Fatalf("the tree is wrong %s:\n%s", when, difference)
	}
}

func (r *modelRun) command() {
	before, script, mode := r.now(), r.edits(nil), pick(r.T, "mode", modes)
	if r.inHome != "" {
		mode = "staged" // A live command cannot write to home.
	}
	id, held := r.mayBeHeld(r, mode, script)
	r.Log(id, mode, script)
	for _, name := range (modelOperation{before: before, after: r.now()}).changed() {
		if held || r.place(name) != name {
			r.Fatalf("%s was changed without approval", name)
		}
	}
	if held {
		// An approval opens a new directory in home, and the model wants every change there held.
		r.run(r, "sh", "-ec", `clawrun approve $1; ! clawrun grants | grep -q path || clawrun revoke path`, "sh", id)
		r.outcomes["approved"]++
	}
	if op := (modelOperation{id: id, before: before, after: r.now()}); len(op.changed()) > 0 {
		r.history = append(r.history, op)
	}
}

// outside leaves alone the files that were only moved, whose content history does not have.
func (r *modelRun) outside() {
	var spared []string
	for name, what := range r.now() {
		if slices.ContainsFunc(r.history, func(op modelOperation) bool { return slices.Contains(op.moved(), token(what)) }) {
			spared = append(spared, name)
		}
	}
	script := r.edits(spared)
	r.Log("outside", script)
	r.run(r, "sh", "-c", script)
	r.undisturbed = len(r.history)
}

// rollback runs one twice, and wants the second to change nothing. It returns the first's exit status.
func (r *modelRun) rollback(args ...string) int {
	op, exact := modelOperation{before: r.now()}, r.exact()
	command := r.machine.command("rollback", append([]string{"--json"}, args...)...)
	output, _ := command.Output()
	code, result := command.ProcessState.ExitCode(), decode[api.RolledBack](r, string(output))
	r.Log("rollback", args, strings.Join(strings.Fields(string(output)), " "))
	outcome := fmt.Sprint(code, " ", result.Result)
	if len(result.Overwritten) > 0 {
		outcome += " by force"
	}
	r.outcomes[outcome]++
	if result.Result != api.RollbackDone {
		r.wantExactly(exact, "after a rollback that was not done")
		return code
	}
	if op.id, op.after = result.ID, r.now(); !result.Partial {
		op.reverts = result.Reverts
	}
	r.history, exact = append(r.history, op), r.exact()
	r.run(r, "rollback", args...)
	r.wantExactly(exact, "after the same rollback again")
	return code
}

func (r *modelRun) want(code, wantCode int, want modelTree) {
	r.Helper()
	if now := r.now(); code != wantCode || !maps.Equal(now, want) {
		r.Fatalf("the rollback exited %d and left\n%q\nbut the model has %d and\n%q", code, now, wantCode, want)
	}
}

// undoes wants a rollback of these operations, oldest first, to come out as in the model.
func (r *modelRun) undoes(ops []modelOperation, wanted func(string) bool, args ...string) {
	before, after, wantCode, mayRefuse := r.now(), r.now(), 0, false
	for _, op := range slices.Backward(ops) {
		mayRefuse = mayRefuse || after.lacksMoved(op) // it need not come back from a later deletion
		if args = append(args, op.id); op.expired {
			wantCode = 2
		} else if wantCode == 0 && r.history.stands(op.id) && !after.undo(op, wanted) {
			wantCode = 1
		}
	}
	code := r.rollback(args...)
	if code == 1 && wantCode == 0 && mayRefuse {
		return
	}
	if wantCode != 0 {
		after = before
	}
	r.want(code, wantCode, after)
}

func (r *modelRun) rollBackSome() {
	if len(r.history) == 0 {
		return
	}
	ops := []modelOperation{pick(r.T, "operation", r.history)}
	if uniform(3).Draw(r.T, "several") == 0 {
		ops = slices.DeleteFunc(slices.Clone(r.history), func(op modelOperation) bool {
			return op.expired || !r.history.stands(op.id) || len(op.reverts) > 0 || rapid.Bool().Draw(r.T, "left out")
		})
	}
	if len(ops) > 0 {
		r.undoes(ops, func(string) bool { return true })
	}
}

// standing returns an operation that changed something and can be rolled back, if there is one.
func (r *modelRun) standing() (op modelOperation, found bool) {
	ops := slices.DeleteFunc(slices.Clone(r.history), func(op modelOperation) bool { return op.expired || !r.history.stands(op.id) || len(op.changed()) == 0 })
	if len(ops) == 0 {
		return op, false
	}
	return pick(r.T, "operation", ops), true
}

func (r *modelRun) rollBackPath() {
	if op, found := r.standing(); found && len(op.moved())+len(op.reverts) == 0 {
		top := pick(r.T, "path", op.changed())[:1]
		r.undoes([]modelOperation{op}, func(name string) bool { return atOrBelow(name, top) }, "--path", r.place(top))
	}
}

// force wants all of the operation's paths back, and nothing else changed but what is above or below them.
func (r *modelRun) force() {
	op, found := r.standing()
	if !found {
		return
	}
	before := r.now()
	code := r.rollback("--force", op.id)
	want := r.now()
	for _, name := range (modelOperation{before: before, after: want}).changed() {
		if !slices.ContainsFunc(op.changed(), func(own string) bool { return atOrBelow(own, name) || atOrBelow(name, own) }) {
			r.Fatalf("%s was changed, and is none of the operation's", name)
		}
	}
	for _, name := range op.changed() {
		if own, mode, _ := strings.Cut(op.before[name], " "); own == token(op.after[name]) { // only its mode is the operation's
			if strings.Contains(before[name], " ") {
				want[name] = token(before[name]) + " " + mode
			}
		} else if op.before[name] != "" {
			want[name] = op.before[name]
		} else if op.after[name] != modelDir || len(want.below(name)) == 0 {
			delete(want, name)
		}
	}
	r.want(code, 0, want)
}

func (r *modelRun) goBack() {
	if ops := r.history[r.undisturbed:]; len(ops) > 0 {
		if last := pick(r.T, "last", ops); !last.expired {
			r.want(r.rollback("--to", last.id), 0, last.after)
		}
	}
}

func (r *modelRun) upkeep() {
	if uniform(4).Draw(r.T, "restart") == 0 {
		r.run(r, "clawrun", "stop")
	}
	r.run(r, "clawrun", "gc", "--max-size", fmt.Sprintf("%dKiB", 1+uniform(4).Draw(r.T, "KiB")))
	kept := decode[[]api.Operation](r, r.run(r, "clawrun", "log", "--all", "--json"))
	for i, op := range r.history {
		at := slices.IndexFunc(kept, func(listed api.Operation) bool { return listed.ID == op.id })
		if r.history[i].expired = at < 0; at < 0 && i > 0 && !r.history[i-1].expired {
			r.Fatalf("%s has expired before an older operation", op.id)
		} else if at >= 0 && r.history.stands(op.id) != (kept[at].RolledBackBy == "") {
			r.Fatalf("the log has %s rolled back by %q, and the model disagrees", op.id, kept[at].RolledBackBy)
		}
	}
}
