package approval

import (
	"testing"

	"clawrun/internal/api"
	"clawrun/internal/policy/intent"
	"clawrun/snapshot"
)

func TestTheStrictestRuleDecidesTheProof(t *testing.T) {
	then, now := snapshot.ProofRule{PasswordFrom: "medium"}, snapshot.ProofRule{PasswordFrom: "high", SignatureFrom: "critical"}
	for risk, want := range map[intent.Level]api.ProofLevel{intent.Low: "", intent.Medium: api.ByPassword, intent.High: api.ByPassword, intent.Critical: api.BySignature} {
		if ProofFor(risk, then, now) != want || ProofFor(risk, now, then) != want || ProofFor(risk, snapshot.ProofRule{}) != "" {
			t.Errorf("%s risk needs %q, want %q", risk, ProofFor(risk, then, now), want)
		}
	}
}

func TestEveryHoldHasARisk(t *testing.T) {
	held := func(risk intent.Level) snapshot.Verdict {
		return snapshot.Verdict{Decision: string(api.DecidedHold), Risk: string(risk), Reason: "deletes a"}
	}
	for _, c := range []struct {
		op   snapshot.Operation
		want intent.Level
	}{
		{snapshot.Operation{Reason: "it deletes a (medium risk)", Verdict: held(intent.Medium)}, intent.Medium},
		{snapshot.Operation{Reason: "the change to .envrc would take effect outside the sandbox, and it deletes a", Verdict: held(intent.Medium)}, intent.High},
		{snapshot.Operation{Reason: "it changes ~/a, outside the workspace"}, intent.High},
		{snapshot.Operation{Reason: ConflictReason + "a was changed"}, intent.Medium},
		{snapshot.Operation{Reason: ConflictReason + "a was changed", Verdict: held(intent.Critical)}, intent.Critical},
		{snapshot.Operation{Permit: "browser:1"}, intent.High},
	} {
		if got := RiskOfHold(c.op); got != c.want {
			t.Errorf("%q has %s risk, want %s", c.op.Reason, got, c.want)
		}
	}
}
