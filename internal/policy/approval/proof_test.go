package approval

import (
	"testing"
	"time"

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

func TestNothingPassesAboveItsProof(t *testing.T) {
	finding := Finding{Level: intent.High, Asker: intent.Nobody, Reason: "deletes a", Paths: []string{"a"}}
	signed := func(f *Facts) { f.Profile.Approval.SignatureFrom = "high" }
	for _, level := range []api.ProofLevel{"", api.ByPassword, api.BySignature} {
		approved := snapshot.Operation{Verdict: snapshot.Verdict{Decision: string(api.DecidedApprove)}, Answer: &snapshot.Answer{Proof: &snapshot.Proof{Level: string(level)}}}
		for name, change := range map[string]func(*Facts){
			"directory": granted(api.Grant{Workspace: workspace, Kind: api.GrantDirectory, Value: workspace, Proof: level}),
			"template":  granted(api.Grant{Workspace: workspace, Kind: api.GrantCommand, Value: "rm {x}", Proof: level}),
			"always":    granted(api.Grant{Workspace: workspace, Kind: api.GrantAlways, Value: OncePermit(workspace, "rm a").Value, Proof: level}),
			"habit": func(f *Facts) {
				f.Repeats = func(time.Duration) []snapshot.Operation { return []snapshot.Operation{approved, approved} }
			},
		} {
			if verdict := caseOf("rm a", signed, change).Decide(finding); Holds(verdict) != (level != api.BySignature) {
				t.Errorf("%s with the proof %q: %s", name, level, verdict.Decision)
			}
		}
	}
	for name, change := range map[string]func(*Facts){
		"!!override":   saying("!!override I am sure"),
		"policy.allow": func(f *Facts) { f.Profile.Policy.Allow = []string{"rm {x}"} },
	} {
		if Holds(caseOf("rm a", change).Decide(finding)) || !Holds(caseOf("rm a", signed, change).Decide(finding)) {
			t.Errorf("%s must pass just the risks that need no proof", name)
		}
	}
}
