package proofs

import (
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
	"clawrun/snapshot"
)

func TestAStatementCountsOnOneMachineForItsTime(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		action          api.Action
		device, want    string
		signed, expires time.Duration
	}{
		{api.Approving, "here", "", -48 * time.Hour, time.Hour},
		{api.Delegating, "here", "", 0, 24 * time.Hour},
		{api.Approving, "there", "another machine", 0, time.Hour},
		{api.Approving, "here", "time was up", -time.Hour, 0},
		{api.Approving, "here", "more than 168 hours", 0, 169 * time.Hour},
		{api.Delegating, "here", "more than 24 hours", -time.Second, 24 * time.Hour},
		{api.Delegating, "here", "clocks", time.Hour, 25 * time.Hour},
	} {
		err := checkValidity(api.Statement{Action: c.action, Device: c.device, Signed: now.Add(c.signed), Expires: now.Add(c.expires)}, "here", now)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAStatementCoversAllThatIsApproved(t *testing.T) {
	held, terms := snapshot.Operation{ID: "0123456789ab", Workspace: "/w", Dir: "/w/a", Argv: []string{"git", "push"}, Permit: "once:1"}, snapshot.Proof{Changes: "c"}
	statement := api.Statement{Action: api.Approving, Operation: held.ID, Digest: hashOf(held, terms)}
	if err := checkSubject(statement, api.Approving, held, terms); err != nil {
		t.Fatal(err)
	}
	if checkSubject(statement, api.Rejecting, held, terms) == nil {
		t.Error("an approval passed as a rejection")
	}
	for name, change := range map[string]func(*snapshot.Operation, *snapshot.Proof){
		"ID":        func(op *snapshot.Operation, _ *snapshot.Proof) { op.ID = "ba9876543210" },
		"workspace": func(op *snapshot.Operation, _ *snapshot.Proof) { op.Workspace = "/v" },
		"directory": func(op *snapshot.Operation, _ *snapshot.Proof) { op.Dir = "/w" },
		"command":   func(op *snapshot.Operation, _ *snapshot.Proof) { op.Argv = []string{"git push"} },
		"line":      func(op *snapshot.Operation, _ *snapshot.Proof) { op.Line = "git push -f" },
		"permit":    func(op *snapshot.Operation, _ *snapshot.Proof) { op.Permit = "once:2" },
		"changes":   func(_ *snapshot.Operation, p *snapshot.Proof) { p.Changes = "d" },
		"merge":     func(_ *snapshot.Operation, p *snapshot.Proof) { p.Merge = true },
		"always":    func(_ *snapshot.Operation, p *snapshot.Proof) { p.Always = time.Hour },
	} {
		op, proof := held, terms
		if change(&op, &proof); checkSubject(statement, api.Approving, op, proof) == nil {
			t.Errorf("the statement does not cover the %s", name)
		}
	}
}

func TestARemoteAnswerInTheRecordNeedsItsStatement(t *testing.T) {
	for _, proof := range []*snapshot.Proof{nil, {Level: string(api.ByPassword)}, {Level: string(api.BySignature), Statement: "{}", Hash: api.StatementHash("{}")}} {
		if checkRecorded(snapshot.Operation{Answer: &snapshot.Answer{Route: string(api.ByRemote), Proof: proof}}, "") == nil {
			t.Errorf("%+v passed", proof)
		}
	}
}
