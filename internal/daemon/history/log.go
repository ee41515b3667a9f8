package history

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/dbpatch"
	"clawrun/internal/daemon/gitpatch"
	"clawrun/internal/daemon/report"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/policy/intent"
	"clawrun/snapshot"
)

// log lists operations, newest first.
func (a asker) log(query *api.Log) (reply api.Reply, err error) {
	if query.Run != "" {
		if query.Run, err = a.findRun(query.Run); err != nil {
			return reply, err
		}
	}
	ops := a.Store.Consequential()
	if query.Held {
		ops = slices.Values(a.Store.Held())
	} else if query.All {
		ops = a.Store.Operations()
	}
	if query.Before != "" {
		later, err := a.find(api.Ref{Prefix: query.Before})
		if err != nil {
			return reply, err
		}
		ops = before(later, ops)
	}
	var unread []string
	for op := range ops {
		if len(reply.Operations) == query.Limit {
			break
		}
		if op.Kind == snapshot.KindAccess && !query.Held && !query.All {
			continue // It is a question, and no change.
		}
		if op.Step != nil && !query.All && query.Run == "" && !report.Step(op.Step).IsSetback() {
			continue
		}
		if a.inside != nil {
			op.Request = "" // The request is left out, so that a command cannot learn the user's words by searching for them.
		}
		if isAsking := a.inside != nil && op.ID == a.inside.Request.ID && op.State == snapshot.StateRunning; isAsking || !a.sees(op) || !matches(op, query) {
			continue
		}
		if len(query.Paths) > 0 && !changedObject(op, query) {
			found, err := a.changedAny(op, query)
			if err != nil {
				unread = append(unread, op.ID)
			}
			if !found {
				continue
			}
		}
		// An operation of an earlier release has to be read in full to tell what it did in git.
		const mostReread = 200
		if len(reply.Operations) < mostReread {
			op = a.Store.WithGit(op)
		}
		reply.Operations = append(reply.Operations, report.Operation(op))
	}
	if gaps := a.Store.Gaps(); gaps > 0 {
		reply.Notes = append(reply.Notes, "the journal is damaged, so operations may be missing here; `clawrun fsck` says more")
	}
	if len(unread) > 0 {
		reply.Notes = append(reply.Notes, fmt.Sprintf("left out %s, whose changes cannot be read; `clawrun fsck` says more", firstOf(unread)))
	}
	return reply, nil
}

// before yields what follows later in ops, from its workspace. Without a workspace, only a run ties commands together.
func before(later snapshot.Operation, ops iter.Seq[snapshot.Operation]) iter.Seq[snapshot.Operation] {
	return func(yield func(snapshot.Operation) bool) {
		passed := false
		for op := range ops {
			related := op.Workspace == later.Workspace && (op.Workspace != "" || op.Run == later.Run)
			if passed && related && op.Job == "" && op.Kind != snapshot.KindAccess && op.Kind != snapshot.KindStep && !yield(op) {
				return
			}
			passed = passed || op.ID == later.ID
		}
	}
}

func matches(op snapshot.Operation, query *api.Log) bool {
	if query.Deleted && op.Summary.Deleted == 0 && !anyObject(op, dbimage.Effect.Loses) {
		return false
	} else if query.Run != "" && op.Run != query.Run || op.State != snapshot.StateRunning && op.Ended.Before(query.Since) {
		return false
	}
	if query.User != "" && op.User != query.User || !query.Until.IsZero() && !op.Started.Before(query.Until) {
		return false
	} else if query.Risk != "" && intent.Level(op.Verdict.Risk).Rank() < intent.Level(query.Risk).Rank() {
		return false
	}
	return query.Text == "" || hasObjectLike(op, query.Text) || slices.ContainsFunc([]string{cmp.Or(op.Line, strings.Join(op.Argv, " ")), report.CommandOf(op), op.Intent, op.Request}, func(text string) bool {
		return strings.Contains(strings.ToLower(text), strings.ToLower(query.Text))
	})
}

func (a asker) changedAny(op snapshot.Operation, query *api.Log) (bool, error) {
	var paths []string
	for _, p := range query.Paths {
		paths = append(paths, p.Absolute)
	}
	if !slices.ContainsFunc(paths, op.MayTouch) {
		return false, nil
	}
	changes, err := a.Store.Changes(op.ID)
	for effect := range changes.Effects() {
		if (!query.Deleted || effect.Kind == snapshot.Deleted) && report.Touches(op, effect, func(absolute string) bool { return safefs.WithinAny(absolute, paths) }) {
			return true, nil
		}
	}
	return false, err
}

// findRun returns the run with this ID, or else the one whose ID starts with it.
func (a asker) findRun(prefix string) (string, error) {
	runs := map[string]bool{}
	for op := range a.Store.Operations() {
		if !a.sees(op) || prefix == "" || !strings.HasPrefix(op.Run, prefix) {
			continue
		}
		if runs[op.Run] = true; op.Run == prefix {
			return prefix, nil
		}
	}
	switch names := slices.Sorted(maps.Keys(runs)); len(names) {
	case 0:
		return "", api.Fail(api.UnknownID, "no operation that is still kept is of the run %q; `clawrun log` shows the runs, which CLAWRUN_RUN names", prefix)
	case 1:
		return names[0], nil
	default:
		return "", api.Fail(api.UnknownID, "several runs match %q (%s and %s among them); give more of the name", prefix, display.Word(names[0]), display.Word(names[1]))
	}
}

