package approval

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/intent"
	"clawrun/internal/policy/loss"
	"clawrun/internal/policy/secret"
	"clawrun/snapshot"
)

// Holds reports whether a verdict leaves the operation waiting for the user.
func Holds(v snapshot.Verdict) bool { return v.Decision == string(api.DecidedHold) }

func (c *Case) needsAnswer(f Finding) bool {
	return f.Level != "" && (c.Profile.Policy.InProduction() || f.unusual || loss.Serious(f.Level) && f.Asker.Unasked())
}

// Decide returns the verdict on a finding, which is the zero one if there is no risk.
func (c *Case) Decide(f Finding) snapshot.Verdict {
	if f.Level == "" {
		return snapshot.Verdict{}
	}
	decision, because := api.DecidedPass, ""
	if c.needsAnswer(f) {
		decision, because = c.answer(f)
	}
	verdict := f.verdict(decision, because)
	if decision == api.DecidedOverride {
		verdict.Override = c.overrideOf(f)
	}
	return verdict
}

// DecideCall returns the refusal of a live command's call, which cannot wait for an answer, or else the zero verdict. It uses up no grant.
func (c *Case) DecideCall(f Finding) snapshot.Verdict {
	if !c.needsAnswer(f) || c.overrides(f) || !c.Profile.Policy.InProduction() && c.standingGrant(f, c.Grants.First) != "" {
		return snapshot.Verdict{}
	}
	return f.verdict(api.DecidedRefuse, "")
}

func (f Finding) verdict(decision api.Decision, because string) snapshot.Verdict {
	return snapshot.Verdict{Decision: string(decision), Risk: string(f.Level), Reason: secret.Mask(f.Reason), AskedBy: string(f.Asker), Because: secret.Mask(because)}
}

// Override returns the user's reason to let everything pass, if they gave one.
func (c *Case) Override() (reason string, given bool) {
	if c.Request.Override != "" {
		return c.Request.Override, true
	}
	return c.words.Override()
}

// answer looks for an approval that the user gave beforehand, and otherwise holds the operation for them.
func (c *Case) answer(f Finding) (_ api.Decision, because string) {
	rules := c.Profile.Policy
	if reason, _ := c.Override(); c.overrides(f) {
		return api.DecidedOverride, reason
	} else if f.Paths == nil && c.usePermit(f) {
		return api.DecidedAllow, "the user approved it"
	} else if rules.InProduction() {
		return api.DecidedHold, c.lackingProof(f)
	} else if because = c.standingGrant(f, c.Grants.UseFirst); because != "" {
		return api.DecidedAllow, because
	}
	switch {
	case !rules.Enforces():
		return api.DecidedWouldHold, ""
	case f.grave || f.unusual || f.Asker == intent.Echo:
	case f.permit != nil: // A second opinion sees only the command, and not its request.
	case f.Paths != nil && c.isHabit(c.proofNeeded(f)):
		return api.DecidedAllow, "the user has approved it twice in the last five minutes"
	case rules.ReviewerURL != "" && c.words != "" && c.proofNeeded(f) == "":
		approved, err := c.SecondOpinion(secret.Mask(string(c.words)), secret.Mask(c.Command))
		if approved {
			return api.DecidedAllow, "the second opinion, of " + rules.ReviewerModel + ", is that the user requested it"
		} else if err != nil {
			return api.DecidedHold, fmt.Sprintf("there was no second opinion (%v)", err)
		}
	}
	return api.DecidedHold, c.lackingProof(f)
}

// Permit is the grant that approving this very command gives.
func (c *Case) Permit() api.Grant {
	grant := OncePermit(c.Request.Command.Dir, secret.Mask(c.Command))
	grant.Workspace = c.Request.Workspace
	return grant
}

// standingGrant names the template or the grant that covers a finding, if one does.
func (c *Case) standingGrant(f Finding, first func(func(api.Grant) bool) (api.Grant, bool)) string {
	if f.unusual {
		return ""
	}
	// A template's paths start from the top of the workspace.
	fits := func(template string) bool {
		return c.Request.Command.Dir == c.Request.Workspace && intent.Fits(template, c.Command)
	}
	if at := slices.IndexFunc(c.Profile.Policy.Allow, fits); at >= 0 && c.proofNeeded(f) == "" {
		return "it fits " + c.Profile.Policy.Allow[at] + " in policy.allow"
	}
	grant, found := first(func(grant api.Grant) bool {
		switch {
		case grant.Workspace != c.Request.Workspace, !grant.Proof.Covers(c.proofNeeded(f)):
		case grant.Kind == api.GrantCommand:
			return fits(grant.Value)
		case grant.Kind == api.GrantAlways:
			return grant.Value == c.Permit().Value
		case grant.Kind == api.GrantDirectory:
			return f.Paths != nil && !f.grave && f.liesIn(grant.Workspace, grant.Value)
		}
		return false
	})
	if !found {
		return ""
	}
	return fmt.Sprintf("the user granted %s %s", grant.Kind, grant.Value)
}

// HeldFailure tells the agent what waits, and what to do about it.
func (c *Case) HeldFailure(id, outcome string, f Finding, v snapshot.Verdict) *api.Failure {
	look, because := "diff", ""
	if f.Paths == nil {
		look = "show"
	}
	if v.Because != "" {
		because = "; " + v.Because
	}
	failure := api.Fail(api.Held, "held %[1]s, and %[2]s, since %[3]v%[4]s; stop and ask the user, and do not look for another way; "+
		"they can see `clawrun %[5]s %[1]s`, then run `clawrun approve %[1]s` or `clawrun reject %[1]s` (or use `clawrun inbox`; `clawrun wait %[1]s` awaits the answer)", id, outcome, f, because, look).Waiting(id)
	failure.Notice = &api.Notice{
		Command: c.Profile.Policy.Notify, ID: id, Workspace: c.Request.Workspace, Untrusted: c.Roots,
		Text: secret.Mask(fmt.Sprintf("Held %[1]s, since %[2]v. See: clawrun %[3]s %[1]s", id, f, look)),
	}
	return failure
}

// Graver returns the verdict to keep of two on one operation.
func Graver(before, after snapshot.Verdict) snapshot.Verdict {
	if after.Decision == "" || after.Decision == string(api.DecidedPass) && before.Decision != "" {
		return before
	}
	return after
}

// isHabit reports whether the user has recently approved the same command twice in a project, with the proof that is needed, and has neither rejected it nor rolled it back.
func (c *Case) isHabit(needed api.ProofLevel) bool {
	const window, enough = 5 * time.Minute, 2
	if !safefs.Within(c.Request.Command.Dir, c.Request.Workspace) || safefs.Within(c.Home, c.Request.Workspace) {
		return false
	}
	approved := 0
	for _, op := range c.Repeats(window) {
		switch {
		case op.RevertedBy != "", op.Verdict.Decision == string(api.DecidedReject):
			return false
		case op.Verdict.Decision == string(api.DecidedApprove) && ProofOf(op.Answer).Covers(needed):
			approved++
		}
	}
	return approved >= enough
}

// OncePermit returns the grant that lets exactly these arguments pass once.
func OncePermit(words ...string) api.Grant {
	return api.Grant{Kind: api.GrantOnce, Value: fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(words, "\x00"))))}
}
