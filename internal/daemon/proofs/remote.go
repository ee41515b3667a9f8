package proofs

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/policy/intent"
	"clawrun/snapshot"
)

// clockSkew is how far a lead's clock may be ahead of this machine's.
const clockSkew = 5 * time.Minute

// Digest returns what a lead signs for a held operation. It covers its ID, workspace, directory, command, permit and exact changes.
func Digest(store *snapshot.Store, op snapshot.Operation) string {
	return hashOf(op, snapshot.Proof{Changes: store.Digest(op.ID)})
}

// Reject returns the answer to record for a rejection. Only one from another machine needs proof.
func (g Gate) Reject(op snapshot.Operation, request api.Reject) (answer snapshot.Answer, err error) {
	if answer.Route = string(request.Route); request.Route != api.ByRemote {
		return answer, nil
	}
	answer.Proof, err = g.admitRemote(claim{
		op: op, home: request.Home, given: request.Proof, terms: snapshot.Proof{Changes: g.Store.Digest(op.ID)}, outcome: op.ID + " stays held",
		profile: g.profile(api.Run{Profile: op.Profile, Profiles: request.Profiles, Workspace: op.Workspace}),
	}, api.Rejecting)
	return answer, err
}

// admitRemote returns the proof to record for a statement that says just what is claimed, whatever proof the risk would need.
func (g Gate) admitRemote(c claim, action api.Action) (*snapshot.Proof, error) {
	statement, err := statementOf(c.given)
	if err == nil {
		err = checkValidity(statement, c.given.Remote.Device, time.Now())
	}
	if err == nil {
		err = checkSubject(statement, action, c.op, c.terms)
	}
	if err != nil {
		return nil, api.Fail(api.Denied, "%s: %v; the lead can sign a new answer", c.outcome, err)
	}
	// A broken ceiling must not leave the choice of signers to a profile.
	policy, err := ceiling.Load()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.outcome, err)
	}
	c.onlySigners = policy.Signers()
	proof := c.terms
	proof.Level, proof.Signature = string(api.BySignature), c.given.Signature
	proof.Statement, proof.Hash = c.given.Remote.Statement, api.StatementHash(c.given.Remote.Statement)
	c.retry = "clawrun " + string(action) + " " + c.op.ID + " --from URL"
	if action == api.Delegating {
		c.retry = "clawrun allow directory DIR --from URL --device NAME"
	}
	return &proof, g.verify(c, &proof)
}

func statementOf(given *api.Proof) (api.Statement, error) {
	if given == nil || given.Remote == nil {
		return api.Statement{}, errors.New("an answer from another machine needs a signed statement")
	}
	return api.ParseStatement(given.Remote.Statement)
}

// checkValidity says why a statement does not count on this device at this time.
func checkValidity(s api.Statement, device string, now time.Time) error {
	longest := api.LongestAnswer
	if s.Action == api.Delegating {
		longest = api.LongestDelegation
	}
	switch {
	case device == "" || s.Device != device:
		return errors.New("the answer was signed for another machine")
	case s.Expires.Sub(s.Signed) > longest:
		return fmt.Errorf("the answer lasts for more than %.0f hours", longest.Hours())
	case s.Signed.After(now.Add(clockSkew)):
		return fmt.Errorf("the answer is dated %s, so one of the two clocks is wrong", s.Signed.Format(time.RFC3339))
	case !now.Before(s.Expires):
		return fmt.Errorf("the answer's time was up at %s", s.Expires.Format(time.RFC3339))
	}
	return nil
}

// checkSubject says how a statement differs from what is done to an operation, or has been.
func checkSubject(s api.Statement, action api.Action, op snapshot.Operation, terms snapshot.Proof) error {
	switch {
	case s.Action != action || s.Merge != terms.Merge || terms.Always != 0:
		return errors.New("the answer was signed for something else")
	case action == api.Delegating:
		if s.ID != op.ID || strings.Join(op.Argv, "\x00") != strings.Join(delegationArgv(s), "\x00") {
			return errors.New("the answer was signed for another directory")
		}
	case s.Operation != op.ID || s.Digest != hashOf(op, snapshot.Proof{Changes: terms.Changes}):
		return errors.New("the answer was signed for another operation, or for other changes")
	}
	return nil
}

