package proofs

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"clawrun/internal/api"
	"clawrun/internal/base/sshsig"
	"clawrun/snapshot"
)

func newKey(t *testing.T) string {
	t.Helper()
	key := filepath.Join(t.TempDir(), "key")
	if output, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return key
}

func TestARecordedProofFitsOneOperation(t *testing.T) {
	mine, other := newKey(t), newKey(t)
	sign := func(op *snapshot.Operation, key, namespace string) {
		proof := op.Answer.Proof
		var err error
		proof.Hash = hashOf(*op, *proof)
		if proof.Signature, err = sshsig.Sign(key, namespace, proof.Hash, t.TempDir()); err != nil {
			t.Fatal(err)
		}
		proof.Key, _ = signed(proof).Key() // A signature for another namespace has none.
	}
	for name, forge := range map[string]func(*snapshot.Operation){
		"nothing":     func(*snapshot.Operation) {},
		"ID":          func(op *snapshot.Operation) { op.ID = "b" },
		"ID and hash": func(op *snapshot.Operation) { op.ID = "b"; op.Answer.Proof.Hash = hashOf(*op, *op.Answer.Proof) },
		"workspace":   func(op *snapshot.Operation) { op.Workspace = "/other" },
		"command":     func(op *snapshot.Operation) { op.Argv = []string{"rm a"} },
		"always":      func(op *snapshot.Operation) { op.Answer.Proof.Always = time.Hour },
		"merge":       func(op *snapshot.Operation) { op.Answer.Proof.Merge = true },
		"changes": func(op *snapshot.Operation) {
			op.Answer.Proof.Changes = "other"
			sign(op, mine, api.SignatureNamespace)
		},
		"key": func(op *snapshot.Operation) { sign(op, other, api.SignatureNamespace) },
		"key and signers": func(op *snapshot.Operation) {
			sign(op, other, api.SignatureNamespace)
			op.Answer.Proof.Signers = []string{other + ".pub"}
		},
		"namespace": func(op *snapshot.Operation) { sign(op, mine, "git") },
		"level":     func(op *snapshot.Operation) { op.Answer.Proof.Level = string(api.ByPassword) },
		"no proof":  func(op *snapshot.Operation) { op.Answer.Proof = nil },
	} {
		op := snapshot.Operation{
			ID: "a", Workspace: "/work", Argv: []string{"rm", "a"}, Ended: time.Now(), ProofRule: snapshot.ProofRule{SignatureFrom: "high", Signers: mine + ".pub"},
			Answer: &snapshot.Answer{Approved: true, Risk: "high", Proof: &snapshot.Proof{Level: string(api.BySignature), Changes: "held", Signers: []string{mine + ".pub"}}},
		}
		sign(&op, mine, api.SignatureNamespace)
		forge(&op)
		if problem := checkRecorded(op, "held"); (problem == nil) != (name == "nothing") {
			t.Errorf("with %s changed, the problem is %v", name, problem)
		}
	}
}
