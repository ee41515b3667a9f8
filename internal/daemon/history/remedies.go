package history

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/daemon/report"
	"clawrun/internal/format/contact"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/exchange"
	"clawrun/rollback"
	"clawrun/snapshot"
)

// refusal explains why nothing was rolled back.
func (r *reversal) refusal(cause error) error {
	var conflicts []rollback.Conflict
	if later, is := errors.AsType[*rollback.ConflictError](cause); is {
		conflicts = later.Conflicts
	} else if raced, is := errors.AsType[*snapshot.ConflictError](cause); is && !errors.Is(cause, snapshot.ErrPartlyApplied) {
		for _, conflict := range raced.Conflicts {
			conflicts = append(conflicts, rollback.Conflict{Conflict: conflict})
		}
	}
	switch {
	case errors.Is(cause, snapshot.ErrNoWorkspace):
		return api.Fail(api.Conflicts, "cannot roll back %s: %v; `%s --into DIR` rolls back where it is now or, with a new DIR, restores there what was overwritten or deleted",
			r.subject(), cause, display.CommandLine(append([]string{"rollback"}, r.args...)))
	case len(conflicts) == 0:
		return cannotChange("roll back", r.subject(), cause)
	}
	remedies := r.remedies(conflicts)
	var views []api.Conflict
	for _, conflict := range conflicts {
		views = append(views, report.Conflict(conflict.Conflict, conflict.By))
	}
	problem := "the " + inTheWay(views) + " below have changed since"
	switch {
	case conflicts[0].Operation == "" && conflicts[0].Lasting():
		problem = "it would break what is there now"
	case conflicts[0].InUse():
		problem = "the paths below are in use"
	case r.request.Merge:
		problem += ", in ways that do not merge"
	}
	failure := api.Fail(api.Conflicts, "cannot roll back %s, and nothing was touched: %s", r.subject(), problem)
	if failure.Conflicts = views; r.workspace != nil {
		report.ReadGitConflicts(r.Store, r.workspace.Path(), failure.Conflicts)
	}
	failure.Remedies = remedies
	return failure
}

// remedies returns ways past a refusal. It plans each one first, and offers only those that would work.
// If force would fail for want of a file's content, that becomes the reason of its conflict.
func (r *reversal) remedies(conflicts []rollback.Conflict) (remedies []api.Remedy) {
	offer := func(effect string, argv ...string) {
		remedies = append(remedies, api.Remedy{Command: display.CommandLine(argv), Effect: effect})
	}
	var plan rollback.Plan // This is the last one that was tried.
	var err error
	works := func(amend func(*snapshot.UndoOptions)) bool {
		options := r.options
		amend(&options)
		plan = rollback.Plan{}
		plan, err = rollback.New(r.Store, r.workspace, r.ops, options)
		return err == nil && (options.Merge || plan.Changes.Summary() != snapshot.Summary{})
	}
	r.plan = rollback.Plan{} // The old plan is freed first, since it may be huge.
	if later := r.laterInTheWay(conflicts); len(later) > 0 {
		offer("take back those later operations too", slices.Insert(r.argv(), 1, later...)...)
	} else if id := r.rollbackInTheWay(conflicts); id != "" {
		offer("bring back first what that rollback removed", slices.Insert(r.argv(), 1, id)...)
	}
	if !r.request.Merge && works(func(o *snapshot.UndoOptions) { o.Merge = true }) {
		offer("keep the later edits, which merge cleanly", append(r.argv(), "--merge")...)
	}
	if apart, args := r.exceptions(conflicts); len(apart) > mostNamed {
		offer("take back only some paths", append(r.argv(), "--path", "PATH")...)
	} else if works(func(o *snapshot.UndoOptions) { o.Except = slices.Concat(o.Except, apart) }) && plan.Changes.Summary() != (snapshot.Summary{}) {
		offer("take back all the rest", append(r.argv(), args...)...)
	}
	if !r.request.Force && works(func(o *snapshot.UndoOptions) { o.Force = true }) {
		effect := "save the later changes in history, and overwrite them" + report.Forcing(r.Store, plan.Undoing)
		if r.inside != nil {
			effect += "; only the user can, outside"
		}
		offer(effect, append(r.argv(), "--force")...)
	} else if forced, is := errors.AsType[*rollback.ConflictError](err); is && !r.request.Force {
		explainUnsaved(conflicts, forced.Conflicts)
	}
	if id := conflicts[0].Operation; id != "" {
		offer("see what it changed, to take what you need", "clawrun", "diff", id)
	}
	return remedies
}

// explainUnsaved gives conflicts the reasons of a forced rollback, where those say that history lacks the content.
func explainUnsaved(conflicts, forced []rollback.Conflict) {
	reasons := map[string]string{}
	for _, conflict := range forced {
		if conflict.Unsaved() {
			reasons[conflict.Path] = conflict.Reason
		}
	}
	for i, conflict := range conflicts {
		conflicts[i].Reason = cmp.Or(reasons[conflict.Path], conflict.Reason)
	}
}

const mostNamed = 4

// exceptions returns the absolute paths that conflict, a few at most, and the arguments that leave them out.
func (r *reversal) exceptions(conflicts []rollback.Conflict) (apart, args []string) {
	for i := 0; i < len(conflicts) && len(apart) <= mostNamed; i++ {
		name := r.absolute(r.orItsGitDir(conflicts[i].Path))
		if slices.Contains(apart, name) {
			continue
		}
		apart = append(apart, name)
		if near, err := filepath.Rel(r.request.Dir, name); err == nil && !strings.HasPrefix(near, "..") {
			name = near
		}
		args = append(args, "--except", name)
	}
	return apart, args
}

