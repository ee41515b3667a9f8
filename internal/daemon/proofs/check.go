package proofs

import (
	"context"
	"errors"
	"fmt"

	"clawrun/internal/api"
	"clawrun/internal/daemon/report"
	"clawrun/internal/policy/approval"
	"clawrun/internal/policy/intent"
	"clawrun/snapshot"
)

// Check verifies the proof of every approval and signed rejection in the record, and adds the outcome to checked.
func (g Gate) Check(ctx context.Context, checked *api.Checked) (err error) {
	var approved []snapshot.Operation
	for op := range g.Store.Operations() {
		if a := op.Answer; a != nil && (a.Proof != nil || a.Route == string(api.ByRemote) || a.Approved && op.ProofRule != snapshot.ProofRule{}) {
			approved = append(approved, op)
		}
	}
	if len(approved) == 0 {
		return nil
	}
	held, err := g.Store.HeldDigests()
	for i := 0; i < len(approved) && err == nil; i++ {
		op := approved[i]
		if problem := checkRecorded(op, held[op.ID]); problem != nil {
			checked.OK, checked.BadProofs = false, append(checked.BadProofs, api.BadProof{ID: op.ID, Command: report.CommandOf(op), Problem: problem.Error()})
		} else if op.Answer.Proof != nil {
			checked.Proofs++
		}
		err = context.Cause(ctx)
	}
	return err
}

// checkRecorded says what is wrong with an approval. held is the digest of the changes that were held, if the journal still has it.
func checkRecorded(op snapshot.Operation, held string) error {
	proof, level := op.Answer.Proof, approval.ProofOf(op.Answer)
	remote := op.Answer.Route == string(api.ByRemote)
	switch needed := approval.ProofFor(intent.Level(op.Answer.Risk), op.ProofRule); {
	case remote && proof == nil:
		return errors.New("its answer came from another machine, and the record has no signature")
	case op.Answer.Approved && !level.Covers(needed):
		return fmt.Errorf("its approval needed a %s, and the record has none", needed)
	case proof == nil:
		return nil
	case !remote && proof.Hash != hashOf(op, *proof), held != "" && held != proof.Changes:
		return errors.New("its proof was given for another operation, or for other changes")
	case remote:
		if err := checkStatement(op); err != nil {
			return err
		}
	case level == api.ByPassword:
		return nil
	}
	if key, err := signed(proof).Key(); err != nil {
		return err
	} else if key != proof.Key || len(proof.Signers) == 0 {
		return errors.New("its signature is not by the signer that the record names")
	}
	signers := proof.Signers
	if !remote { // For another machine's answer, the ceiling's signers take the place of the hold's.
		signers = append([]string{op.ProofRule.Signers}, signers...)
	}
	for _, name := range signers {
		if name == "" {
			continue
		}
		list, err := readRegular(name)
		if err == nil {
			_, err = signed(proof).Signer(list, op.Ended)
		}
		if err != nil {
			return fmt.Errorf("%s does not vouch for its key %s (%w); if you have retired that key, keep it there with valid-before", name, proof.Key, err)
		}
	}
	return nil
}
