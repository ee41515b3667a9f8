// Package proofs decides which proof an approval needs, checks the one that is given, and checks those in the record.
package proofs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/access"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/blocked"
	"clawrun/internal/policy/grants"
	"clawrun/internal/policy/intent"
	"clawrun/profiles"
	"clawrun/snapshot"
)

// Gate stands before every approval.
type Gate struct {
	Store   *snapshot.Store
	Grants  *grants.Store
	Planner *access.Planner
}

// claim is a request to let something pass, with all that decides its proof.
type claim struct {
	op      snapshot.Operation
	risk    intent.Level
	profile profiles.Profile // This is the profile as it is now.
	home    string
	route   api.Route
	given   *api.Proof
	// terms has what the hash covers besides the operation.
	terms snapshot.Proof
	// onlySigners, if set, is the one file that says who may sign.
	onlySigners string
	// outcome starts a refusal, and retry is the command line that tries again.
	outcome, retry string
}

// Approve returns the answer to record for a held operation, or the refusal of an approval that lacks its proof. It changes nothing.
func (g Gate) Approve(op snapshot.Operation, request *api.Approve) (answer snapshot.Answer, err error) {
	c := claim{
		op: op, risk: approval.RiskOfHold(op), home: request.Home, route: request.Route, given: request.Proof,
		profile: g.profile(api.Run{Profile: op.Profile, Profiles: request.Profiles, Workspace: op.Workspace}),
		terms:   snapshot.Proof{Changes: g.Store.Digest(op.ID), Always: request.Always, Merge: request.Merge},
		outcome: op.ID + " stays held", retry: "clawrun approve " + op.ID,
	}
	if request.Always > 0 {
		c.retry += " --always=" + request.Always.String()
	}
	if request.Merge {
		c.retry += " --merge"
	}
	if c.needs(intent.Critical) != c.needs(c.risk) && g.changesRules(c, request.Profiles) {
		c.risk = intent.Critical
	}
	answer = snapshot.Answer{Approved: true, Route: string(request.Route), Risk: string(c.risk)}
	if request.Route == api.ByRemote {
		answer.Proof, err = g.admitRemote(c, api.Approving)
	} else {
		answer.Proof, err = g.admit(c)
	}
	return answer, err
}

// Delegate marks grants of one kind with the proof that was given for them, and records it. They need that of the gravest risk that they could pass.
func (g Gate) Delegate(granted []api.Grant, request *api.Delegation) error {
	if request.Proof != nil && request.Proof.Remote != nil {
		return g.delegateRemote(granted, request)
	}
	first := granted[0]
	argv, risk := []string{"clawrun", "allow", string(first.Kind)}, intent.Critical
	for _, grant := range granted {
		argv = append(argv, grant.Value)
	}
	switch first.Kind {
	case api.GrantDomain, api.GrantPort:
		risk = riskOfAccess(granted)
	case api.GrantDirectory:
		argv, risk = append(argv, "--for", first.Expires.Sub(first.Since).Round(time.Millisecond).String()), intent.High
	}
	op := snapshot.Operation{ID: request.As.ID, Kind: snapshot.KindCommand, Workspace: first.Workspace, Dir: first.Workspace, Argv: argv, User: g.Planner.User()}
	proof, err := g.admit(claim{
		op: op, risk: risk, profile: g.profile(request.As), home: request.Home, route: api.ByCommand, given: request.Proof,
		outcome: "nothing was allowed", retry: display.CommandLine(argv),
	})
	if proof == nil || err != nil {
		return err
	}
	for i := range granted {
		granted[i].Proof = api.ProofLevel(proof.Level)
	}
	if err := g.Store.NoteApproved(op, snapshot.Answer{Approved: true, Route: string(api.ByCommand), Risk: string(risk), Proof: proof}); err != nil {
		return fmt.Errorf("nothing was allowed, since %w", report.Unrecorded(err))
	}
	return nil
}

// riskOfAccess returns the gravest risk of the holds that these domains or ports could settle.
func riskOfAccess(granted []api.Grant) intent.Level {
	if slices.ContainsFunc(granted, func(grant api.Grant) bool { return blocked.Verdict(grant).Risk == string(intent.Critical) }) {
		return intent.Critical
	}
	return intent.Medium
}

// profile returns as much of a command's profile as still loads. A broken file must not stop the approval that repairs it.
func (g Gate) profile(command api.Run) profiles.Profile {
	for _, try := range []api.Run{command, {Profile: command.Profile, Profiles: command.Profiles}, {Workspace: command.Workspace, Profiles: command.Profiles}, {Profiles: command.Profiles}, {Profiles: os.DevNull}} {
		if profile, err := g.Planner.Profile(&try); err == nil {
			return profile
		}
	}
	return profiles.Profile{}
}