// checkStatement says what is wrong with the recorded statement of an answer.
func checkStatement(op snapshot.Operation) error {
	proof, action := op.Answer.Proof, api.Approving
	statement, err := api.ParseStatement(proof.Statement)
	switch {
	case err != nil || proof.Level != string(api.BySignature) || proof.Hash != api.StatementHash(proof.Statement):
		return errors.New("its statement is not the one that was signed")
	case !op.Answer.Approved:
		action = api.Rejecting
	case statement.Action == api.Delegating:
		action = api.Delegating
	}
	return checkSubject(statement, action, op, *proof)
}

func delegationArgv(s api.Statement) []string {
	return []string{"clawrun", "allow", string(api.GrantDirectory), s.Directory, "--for", s.Expires.Sub(s.Signed).String()}
}

// delegateRemote replaces the one grant with that which a lead's statement makes, and records it. The record's ID keeps it from counting twice.
func (g Gate) delegateRemote(granted []api.Grant, request *api.Delegation) error {
	const outcome = "nothing was allowed"
	statement, err := statementOf(request.Proof)
	if err != nil || len(granted) != 1 || statement.Action != api.Delegating {
		return api.Fail(api.Denied, "%s: only one directory can be delegated from another machine; the lead can sign a new answer", outcome)
	}
	if _, err := g.Store.Find(statement.ID); err == nil || errors.Is(err, snapshot.ErrExpired) {
		return api.Fail(api.Denied, "%s: this delegation has been applied before; the lead can sign a new one", outcome)
	}
	grant, err := g.delegated(statement, request.Home)
	if err != nil {
		return api.Fail(api.Denied, "%s: %v; the lead can sign a new answer", outcome, err)
	}
	if err := g.Grants.Check(grant); err != nil {
		return err
	}
	op := snapshot.Operation{ID: statement.ID, Kind: snapshot.KindCommand, Workspace: grant.Workspace, Dir: grant.Workspace, Argv: delegationArgv(statement), User: g.Planner.User()}
	profile := g.profile(api.Run{Profile: g.lastProfile(grant.Workspace), Workspace: grant.Workspace, Profiles: request.As.Profiles})
	proof, err := g.admitRemote(claim{op: op, profile: profile, home: request.Home, given: request.Proof, outcome: outcome}, api.Delegating)
	if err != nil {
		return err
	}
	if err := g.Store.NoteApproved(op, snapshot.Answer{Approved: true, Route: string(api.ByRemote), Risk: string(intent.High), Proof: proof}); err != nil {
		return fmt.Errorf("%s, since %w", outcome, report.Unrecorded(err))
	}
	granted[0] = grant
	return nil
}

// lastProfile returns the profile that a workspace's commands last ran under. A sync has none of its own.
func (g Gate) lastProfile(workspace string) string {
	for op := range g.Store.Operations() {
		if op.Workspace == workspace && op.Profile != "" {
			return op.Profile
		}
	}
	return ""
}

// delegated returns the grant that a statement stands for on this machine.
func (g Gate) delegated(s api.Statement, home string) (api.Grant, error) {
	expand := func(name string) string {
		if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
			return filepath.Join(safefs.Resolve(home, safefs.FileType).Path, rest)
		}
		return filepath.Clean(name)
	}
	grant := api.Grant{Kind: api.GrantDirectory, Value: expand(s.Directory), Since: time.Now(), Expires: s.Expires, Proof: api.BySignature}
	// A command could have made a symlink, to turn the delegation to another directory.
	if !filepath.IsAbs(grant.Value) || safefs.Resolve(grant.Value, safefs.FileType).Path != grant.Value || safefs.FileType(grant.Value) != unix.S_IFDIR {
		return grant, fmt.Errorf("%s is not a directory here, or is reached through a symlink", display.Word(s.Directory))
	}
	for op := range g.Store.Operations() {
		if len(op.Workspace) > len(grant.Workspace) && safefs.Within(grant.Value, op.Workspace) && (s.Workspace == "" || op.Workspace == expand(s.Workspace)) {
			grant.Workspace = op.Workspace
		}
	}
	if grant.Workspace == "" {
		return grant, fmt.Errorf("history has no such workspace around %s", display.Word(s.Directory))
	}
	return grant, nil
}
