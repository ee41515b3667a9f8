package history

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/approval"
	"clawrun/snapshot"
)

// approve lets a held operation through, and notes the user's answer.
func (a asker) approve(request *api.Approve) (reply api.Reply, err error) {
	op, err := a.findHeld(request.Ref)
	switch {
	case err != nil:
	case request.Always > 0 && (!approval.Holds(op.Verdict) || op.Kind != snapshot.KindCommand):
		err = api.Fail(api.Misused, "%s is not a command that policy holds, and such a hold always asks; leave --always out", op.ID)
	case op.Permit != "":
		reply, err = a.permit(op)
	default:
		reply, err = a.applyHeld(op)
	}
	if err != nil {
		return reply, err
	}
	a.noteAnswer(op, api.DecidedApprove, &reply)
	if request.Always > 0 {
		grant := approval.OncePermit(op.Dir, report.CommandOf(op))
		grant.Kind, grant.Workspace, grant.About, grant.Expires, grant.Release = api.GrantAlways, op.Workspace, report.CommandOf(op), time.Now().Add(request.Always), a.Grants.Release
		if failure := a.Grants.Add([]api.Grant{grant}); failure != nil {
			reply.Notes = append(reply.Notes, failure.Error())
		} else {
			reply.Grants = append(reply.Grants, grant)
		}
	}
	return reply, nil
}

func (a asker) noteAnswer(op snapshot.Operation, answer api.Decision, reply *api.Reply) {
	if !approval.Holds(op.Verdict) {
		return
	}
	op.Verdict.Decision = string(answer)
	if answered, err := a.Store.Amend(op.ID, op.Verdict); err != nil {
		reply.Notes = append(reply.Notes, fmt.Sprintf("its verdict still says held, since the answer could not be recorded (%v)", err))
	} else {
		reply.Operations[0] = report.Operation(answered)
	}
}

// applyHeld applies an operation, provided that its paths are as it found them.
func (a asker) applyHeld(op snapshot.Operation) (api.Reply, error) {
	workspace, err := a.Store.Lock(op.Workspace, op.Roots...)
	if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	defer workspace.Unlock()
	workspace.Report(a.progress)
	// An operation held by recovery or after a panic was never judged, so its commits must be noted or they would count as the user's.
	if err := a.noteRefs(op); err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	var applied snapshot.Applied
	changes, err := a.Store.Changes(op.ID)
	if err == nil {
		err = a.Commands.CheckHostUse(op.AllRoots(), op.Workspace, changes)
	}
	if err == nil {
		applied, err = workspace.Approve(op.ID)
	}
	if clash, is := errors.AsType[*snapshot.ConflictError](err); is {
		failure := api.Fail(api.Held, "%[1]s stays held: %[2]v; take what you need from `clawrun diff %[1]s`, or run the command again, then `clawrun reject %[1]s`", op.ID, clash)
		failure.Conflicts = report.Conflicts(clash.Conflicts)
		return api.Reply{}, failure
	} else if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	return api.Reply{Operations: []api.Operation{report.Operation(applied.Operation)}, Notes: unlinkedNotes(applied)}, nil
}

// permitLives says how long an approval stays valid: for a single call, and for a run's use of the browser.
var permitLives = map[api.GrantKind]time.Duration{api.GrantOnce: time.Hour, api.GrantBrowser: 24 * time.Hour}

func (a asker) permit(op snapshot.Operation) (api.Reply, error) {
	kind, value, _ := strings.Cut(op.Permit, ":")
	grant := api.Grant{Workspace: op.Workspace, Kind: api.GrantKind(kind), Value: value, About: report.CommandOf(op), Expires: time.Now().Add(permitLives[api.GrantKind(kind)])}
	permitted, err := a.Store.Permit(op.ID)
	if err == nil {
		err = a.Grants.Add([]api.Grant{grant})
	}
	if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	return api.Reply{Operations: []api.Operation{report.Operation(permitted)}, Grants: []api.Grant{grant}}, nil
}

// reject discards a held operation.
func (a asker) reject(ref api.Ref) (api.Reply, error) {
	op, err := a.findHeld(ref)
	if err != nil {
		return api.Reply{}, err
	}
	rejected, err := a.Store.Reject(op.ID)
	if err != nil {
		return api.Reply{}, cannotChange("reject", op.ID, err)
	}
	reply := api.Reply{Operations: []api.Operation{report.Operation(rejected)}}
	a.noteAnswer(op, api.DecidedReject, &reply)
	return reply, nil
}

func (a asker) findHeld(ref api.Ref) (snapshot.Operation, error) {
	op, err := a.find(ref)
	if err == nil && op.State != snapshot.StateHeld {
		err = api.Fail(api.Misused, "%s is %s, not held; `clawrun log` shows which operations wait for a decision", op.ID, op.State)
	}
	return op, err
}

// cannotChange explains why a verb could not change the workspace of the operation that it was given.
func cannotChange(verb, object string, cause error) error {
	switch {
	case errors.Is(cause, snapshot.ErrPartlyApplied):
		return report.PartlyApplied(cause)
	case errors.Is(cause, snapshot.ErrNoWorkspace):
		return api.Fail(api.Conflicts, "cannot %s %s: %v; put a directory back at that path, and try again", verb, object, cause)
	default:
		return fmt.Errorf("cannot %s %s (%w), and nothing was touched; %s", verb, object, cause, report.RemedyFor(cause))
	}
}

// noteRefs records the commits that a held operation brings. It may never have been judged, if its command was lost.
func (s *Service) noteRefs(op snapshot.Operation) error {
	changes, err := s.Store.Changes(op.ID)
	if err != nil {
		return err
	}
	git := s.Store.Git(changes, false)
	defer git.Close()
	provenance := git.Provenance()
	provenance.NoteRefs()
	return provenance.Close()
}
