package history

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/daemon/databases"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/agentstate"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/dotfile"
	"clawrun/internal/policy/secret"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// approve lets a held operation through, and notes the user's answer.
func (a asker) approve(request *api.Approve) (reply api.Reply, err error) {
	if request.Ref, err = a.orItsTables(request.Ref); err != nil {
		return reply, err
	}
	op, done, err := a.takeTurn(request.Ref)
	if err != nil {
		return reply, err
	}
	defer done()
	if err := a.checkSudo(op, request); err != nil {
		return reply, err
	}
	if err := a.checkCeiling(op, request); err != nil {
		return reply, err
	}
	answer, err := a.Gate().Approve(op, request)
	if err != nil {
		return reply, err
	}
	opens := a.planOpening(op, request)
	switch {
	case request.Always > 0 && len(opens.changes) == 0 && (!approval.Holds(op.Verdict) || op.Kind != snapshot.KindCommand):
		err = api.Fail(api.Misused, "%s is not a command that policy holds, and such a hold always asks; leave --always out", op.ID)
	case op.Sudo != nil:
		reply, err = a.startSudo(op, answer)
	case op.Kind == snapshot.KindAccess:
		reply, err = a.grantAccess(op, answer)
	case op.Permit != "":
		reply, err = a.permit(op, answer)
	default:
		reply, err = a.applyHeld(op, snapshot.ApproveOptions{
			Answer: &answer, Merge: request.Merge, MergeSetting: dotfile.Merge, Rebuildable: a.rebuildableBy(api.Run{Profile: op.Profile, Profiles: request.Profiles, Workspace: op.Workspace}),
		})
	}
	if err != nil {
		return reply, err
	}
	a.noteAnswer(op, api.DecidedApprove, &reply)
	_ = a.dropInstalled(op) // A copy that stays is the same as the real file, and goes once that changes.
	a.open(opens, request.Always, &reply)
	if request.Always > 0 && approval.Holds(op.Verdict) && op.Kind == snapshot.KindCommand {
		grant := approval.OncePermit(op.Dir, report.CommandOf(op))
		grant.Kind, grant.Workspace, grant.About, grant.Expires, grant.Release = api.GrantAlways, op.Workspace, report.CommandOf(op), time.Now().Add(request.Always), a.Grants.Release
		grant.Proof = approval.ProofOf(&answer)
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

// rebuildableBy returns the patterns of what tools make again, by the profile that a command would get.
func (s *Service) rebuildableBy(command api.Run) []string {
	profile, err := s.Commands.Planner.Profile(&command)
	if err != nil {
		// The profile may be gone, or be the very file that is to be repaired. The built-in one always loads.
		profile, _ = profiles.Library("").Load(profiles.Default)
	}
	return profile.Policy.Rebuildable
}

// applyHeld applies an operation, provided that its paths are as it found them, or are to be merged.
func (a asker) applyHeld(op snapshot.Operation, options snapshot.ApproveOptions) (api.Reply, error) {
	servers := a.lockDatabases(op)
	defer servers.Unlock()
	workspace, err := a.Store.Lock(op.Workspace, op.Roots...)
	if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	defer workspace.Unlock()
	workspace.Report(a.progress)
	workspace.UseDatabases(servers)
	// An operation held by recovery or after a panic was never judged, so its commits must be noted or they would count as the user's.
	if err := a.noteRefs(op); err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	// An agent goes on rewriting its settings while a change to them is held.
	if merging := options; op.Kind == snapshot.KindEdit && op.Mode == snapshot.ModeStaged {
		merging.Merge, merging.MergeContent = true, agentstate.Merge
		if _, err := workspace.PlanApproval(op.ID, merging); err == nil {
			options = merging
		}
	}
	var applied snapshot.Applied
	settings := a.Commands.SettingsChanged(op)
	changes, err := a.Store.Changes(op.ID)
	if err == nil {
		err = a.Commands.CheckHostUse(op.AllRoots(), op.Workspace, changes)
	}
	if err == nil {
		applied, err = workspace.ApproveWith(op.ID, options)
	}
	if clash, is := errors.AsType[*snapshot.ConflictError](err); is {
		return api.Reply{}, a.staysHeld(workspace, op, options, clash)
	} else if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	return api.Reply{Operations: []api.Operation{report.Operation(applied.Operation)}, Merged: applied.Merged, Notes: append(unlinkedNotes(applied), a.showSettings(op, settings)...)}, nil
}

// staysHeld explains a refused approval. It tries the other way to approve, and offers that only if it would work.
func (a asker) staysHeld(workspace *snapshot.Workspace, op snapshot.Operation, options snapshot.ApproveOptions, clash *snapshot.ConflictError) error {
	id := op.ID
	problem, other := clash.Error(), api.Remedy{Command: "clawrun approve " + id + " --merge", Effect: "keeps both edits, which merge cleanly"}
	if options.Merge {
		other = api.Remedy{Command: "clawrun approve " + id, Effect: "overwrites the other change, which history keeps" + report.Approving(op)}
		if clash.Conflicts[0].Edited() {
			problem += ", in a way that does not merge"
		}
	}
	failure := api.Fail(api.Held, "%[1]s stays held: %[2]s; take what you need from `clawrun diff %[1]s`, or run the command again, then `clawrun reject %[1]s`", id, problem)
	if remedy := a.settingsRemedy(op, clash.Conflicts[0]); remedy != "" {
		failure = api.Fail(api.Held, "%s stays held: the change does not fit the real file, since %s; %s", id, clash.Error(), remedy)
	}
	options.Merge = !options.Merge
	if _, err := workspace.PlanApproval(id, options); err == nil && !slices.ContainsFunc(clash.Conflicts, snapshot.Conflict.InUse) {
		failure = api.Fail(api.Held, "%[1]s stays held: %[2]s; `%[3]s` %[4]s, and `clawrun reject %[1]s` drops it", id, problem, other.Command, other.Effect)
		failure.Remedies = []api.Remedy{other}
	}
	failure.Conflicts = report.Conflicts(clash.Conflicts)
	report.ReadGitConflicts(a.Store, workspace.Path(), failure.Conflicts)
	return failure
}

// permitLives says how long an approval stays valid: for a single call, and for a run's use of the browser.
var permitLives = map[api.GrantKind]time.Duration{api.GrantOnce: time.Hour, api.GrantBrowser: 24 * time.Hour}

func (a asker) permit(op snapshot.Operation, answer snapshot.Answer) (api.Reply, error) {
	kind, value, _ := strings.Cut(op.Permit, ":")
	grant := api.Grant{Workspace: op.Workspace, Kind: api.GrantKind(kind), Value: value, About: report.CommandOf(op), Expires: time.Now().Add(permitLives[api.GrantKind(kind)])}
	grant.Proof = approval.ProofOf(&answer)
	permitted, err := a.Store.Answered(op.ID, answer, "it was approved, and passes when it is tried again")
	if err == nil {
		err = a.Grants.Add([]api.Grant{grant})
	}
	if err != nil {
		return api.Reply{}, cannotChange("approve", op.ID, err)
	}
	return api.Reply{Operations: []api.Operation{report.Operation(permitted)}, Grants: []api.Grant{grant}}, nil
}

// reject discards a held operation.
func (a asker) reject(request api.Reject) (api.Reply, error) {
	op, done, err := a.takeTurn(request.Ref)
	if err != nil {
		return api.Reply{}, err
	}
	defer done()
	answer, err := a.Gate().Reject(op, request)
	if err != nil {
		return api.Reply{}, err
	}
	answer.Reason = secret.Mask(strings.ToValidUTF8(strings.TrimSpace(request.Reason), "?"))
	rejected, err := a.Store.Answered(op.ID, answer, "it was rejected")
	if err != nil {
		return api.Reply{}, cannotChange("reject", op.ID, err)
	}
	reply := api.Reply{Operations: []api.Operation{report.Operation(rejected)}, Notes: append(a.forgetInstall(op), a.showSettings(op, a.Commands.SettingsChanged(op))...)}
	reply.Notes = append(reply.Notes, a.passOnReason(rejected)...)
	a.noteAnswer(op, api.DecidedReject, &reply)
	return reply, nil
}

func (a asker) findHeld(ref api.Ref) (snapshot.Operation, error) {
	op, err := a.find(ref)
	if err == nil && op.State != snapshot.StateHeld {
		why := ""
		if op.Reason != "" {
			why = " (" + op.Reason + ")"
		}
		err = api.Fail(api.Misused, "%s is %s, not held%s; `clawrun log --held` lists the operations that wait for a decision", op.ID, op.State, why)
	}
	return op, err
}

func (a asker) findAllHeld(refs []api.Ref) (reply api.Reply, _ error) {
	for _, ref := range refs {
		op, err := a.findHeld(ref)
		if err != nil {
			return api.Reply{}, api.Fail(api.AsFailure(err).Kind, "settled none of them: %v", err)
		}
		if !slices.ContainsFunc(reply.Operations, func(named api.Operation) bool { return named.ID == op.ID }) {
			reply.Operations = append(reply.Operations, report.Operation(op))
		}
	}
	return reply, nil
}

// cannotChange explains why a verb could not change the workspace of the operation that it was given.
func cannotChange(verb, object string, cause error) error {
	switch {
	case errors.Is(cause, snapshot.ErrPartlyApplied):
		return report.PartlyApplied(cause)
	case errors.Is(cause, snapshot.ErrUnsettled):
		return fmt.Errorf("could not %s all of %s: %w; %s", verb, object, cause, report.RemedyFor(cause))
	case errors.As(cause, new(*databases.Error)):
		return api.Fail(api.Conflicts, "cannot %s %s, and nothing was touched: %v; %s", verb, object, cause, report.RemedyFor(cause))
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
