package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/client"
)

// OfRun returns the page of a run, or of the workspace's latest run if none is named.
func OfRun(daemon client.Client, run, workspace string) (page Page, err error) {
	if run == "" {
		if run, err = latestRun(daemon, workspace); err != nil {
			return page, err
		}
	}
	reply, err := daemon.Ask(api.Request{Log: &api.Log{Limit: mostSteps + 1, All: true, Run: run}}, nil)
	if err != nil {
		return page, err
	} else if len(reply.Operations) == 0 {
		return page, api.Fail(api.Expired, "the run %q has just expired; `clawrun log` shows the runs that are kept", run)
	}
	ops := reply.Operations
	page = Page{Title: "Run " + ops[0].Run, Place: ops[0].Workspace, Notes: reply.Notes, Actions: []action{{"Undo the whole run", "rollback --run " + display.Word(ops[0].Run)}}}
	page.addOperations(ops, func(op api.Operation, room int) (string, error) { return patchOf(daemon, op.ID, room) })
	return page, nil
}

// addOperations takes a run's operations, newest first. patch need not return much more than room bytes.
func (p *Page) addOperations(ops []api.Operation, patch func(op api.Operation, room int) (string, error)) {
	if len(ops) > mostSteps {
		ops, p.Notes = ops[:mostSteps], append(p.Notes, fmt.Sprintf("Only the last %d operations are shown. clawrun log --all --run lists them all.", mostSteps))
	}
	var diffs patches
	for _, op := range slices.Backward(withoutRepeatedChecks(ops)) {
		if len(p.Turns) == 0 || op.Request != "" && op.Request != p.Turns[len(p.Turns)-1].Request {
			p.Turns = append(p.Turns, turn{Time: op.Started, Speaker: "Request", Request: op.Request})
		}
		shown, last := stepOfOperation(op), &p.Turns[len(p.Turns)-1]
		if shown.Changed && op.State != "discarded" {
			text, err := patch(op, diffs.room())
			if diffs.attach(&shown, text); err != nil {
				shown.Reasons = append(shown.Reasons, "no diff: "+err.Error())
			}
		}
		last.Steps = append(last.Steps, shown)
	}
}

// withoutRepeatedChecks drops the command of each check that a later step shows. The newest operation comes first.
func withoutRepeatedChecks(ops []api.Operation) []api.Operation {
	shown := map[string]bool{}
	return slices.DeleteFunc(ops, func(op api.Operation) bool {
		if op.Step != nil {
			for _, check := range op.Step.Checks {
				shown[check.Command] = true
			}
		}
		return op.State == "discarded" && op.Reason == api.CheckReason && shown[op.Command]
	})
}

func latestRun(daemon client.Client, workspace string) (string, error) {
	for _, limit := range []int{200, -1} {
		reply, err := daemon.Ask(api.Request{Log: &api.Log{Limit: limit, All: true}}, nil)
		if err != nil {
			return "", err
		}
		if at := slices.IndexFunc(reply.Operations, func(op api.Operation) bool { return op.Run != "" && op.Workspace == workspace }); at >= 0 {
			return reply.Operations[at].Run, nil
		}
	}
	return "", api.Fail(api.UnknownID, "no agent's run is kept for %s; name one with --run, or a transcript. An agent's hooks begin runs, and so does CLAWRUN_RUN", cmp.Or(workspace, "this directory"))
}

// patchOf stops reading a little past the page's limit, so that a secret on the boundary is whole and can be masked.
func patchOf(daemon client.Client, id string, room int) (string, error) {
	var patch strings.Builder
	enough := errors.New("enough")
	_, err := daemon.Ask(api.Request{Diff: &api.Diff{Ref: api.Ref{Prefix: id}}}, func(part api.Reply) error {
		if patch.Write(part.Output); patch.Len() > room+longestText {
			return enough
		}
		return nil
	})
	if errors.Is(err, enough) {
		err = nil
	}
	return patch.String(), err
}

// stepOfSupervisor shows an attempt, a fix round or a round of checks, which comes after its commands.
func stepOfSupervisor(op api.Operation) step {
	return step{
		Time: op.Started, Supervised: true, Command: op.Step.Title(), Status: op.Step.Standing(), Failed: op.Step.IsSetback(),
		Reasons: []string{op.Step.Detail}, Summary: op.Step.Tally(), Checks: op.Step.Checks,
	}
}

func stepOfOperation(op api.Operation) step {
	if op.Step != nil {
		return stepOfSupervisor(op)
	}
	s := step{Time: op.Started, ID: op.ID, Command: op.Command, Requests: op.RequestLines(), Changed: op.Summary != api.Summary{}, Failed: op.ExitCode != nil && *op.ExitCode != 0}
	if s.Flagged = op.State == "held" || op.State == "denied"; s.Changed || len(op.NotUndone) > 0 {
		s.Summary = op.Outcome()
	}
	switch {
	case op.RolledBackBy != "":
		s.Status, s.Actions = "rolled back", []action{{"Redo", "rollback " + op.RolledBackBy}}
	case op.State == "held":
		s.Status, s.Actions = op.State, []action{{"Approve", "clawrun approve " + op.ID}, {"Reject", "clawrun reject " + op.ID}}
	case op.State != "committed":
		s.Status = op.State
	case s.Changed:
		s.Actions = []action{{"Undo", "rollback " + op.ID}}
	}
	if s.Failed && s.Status == "" {
		s.Status = fmt.Sprint("exit ", *op.ExitCode)
	}
	if j := op.Judgement; j != nil {
		s.Risky, s.Risk, s.Asker, s.Verdict = true, j.Risk, j.AskedBy, strings.ReplaceAll(string(j.Decision), "_", " ")
		s.Flagged = s.Flagged || j.Decision != api.DecidedPass && j.Decision != api.DecidedAllow
		s.Reasons = []string{j.Reason, j.Because}
	}
	if s.Status == s.Verdict {
		s.Status = ""
	}
	if op.Judgement == nil || !strings.Contains(op.Reason, op.Judgement.Reason) {
		s.Reasons = append(s.Reasons, op.Reason)
	}
	for _, rest := range op.NotUndone {
		s.Reasons = append(s.Reasons, "not undoable: "+rest)
	}
	if op.Intent != "" {
		s.Reasons = append(s.Reasons, "intent: "+op.Intent)
	}
	return s
}