func (c claim) needs(risk intent.Level) api.ProofLevel {
	return approval.ProofFor(risk, c.op.ProofRule, access.ProofRule(c.profile.Approval, c.home))
}

// signers returns the files that must each list a key: that of the hold, and the one that the profile names now.
func (c claim) signers() []string {
	if c.onlySigners != "" {
		return []string{c.onlySigners}
	}
	then, now := c.op.ProofRule.Signers, access.Signers(c.profile.Approval, c.home)
	if then != "" && c.profile.Approval.Signers == "" {
		return []string{then}
	}
	return slices.Compact([]string{cmp.Or(then, now), now})
}

// changesRules reports whether an operation changes a profile or the signers, with which a weaker proof could replace a stronger one.
func (g Gate) changesRules(c claim, library string) bool {
	var files []string
	for _, name := range slices.Concat(c.signers(), c.profile.Files, []string{library}) {
		if way := safefs.Resolve(name, safefs.FileType); name != "" {
			files = slices.Concat(files, way.Links, []string{way.Path})
		}
	}
	changes, err := g.Store.Changes(c.op.ID)
	if err != nil {
		return true
	}
	for effect := range changes.Effects() {
		if report.Touches(c.op, effect, func(absolute string) bool {
			replaced := effect.Kind != snapshot.Metadata && slices.ContainsFunc(files, func(file string) bool { return safefs.Within(file, absolute) })
			return replaced || safefs.WithinAny(absolute, files)
		}) {
			return true
		}
	}
	return false
}

// hashOf returns the text that is signed. Quoting keeps one field from running into the next.
func hashOf(op snapshot.Operation, terms snapshot.Proof) string {
	text := fmt.Appendf(nil, "clawrun approval 1\n%q\n%q\n%q\n%q\n%q\n%q\n%q\n%d\n%t\n",
		op.ID, op.Workspace, op.Dir, op.Argv, op.Line, op.Permit, terms.Changes, terms.Always, terms.Merge)
	if sudo := op.Sudo; sudo != nil {
		text = fmt.Appendf(text, "%q\n%q\n%q\n", sudo.Line, sudo.Dir, sudo.Inputs)
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// admit returns the proof to record, which is nil for a plain approval.
func (g Gate) admit(c claim) (*snapshot.Proof, error) {
	c.onlySigners = g.Planner.Ceiling.Recent().Signers()
	needed, given, proof := c.needs(c.risk), c.given, c.terms
	if needed == "" && given == nil {
		return nil, nil
	}
	// The system asks root for no password, so only a signature proves anything.
	if given != nil && given.Level == api.BySignature || g.Planner.IsRoot() {
		needed = api.BySignature
	}
	proof.Hash = hashOf(c.op, proof)
	switch {
	case given == nil || given.Hash == "" || !given.Level.Covers(needed) || !c.route.HasTerminal():
		if given != nil && needed == api.BySignature {
			// Nobody should touch a key for a signature that cannot count.
			if _, err := g.readSigners(c); err != nil {
				return nil, err
			}
		}
		return nil, c.challenge(needed, proof.Hash)
	case given.Hash != proof.Hash:
		return nil, api.Fail(api.Denied, "%s: the proof was given for something else; look at it again, and run `%s`", c.outcome, c.retry)
	case given.Level == api.ByPassword:
		proof.Level, proof.Checker = string(api.ByPassword), given.Checker
		return &proof, nil
	}
	proof.Level, proof.Signature = string(api.BySignature), given.Signature
	return &proof, g.verify(c, &proof)
}

func (c claim) challenge(needed api.ProofLevel, hash string) *api.Failure {
	failure := api.Fail(api.Denied, "%s: %s risk needs your password; run `%s` on a terminal, or sign with --key FILE", c.outcome, c.risk, c.retry)
	if needed == api.BySignature {
		why := "your SSH signature"
		if c.needs(c.risk) == api.ByPassword {
			why = "your password, which the system does not ask of root, or your SSH signature"
		}
		failure = api.Fail(api.Denied, "%s: %s risk needs %s; run `%s --key FILE`, with a key that %s lists", c.outcome, c.risk, why, c.retry, display.Word(c.signers()[0]))
	}
	about := fmt.Sprintf("%s in %s, of %s risk: %s", c.op.ID, cmp.Or(c.op.Workspace, "home"), c.risk, report.CommandOf(c.op))
	if c.op.Wrote {
		about += fmt.Sprintf(" (%v)", api.Summary(c.op.Summary))
	}
	failure.NeedsTerminal, failure.Challenge = true, &api.Challenge{Level: needed, Hash: hash, About: about}
	return failure
}