func (a asker) findWithChanges(ref api.Ref) (op snapshot.Operation, changes snapshot.ChangeSet, err error) {
	if op, err = a.find(ref); err == nil {
		changes, err = report.ChangesOf(a.Store, op)
	}
	return a.Store.WithGit(op), changes, err
}

// show sends an operation and its changes, and then returns the operation.
func (a asker) show(ref api.Ref) (api.Reply, error) {
	op, changes, err := a.findWithChanges(ref)
	reply := api.Reply{Operations: []api.Operation{a.inFull(op)}}
	if err == nil {
		err = a.send(reply)
	}
	if err == nil {
		err = report.SendChanges(a.send, op.Databases, a.visible(op, changes.Outline(), nil))
	}
	return reply, err
}

// diff sends an operation's patch or the sizes of its changes, and then returns the operation.
func (a asker) diff(request *api.Diff) (api.Reply, error) {
	op, changes, err := a.findWithChanges(request.Ref)
	if err != nil {
		return api.Reply{}, err
	}
	reply := api.Reply{Operations: []api.Operation{report.Operation(op)}}
	paths := resolve(request.Paths, op.Workspace)
	reading, listed := gitpatch.Reading{Home: request.Home, Brief: request.Home != "" && len(paths) == 0}, changes.Effects()
	if reading.Brief && len(op.Roots) > 0 {
		listed = outlinedOutside(changes)
	}
	effects := a.withPlaceholders(withoutCredentials(op, a.visible(op, listed, paths)))
	objects, unnamed := selectObjects(op, request.Paths)
	if request.NoFiles {
		effects = slices.Values([]snapshot.Effect{})
	}
	for _, absolute := range untouched(op, effects, resolve(unnamed, op.Workspace)) {
		reply.Notes = append(reply.Notes, fmt.Sprintf("%[1]s changed nothing at %[2]s; `clawrun show %[1]s` lists the paths", op.ID, display.Word(absolute)))
	}
	for _, rest := range reply.Operations[0].NotUndone {
		reply.Notes = append(reply.Notes, "not shown, and not undone by a rollback: "+rest)
	}
	if request.Stat {
		err = report.SendStats(a.send, objects, effects)
	} else if err = a.send(api.Reply{Operations: reply.Operations}); err == nil {
		output := bufio.NewWriterSize(outputWriter(a.send), 64<<10)
		err = dbpatch.Reading{Objects: objects, Named: len(paths) > 0 && len(report.DatabaseChanges(objects)) <= len(paths), Withholds: a.withholds}.Write(output, changes.Databases(), changes.Rows())
		if err == nil {
			err = reading.Write(output, effects, op.Git.Changes...)
		}
		if err == nil {
			err = output.Flush()
		}
	}
	if errors.Is(err, snapshot.ErrDamaged) && op.State == snapshot.StateDiscarded {
		return api.Reply{}, fmt.Errorf("%[1]s was discarded (%[2]s) and its content was not kept; `clawrun show %[1]s` lists its paths", op.ID, op.Reason)
	}
	return reply, report.Unreadable(op, err)
}

// outlinedOutside lists each file in the workspace, as a patch needs, and outside it a directory that moved whole as one effect.
func outlinedOutside(changes snapshot.ChangeSet) iter.Seq[snapshot.Effect] {
	return func(yield func(snapshot.Effect) bool) {
		for effect := range changes.Effects() {
			if !path.IsAbs(effect.Path) && !yield(effect) {
				return
			}
		}
		for effect := range changes.Outline() {
			if path.IsAbs(effect.Path) && !yield(effect) {
				return
			}
		}
	}
}

// untouched returns those of the absolute paths at and below which the operation changed nothing.
func untouched(op snapshot.Operation, effects iter.Seq[snapshot.Effect], paths []string) []string {
	if len(paths) == 0 {
		return nil
	}
	left := slices.Clone(paths)
	for effect := range effects {
		left = slices.DeleteFunc(left, func(top string) bool {
			return report.Touches(op, effect, func(absolute string) bool { return safefs.Within(absolute, top) })
		})
		if len(left) == 0 {
			break
		}
	}
	return left
}

type outputWriter func(api.Reply) error

func (send outputWriter) Write(data []byte) (int, error) {
	if err := send(api.Reply{Output: data}); err != nil {
		return 0, err
	}
	return len(data), nil
}

// export sends the journal as JSON Lines.
func (a asker) export() (api.Reply, error) {
	output := bufio.NewWriterSize(outputWriter(a.send), 64<<10)
	encoder := json.NewEncoder(output)
	encoder.SetEscapeHTML(false)
	err := a.Store.Chain(func(op snapshot.Operation, hash, previous string) error {
		entry := api.Entry{Hash: hash, Previous: previous}
		if op.ID != "" {
			entry.Time, entry.Operation = op.Ended.UTC().Truncate(time.Millisecond), new(a.inFull(op))
		}
		return encoder.Encode(entry)
	})
	if err == nil {
		err = output.Flush()
	}
	if gaps := a.Store.Gaps(); gaps > 0 {
		return api.Reply{Notes: []string{"the journal is damaged, so the chain has gaps; `clawrun fsck` says more"}}, err
	}
	return api.Reply{}, err
}
