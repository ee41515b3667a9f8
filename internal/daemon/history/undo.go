package history

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/daemon/report"
	"clawrun/internal/format/dbimage"
	"clawrun/rollback"
	"clawrun/snapshot"
)

// isCallers reports whether an operation is the caller's to undo. A run has only its own, and those of
// its conversation's earlier requests, since "undo that" is a request too.
// The user has them all, since every agent works for them.
func (r *reversal) isCallers(op snapshot.Operation) bool {
	return r.request.Run == "" || op.Run == r.request.Run || slices.Contains(r.earlierRuns, op.Run)
}

// changesWork reports whether an operation changed more than what tools make again.
func (r *reversal) changesWork(op snapshot.Operation) bool {
	if _, known := r.isWork[op.ID]; !known {
		r.isWork[op.ID] = op.Summary != snapshot.Summary{} && !r.Store.OnlyByproducts(op.ID, r.rebuildable(op))
	}
	return r.isWork[op.ID]
}

func stands(op snapshot.Operation) bool {
	return op.State == snapshot.StateCommitted && op.RevertedBy == "" && op.Summary != snapshot.Summary{}
}

// commandsIn yields the commands and edits that changed a workspace, newest first, and whether each is still to be undone.
// It marks in done those of which a rollback has left only what tools make again.
func (r *reversal) commandsIn(workspace string, done map[string]bool) iter.Seq2[snapshot.Operation, bool] {
	return func(yield func(snapshot.Operation, bool) bool) {
		for op := range r.Store.Notable() {
			switch {
			case op.Workspace != workspace, op.State != snapshot.StateCommitted:
			case op.Kind != snapshot.KindRollback:
				if !yield(op, stands(op) && !done[op.ID]) {
					return
				}
			case op.RevertedBy == "" && op.Partial && !isNarrowed(op):
				for _, id := range op.Reverts {
					done[id] = true
				}
			}
		}
	}
}

// lastChange chooses the caller's newest real change in a workspace, and says what it passed on the way.
func (r *reversal) lastChange(workspace string) (c choice) {
	var newest []snapshot.Operation
	done, hasOwn := map[string]bool{}, false
	for op, standing := range r.commandsIn(workspace, done) {
		switch {
		case op.Job != "":
		case !standing:
			hasOwn = hasOwn || r.request.Run != "" && r.isCallers(op) && r.changesWork(op)
		case r.isCallers(op) && r.changesWork(op):
			c = choiceOf([]snapshot.Operation{op})
		case newest == nil && r.changesWork(op):
			newest = []snapshot.Operation{op}
		}
		if len(c.ops) > 0 {
			break
		}
	}
	// A run that has never changed anything here can only have been asked to undo the user's last command.
	if len(c.ops) == 0 && !hasOwn && newest != nil && newest[0].Run == "" {
		c = choiceOf(newest)
	}
	r.explainSkips(&c, workspace, done)
	return c
}

// isNarrowed reports whether a rollback was asked for only some paths, or for another directory.
func isNarrowed(op snapshot.Operation) bool {
	return slices.ContainsFunc(op.Argv, func(word string) bool { return word == "--path" || word == "--except" || word == "--into" })
}

// explainSkips lists the operations that are newer than the choice, and that the caller might have meant.
func (r *reversal) explainSkips(c *choice, workspace string, done map[string]bool) {
	const mostWithoutChoice = 200
	// undoneAt has, for each operation that was rolled back, how many of the services had been found by then.
	undoneAt, jobs, services, looked := map[string]int{}, map[string]bool{}, 0, 0
	for op := range r.Store.Operations() {
		if looked++; len(c.ops) > 0 && op.ID == c.ops[0].ID || len(c.ops) == 0 && looked > mostWithoutChoice {
			break
		} else if op.Workspace != workspace {
			continue
		}
		for _, id := range op.Reverts {
			undoneAt[id] = services
		}
		// Whoever undid this operation has already gone past the commands after it, and is not asked about those again.
		if op.Kind == snapshot.KindRollback || op.RevertedBy != "" || done[op.ID] {
			if found, undone := undoneAt[op.ID]; undone && op.Kind != snapshot.KindRollback && r.isCallers(op) && r.changesWork(op) {
				services = min(services, found)
			}
			continue
		}
		reason, detail := r.whySkipped(op)
		if reason == "" || reason == api.SkippedJob && jobs[op.Job] {
			continue
		}
		if jobs[op.Job] = true; reason == api.SkippedIrreversible && (ranSudo(op) || len(report.Reach(op).NotUndone()) > 0) {
			services++
		}
		c.skipped = append(c.skipped, api.Skipped{ID: op.ID, Command: report.CommandOf(op), Reason: reason, Detail: detail})
	}
	c.doubtful = services > 0
}

