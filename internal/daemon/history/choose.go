package history

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/rollback"
	"clawrun/snapshot"
)

// choice is the operations that a rollback is about.
type choice struct {
	ops []snapshot.Operation // newest first
	// args are the arguments of `rollback` that would choose the same operations.
	args  []string
	notes []string
	// skipped has the newer operations that undo passed over. With doubtful, one of them may have changed a database.
	skipped  []api.Skipped
	doubtful bool
}

func (r *reversal) choose() (c choice, err error) {
	a, request := r.asker, r.request
	if len(request.Args) == 0 {
		return c, api.Fail(api.Misused, "no operation is named; `clawrun log` lists the IDs")
	}
	switch argument := request.Args[0]; request.Select {
	case api.ByID:
		c, err = a.chooseByID(request.Args)
	case api.After:
		c, err = a.chooseAfter(argument)
	case api.OfRun:
		var run string
		if run, err = a.findRun(argument); err == nil {
			c = a.whole(run, choice{ops: rollback.OfRun(a.Store, run), args: []string{"--run", run}})
			c.notes = append(c.notes, a.stillRunning(func(other *api.Run) bool { return other.Run == run })...)
		}
	case api.OfJob:
		var part snapshot.Operation
		if part, err = a.findEnded(argument); err == nil {
			c = a.whole(cmp.Or(part.Job, part.ID), choice{ops: rollback.OfJob(a.Store, part), args: []string{"--job", part.ID}})
		}
	case api.LastRun:
		workspace := a.workspaceOr(argument)
		if c.ops = r.lastRun(workspace); len(c.ops) > 0 {
			c = a.whole(c.ops[0].Run, choice{ops: c.ops, args: []string{"--run", c.ops[0].Run}})
		}
		// A newer run is not chosen until it has changed something, yet it may be the one that was meant.
		c.notes = append(c.notes, a.stillRunning(func(other *api.Run) bool {
			return other.Workspace == workspace && other.Run != "" && (len(c.ops) == 0 || other.Run == c.ops[0].Run || a.startedAfter(other.ID, c.ops[0]))
		})...)
	case api.LastCommand:
		if c = r.lastChange(a.workspaceOr(argument)); len(c.ops) == 0 && a.inside == nil {
			c.notes = append(c.notes, r.whereElse(argument)...)
		}
	case api.LastUndo:
		c = choiceOf(r.lastUndo(a.workspaceOr(argument)))
	default:
		err = api.Fail(api.Misused, "clawrund does not know the selection %q; run `clawrun stop`, and try again", request.Select)
	}
	c.ops = slices.DeleteFunc(c.ops, func(op snapshot.Operation) bool { return !a.sees(op) })
	return c, err
}

func (r *reversal) whereElse(workspace string) []string {
	if workspace == "" {
		return r.elsewhereHint(r.request.Dir)
	}
	return r.moveHint(workspace)
}

// moveHint suggests --into if this workspace has no history and another workspace's directory is gone, as after a move.
func (a asker) moveHint(workspace string) (notes []string) {
	seen := map[string]bool{"": true}
	for op := range a.Store.Notable() {
		if op.Workspace == workspace {
			return nil
		} else if seen[op.Workspace] {
			continue
		}
		seen[op.Workspace] = true
		if _, err := os.Lstat(op.Workspace); notes == nil && os.IsNotExist(err) {
			notes = []string{fmt.Sprintf("%s was moved or deleted; if this is it, `%s` takes back its last change",
				display.Word(op.Workspace), display.CommandLine([]string{"rollback", op.ID, "--into", workspace}))}
		}
	}
	return notes
}

func choiceOf(ops []snapshot.Operation) (c choice) {
	for _, op := range ops {
		c.ops, c.args = append(c.ops, op), append(c.args, op.ID)
	}
	return c
}

func (a asker) workspaceOr(named string) string {
	if a.inside != nil {
		return a.inside.Request.Workspace
	}
	return named
}

func (a asker) whole(group string, c choice) choice {
	if !a.Store.Whole(group) {
		c.notes = append(c.notes, fmt.Sprintf("the earliest changes of %s have expired, and stay", display.Word(group)))
	}
	return c
}

// stillRunning has a note for each wanted command that can still write. It leaves out the one that asks, and whole agents.
func (a asker) stillRunning(wanted func(*api.Run) bool) (notes []string) {
	for _, running := range a.Commands.Running() {
		request := running.Request
		if request.Agent != nil || request.DryRun || a.inside != nil && request.ID == a.inside.Request.ID || !wanted(request) {
			continue
		}
		if op, err := a.Store.Find(request.ID); err == nil && a.sees(op) && len(notes) < mostNamed {
			notes = append(notes, fmt.Sprintf("%s of the run %s is still running, and what it has yet to save is not taken back; once `clawrun ps` no longer lists it, run `%s`",
				op.ID, display.Word(request.Run), display.CommandLine([]string{"rollback", "--run", request.Run})))
		}
	}
	return notes
}

func (a asker) startedAfter(id string, other snapshot.Operation) bool {
	op, err := a.Store.Find(id)
	return err == nil && op.Started.After(other.Started)
}

func (a asker) findEnded(prefix string) (snapshot.Operation, error) {
	op, err := a.find(api.Ref{Prefix: prefix})
	switch {
	case err != nil:
	case op.State == snapshot.StateHeld:
		err = api.Fail(api.Misused, "%[1]s is held, so none of it is in the workspace; `clawrun reject %[1]s` discards it", op.ID)
	case op.State == snapshot.StateRunning && op.Kind == snapshot.KindBrowser:
		err = api.Fail(api.Conflicts, "%s is the managed browser, which is still open, and nothing was touched; run `clawrun browser close` first", op.ID)
	case op.State == snapshot.StateRunning:
		// The operation may have been interrupted mid-commit, and locking its workspace finishes that commit.
		if workspace, failure := a.Store.Lock(op.Workspace, op.Roots...); failure == nil {
			workspace.Unlock()
		}
		if op, err = a.find(api.Ref{Prefix: op.ID}); err == nil && op.State == snapshot.StateRunning {
			err = api.Fail(api.Misused, "%s is still running; roll it back once it has ended", op.ID)
		}
	}
	return op, err
}

func (a asker) chooseByID(prefixes []string) (choice, error) {
	var ops []snapshot.Operation
	for _, prefix := range prefixes {
		op, err := a.findEnded(prefix)
		if err != nil {
			return choice{}, err
		}
		ops = append(ops, op)
	}
	return choiceOf(rollback.InOrder(a.Store, ops)), nil
}

func (a asker) chooseAfter(prefix string) (choice, error) {
	last, err := a.find(api.Ref{Prefix: prefix})
	switch {
	case err != nil:
	case last.Workspace == "":
		err = api.Fail(api.Misused, "%s ran in no workspace; give --to an operation of the workspace to take back", last.ID)
	case !a.Store.WholeSince(last.Ended):
		err = api.Fail(api.Expired, "some operations after %s have expired, so there is no way back to it; name the operations to roll back", last.ID)
	default:
		return choice{ops: rollback.After(a.Store, last), args: []string{"--to", last.ID}}, nil
	}
	return choice{}, err
}

// roots returns the workspace of the choice's newest change, and the other directories that it changed.
func (c choice) roots() (workspace string, others []string) {
	for _, op := range c.ops {
		if op.State != snapshot.StateCommitted || !op.Wrote {
			continue
		}
		workspace = cmp.Or(workspace, op.Workspace)
		others = append(others, op.AllRoots()...)
	}
	return workspace, slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(others))), func(root string) bool { return root == workspace })
}