// laterInTheWay returns a few later operations that, if rolled back too, would let the rollback succeed.
func (r *reversal) laterInTheWay(conflicts []rollback.Conflict) (later []string) {
	for ops := slices.Clone(r.ops); !strings.HasPrefix(r.args[0], "--"); {
		known := len(later)
		for _, conflict := range conflicts {
			if slices.Contains(later, conflict.By) {
				continue
			}
			op, err := r.Store.Find(conflict.By, r.sees)
			if later, ops = append(later, op.ID), append(ops, op); err != nil || len(later) > mostNamed {
				return nil
			}
		}
		_, err := rollback.New(r.Store, r.workspace, rollback.InOrder(r.Store, ops), r.options)
		if err == nil {
			return later
		}
		more, is := errors.AsType[*rollback.ConflictError](err)
		if !is || len(later) == known {
			break
		}
		conflicts = more.Conflicts
	}
	return nil
}

// rollbackInTheWay returns a later rollback that removed something which this one needs, such as git's objects, or "".
func (r *reversal) rollbackInTheWay(conflicts []rollback.Conflict) string {
	if conflicts[0].Operation != "" || !conflicts[0].Lasting() || len(r.ops) == 0 || strings.HasPrefix(r.args[0], "--") {
		return ""
	}
	later := slices.DeleteFunc(rollback.After(r.Store, r.ops[0]), func(op snapshot.Operation) bool {
		return op.Kind != snapshot.KindRollback || !stands(op) || !r.sees(op)
	})
	for _, op := range later[:min(len(later), mostNamed)] {
		if _, err := rollback.New(r.Store, r.workspace, append([]snapshot.Operation{op}, r.ops...), r.options); err == nil {
			return op.ID
		}
	}
	return ""
}

// notUndone names what the chosen commands did besides changing files.
func (r *reversal) notUndone() (rest []string) {
	var contacts []string
	var databases []dbimage.Summary
	var requests exchange.List
	running := map[string]bool{}
	for _, c := range r.Commands.Running() {
		running[c.Request.ID] = c != r.inside
	}
	for _, op := range r.ops {
		if op.RevertedBy == "" || r.request.Select == api.ByID {
			contacts, databases = append(contacts, report.Reach(op).Unseen()...), append(databases, op.Databases...)
			requests = op.Requests.With(requests)
		}
		if ranSudo(op) {
			rest = append(rest, op.ID+", which "+sudoIsFinal)
		}
		for _, id := range []string{op.ID, op.Job} {
			if running[id] {
				rest, running[id] = append(rest, fmt.Sprintf("the processes of %s, which are still running; `clawrun ps` lists them", id)), false
			}
		}
		if op.Continued && r.request.Select != api.OfJob && slices.ContainsFunc(rollback.OfJob(r.Store, op), func(part snapshot.Operation) bool {
			return part.RevertedBy == "" && part.Summary != snapshot.Summary{} && !slices.ContainsFunc(r.ops, func(chosen snapshot.Operation) bool { return chosen.ID == part.ID })
		}) {
			rest = append(rest, fmt.Sprintf("what %[1]s wrote later, which is in operations of its own; `rollback --job %[1]s` takes back all of it", op.ID))
		}
	}
	for i, left := range r.plan.Left {
		if i == mostNamed {
			rest = append(rest, fmt.Sprintf("%d more paths that tools make again", len(r.plan.Left)-i))
			break
		}
		rest = append(rest, fmt.Sprintf("the changes to %s, which stays as it is (%s); the tool that made it can make it again", display.Word(left.Path), left.Reason))
	}
	if len(r.plan.Unchecked) > 0 {
		rest = append(rest, fmt.Sprintf("any later edit within the old bytes of %s, which history did not read", firstOf(r.plan.Unchecked)))
	}
	rest = slices.Concat(rest, contact.Describe(contacts, databases), requests.NotUndone())
	if r.options.Elsewhere && slices.ContainsFunc(r.ops, func(op snapshot.Operation) bool { return len(op.Roots) > 0 }) {
		rest = append(rest, "any changes outside the workspace")
	}
	return rest
}

func (r *reversal) notePlan() {
	note := func(format string, paths []string) {
		if len(paths) > 0 {
			r.notes = append(r.notes, fmt.Sprintf(format, firstOf(paths)))
		}
	}
	kept := "kept"
	if r.request.DryRun {
		kept = "would keep"
	}
	note(kept+" the directory %s for the files that were put there later", r.plan.Kept)
	note(kept+" the git objects in %s, since later work needs some of them", r.plan.Spared)
	note("%s goes back to its old name as it is now: it had only been moved, so its old content is not in history", r.plan.Unsaved)
	note(kept+" the sequence %s where later use has left it, so that it hands out no value twice", r.plan.Advanced)
	gave := "gave"
	if r.request.DryRun {
		gave = "would give"
	}
	note(gave+" %s the current time, since a later build stays and would look up to date; --keep-times restores old times", r.plan.Retimed)
}

func unlinkedNotes(applied snapshot.Applied) []string {
	if len(applied.Unlinked) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s is back as a separate copy: the file that it was a hard link to has changed or gone", firstOf(applied.Unlinked))}
}

func firstOf(paths []string) string {
	if len(paths) == 1 {
		return fmt.Sprintf("%q", paths[0])
	}
	return fmt.Sprintf("%q (and %d more)", paths[0], len(paths)-1)
}
