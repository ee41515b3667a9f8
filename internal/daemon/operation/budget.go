package operation

import (
	"fmt"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/policy/ceiling"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// Tool serves a hook's report that an agent has called a tool.
func (s *Service) Tool(request *api.Tool) error {
	profile, err := s.Planner.Profile(&request.As)
	if err != nil {
		return err
	} else if request.Output != "" {
		s.Runs.Of(request.As.Run, request.As.Workspace).Saw(request.Output, profile.Policy.Phrases)
		return nil
	}
	op := snapshot.Operation{ID: request.As.ID, Kind: snapshot.KindCommand, Argv: []string{request.Name}, Profile: profile.Name}
	op.Workspace, op.Run, op.Request = request.As.Workspace, request.As.Run, request.As.Request
	return s.spend(profile.Budget, request.Name+" "+request.Input, s.forRecord(op))
}

// spend counts a call of a run. One that is past the budget is journaled as denied.
func (s *Service) spend(budget profiles.Budget, call string, op snapshot.Operation) error {
	if budget == (profiles.Budget{}) || op.Run == "" {
		return nil
	}
	spent, exceeded := s.Runs.Of(op.Run, op.Workspace).Spend(budget, call)
	if exceeded == "" {
		return nil
	}
	if s.Planner.Ceiling.Recent().SetsBudget(budget) {
		exceeded += " (this machine's policy, " + ceiling.Path + ", bounds the budget)"
	}
	var total api.Summary
	changing := 0
	for done := range s.Store.Notable() {
		if done.State != snapshot.StateCommitted {
			continue
		} else if done.Ended.Before(spent.Began) {
			break
		}
		if n := done.Summary; done.Run == op.Run && n != (snapshot.Summary{}) {
			changing++
			total = api.Summary{Added: total.Added + n.Added, Modified: total.Modified + n.Modified, Deleted: total.Deleted + n.Deleted, Renamed: total.Renamed + n.Renamed, Metadata: total.Metadata + n.Metadata}
		}
	}
	_, err := s.Store.Note(op, snapshot.StateDenied, exceeded)
	run, unnoted := display.Word(op.Run), ""
	if err != nil {
		unnoted = fmt.Sprintf(" (and history lacks this refusal: %v)", err)
	}
	return api.Fail(api.Denied, "the call did not run, since %s. So far it has made %d calls in %v, and %d of them changed files (%v), as `clawrun log --run %s` lists. "+
		"Stop, and tell the user what is done and what is left; a new request has a new budget%s",
		exceeded, spent.Calls, time.Since(spent.Began).Round(time.Second), changing, total, run, unnoted)
}