// whySkipped returns "" for an operation that nobody would miss, such as a command that only read.
func (r *reversal) whySkipped(op snapshot.Operation) (reason api.SkipReason, detail string) {
	byID := fmt.Sprintf("; `rollback %s` takes it back", op.ID)
	reach := report.Reach(op)
	notUndone := strings.Join(reach.NotUndone(), "; ")
	switch {
	case op.Kind == snapshot.KindAccess:
	case !r.isCallers(op):
		if !stands(op) || op.Job != "" || !r.changesWork(op) {
			return "", ""
		} else if op.Run == "" {
			return api.SkippedOtherRun, "it is not part of this run" + byID
		}
		return api.SkippedOtherRun, "it is part of the run " + display.Word(op.Run) + byID
	case op.State == snapshot.StateHeld:
		return api.SkippedHeld, fmt.Sprintf("it is held, so none of it is in the workspace; `clawrun reject %s` discards it", op.ID)
	case op.Job != "":
		if stands(op) && r.changesWork(op) {
			return api.SkippedJob, fmt.Sprintf("it is what a job wrote later; `rollback --job %s` takes back all of that job", op.Job)
		} else if notUndone != "" {
			return api.SkippedJob, "it is what a job did later, and clawrun cannot undo " + notUndone
		}
	case ranSudo(op):
		return api.SkippedIrreversible, "it " + sudoIsFinal
	case slices.ContainsFunc(op.Contacts, api.IsEngine):
		return api.SkippedIrreversible, "it used Docker, and clawrun cannot undo " + api.BeyondHistory
	case op.Requests.HasWrites():
		return api.SkippedIrreversible, "clawrun cannot undo " + notUndone
	case len(reach.Services()) > 0, len(reach.Unseen()) > 0 && !stands(op):
		return api.SkippedIrreversible, "it reached " + strings.Join(reach.Unseen(), ", ") + ", and clawrun cannot undo what it did there"
	case notUndone != "":
		return api.SkippedIrreversible, "clawrun cannot undo " + notUndone
	case stands(op) && dbimage.Count(op.Databases)[dbimage.Moved] > 0:
		return api.SkippedSequences, "it only moved sequences in the database, and left its tables as they were" + byID
	case stands(op):
		return api.SkippedRebuildable, "it changed only what tools make again" + byID
	}
	return "", ""
}

// skipNotes names a few of the skipped operations for each reason.
func skipNotes(skipped []api.Skipped) (notes []string) {
	const longestCommand = 60
	named := map[api.SkipReason]int{}
	for _, s := range skipped {
		if named[s.Reason]++; named[s.Reason] > mostNamed {
			continue
		}
		if runes := []rune(s.Command); len(runes) > longestCommand {
			s.Command = string(runes[:longestCommand]) + "..."
		}
		notes = append(notes, fmt.Sprintf("skipped %s, `%s`: %s", s.ID, s.Command, s.Detail))
	}
	if more := len(skipped) - len(notes); more > 0 {
		notes = append(notes, fmt.Sprintf("skipped %d more, which --json lists", more))
	}
	return notes
}

// lastRun chooses a workspace's part of the caller's run. If that has changed nothing, as when
// the user has just asked their agent to undo, it chooses the newest run that has, and prefers one of the same conversation.
func (r *reversal) lastRun(workspace string) []snapshot.Operation {
	run := ""
	for op, standing := range r.commandsIn(workspace, map[string]bool{}) {
		if !standing || op.Run == "" || run != "" && !r.isCallers(op) || !r.changesWork(op) {
			continue
		}
		if run = op.Run; r.isCallers(op) {
			break
		}
	}
	if run == "" {
		return nil
	}
	return slices.DeleteFunc(rollback.OfRun(r.Store, run), func(op snapshot.Operation) bool { return op.Workspace != workspace })
}

// lastUndo chooses the caller's last undo. A test run since then does not end what there is to redo.
func (r *reversal) lastUndo(workspace string) []snapshot.Operation {
	return rollback.LastUndoAmong(r.Store, workspace, func(op snapshot.Operation) bool {
		return r.isCallers(op) && (op.Kind == snapshot.KindRollback || r.changesWork(op))
	})
}
