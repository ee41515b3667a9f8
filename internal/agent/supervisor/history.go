package supervisor

import (
	"fmt"
	"slices"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/client"
	"clawrun/internal/config/session"
)

// Operations returns a run's operations, the oldest first. After them come the other runs' holds that its commands have repeated.
func Operations(daemon client.Client, run string) ([]api.Operation, error) {
	reply, err := daemon.Ask(api.Request{Log: &api.Log{Limit: -1, All: true, Run: run}}, nil)
	if err != nil && api.AsFailure(err).Kind != api.UnknownID {
		return nil, err
	}
	ops := slices.DeleteFunc(reply.Operations, func(op api.Operation) bool { return op.Run != run })
	slices.Reverse(ops)
	for _, id := range session.Dir(daemon.Home.Sessions()).Load(session.OfTold(run)).Told {
		if slices.ContainsFunc(ops, func(op api.Operation) bool { return op.ID == id }) {
			continue
		}
		reply, err := daemon.Ask(api.Request{Show: &api.Ref{Prefix: id}}, nil)
		if err != nil {
			return nil, err
		}
		ops = append(ops, reply.Operations...)
	}
	return ops, nil
}

// RollBack takes back these operations, all or none. The rollback is part of their run, so that undoing the run passes over both.
func RollBack(daemon client.Client, base api.Run, ops []api.Operation) (api.RolledBack, error) {
	var ids []string
	for _, op := range ops {
		if op.State == "committed" && op.Run == base.Run {
			ids = append(ids, op.ID)
		}
	}
	if len(ids) == 0 {
		return api.RolledBack{Result: api.RollbackNothingToDo}, nil
	}
	return askRollback(daemon, base, api.Rollback{Select: api.ByID, Args: ids})
}

func askRollback(daemon client.Client, base api.Run, request api.Rollback) (api.RolledBack, error) {
	request.ID, request.Dir, request.Run, request.Profiles, request.List = api.NewID(), base.Command.Dir, base.Run, base.Profiles, true
	reply, err := daemon.Ask(api.Request{Rollback: &request}, nil)
	if err == nil {
		reply.RolledBack.Changes = reply.Changes
		return *reply.RolledBack, nil
	}
	return api.RolledBack{}, inOneLine(api.AsFailure(err))
}

// inOneLine puts a refused rollback's first conflict and its remedies in the message.
func inOneLine(failure *api.Failure) *api.Failure {
	if len(failure.Conflicts) == 0 {
		return failure
	}
	first, told := failure.Conflicts[0], *failure
	told.Message = fmt.Sprintf("nothing was touched, since %s %s", display.Word(first.Path), first.Reason)
	if first.Later && first.By == "" {
		told.Message += " outside clawrun (`clawrun agent` records an agent's own edits)"
	} else if first.By != "" {
		told.Message += " by " + first.By
	}
	for _, remedy := range failure.Remedies {
		told.Message += fmt.Sprintf("; to %s, run `%s`", remedy.Effect, remedy.Command)
	}
	return &told
}

// netChanges returns what a run has changed in all, which is the inverse of what undoing it would change.
func netChanges(daemon client.Client, base api.Run) (api.Summary, []api.Change, error) {
	undo, err := askRollback(daemon, base, api.Rollback{Select: api.OfRun, Args: []string{base.Run}, DryRun: true})
	undo.Summary.Added, undo.Summary.Deleted = undo.Summary.Deleted, undo.Summary.Added
	for i := range undo.Changes {
		c := &undo.Changes[i]
		switch c.RowsBefore, c.RowsAfter = c.RowsAfter, c.RowsBefore; c.Change {
		case "added":
			c.Change = "deleted"
		case "deleted":
			c.Change = "added"
		case "renamed":
			c.Path, c.PathBytes, c.From, c.FromBytes = c.From, c.FromBytes, c.Path, c.PathBytes
		}
	}
	return undo.Summary, undo.Changes, err
}

// recordedChanges lists what each standing operation changed. It serves where a conflict hides the net changes.
func recordedChanges(daemon client.Client, ops []api.Operation) (total api.Summary, changes []api.Change, err error) {
	for _, op := range ops {
		n := op.Summary
		if op.State != "committed" || op.Kind == "rollback" || op.RolledBackBy != "" || n == (api.Summary{}) {
			continue
		}
		reply, err := daemon.Ask(api.Request{Show: &api.Ref{Prefix: op.ID}}, nil)
		if err != nil {
			return total, changes, err
		}
		changes = append(changes, reply.Changes...)
		total = api.Summary{Added: total.Added + n.Added, Modified: total.Modified + n.Modified, Deleted: total.Deleted + n.Deleted, Renamed: total.Renamed + n.Renamed, Metadata: total.Metadata + n.Metadata}
	}
	return total, changes, nil
}
