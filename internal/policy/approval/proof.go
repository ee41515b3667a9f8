package approval

import (
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/policy/intent"
	"clawrun/snapshot"
)

// ConflictReason starts the reason of an operation that is held only because someone else changed the same paths.
const ConflictReason = "while the command ran, "

// ProofFor returns the proof that a risk needs under the strictest of the rules.
func ProofFor(risk intent.Level, rules ...snapshot.ProofRule) (needed api.ProofLevel) {
	reaches := func(from string) bool { return from != "" && risk.Rank() >= intent.Level(from).Rank() }
	for _, rule := range rules {
		if reaches(rule.SignatureFrom) {
			return api.BySignature
		} else if reaches(rule.PasswordFrom) {
			needed = api.ByPassword
		}
	}
	return needed
}

// RiskOfHold returns the risk of approving a held operation. What policy did not hold by itself is at least high,
// since it acts outside the sandbox or was never judged. A conflict has been judged, and history keeps what it overwrites.
func RiskOfHold(op snapshot.Operation) intent.Level {
	judged, least := intent.Level(op.Verdict.Risk), intent.High
	switch {
	case judged != "" && (op.Permit != "" || Holds(op.Verdict) && strings.HasPrefix(op.Reason, "it "+display.Harmless(op.Verdict.Reason))):
		least = intent.Low
	case strings.HasPrefix(op.Reason, ConflictReason):
		least = intent.Medium
	}
	if judged.Rank() > least.Rank() {
		return judged
	}
	return least
}

// ProofOf returns the level of the proof with which an operation was approved.
func ProofOf(answer *snapshot.Answer) api.ProofLevel {
	if answer == nil || answer.Proof == nil {
		return ""
	}
	return api.ProofLevel(answer.Proof.Level)
}

// proofNeeded returns the proof without which nothing may let a finding pass.
func (c *Case) proofNeeded(f Finding) api.ProofLevel {
	rules := c.Profile.Approval
	return ProofFor(f.Level, snapshot.ProofRule{PasswordFrom: rules.PasswordFrom, SignatureFrom: rules.SignatureFrom})
}

// OverridesAll reports whether the user has overridden policy, and no risk needs more than that.
func (c *Case) OverridesAll() bool { return c.overrides(Finding{Level: intent.Critical}) }

// overrides reports whether an override lets a finding pass. It comes with no proof.
func (c *Case) overrides(f Finding) bool {
	_, given := c.Override()
	return given && c.EnforcedBy == "" && c.proofNeeded(f) == ""
}

// usePermit uses up the approval of this very command or request, if it came with enough proof.
func (c *Case) usePermit(f Finding) bool {
	if f.permit != nil {
		_, found := c.Grants.UseFirst(c.isPermit(*f.permit, f))
		return found
	}
	_, found := c.Grants.UseFirst(c.isPermit(c.Permit(), f))
	if !found { // A command whose connection was approved has got past this check before.
		_, found = c.Grants.First(c.isPermit(c.ConnectionPermit(), f))
	}
	return found
}

// lackingProof says what approving a finding will take, if it is more than a plain approval.
func (c *Case) lackingProof(f Finding) string {
	needed := c.proofNeeded(f)
	var clauses []string
	_, overridden := c.Override()
	switch {
	case c.EnforcedBy != "" && overridden:
		clauses = append(clauses, "no override passes this machine's policy, "+c.EnforcedBy)
	case c.EnforcedBy != "":
		clauses = append(clauses, "this machine's policy, "+c.EnforcedBy+", enforces that")
	case needed != "" && overridden:
		return "an override does not pass a risk that needs the user's " + string(needed)
	}
	if needed != "" {
		clauses = append(clauses, "approving it needs the user's "+string(needed))
	}
	return strings.Join(clauses, ", and ")
}
