package api

// ProofLevel is how the user shows that an approval is theirs. The zero value is a plain approval.
type ProofLevel string

// These are the levels above a plain approval, from the weaker to the stronger.
const (
	ByPassword  ProofLevel = "password"
	BySignature ProofLevel = "signature"
)

// SignatureNamespace keeps a signature for clawrun from being valid for anything else.
const SignatureNamespace = "approval@clawrun"

// Proof is what the user gave with an approval.
type Proof struct {
	Level ProofLevel `json:"level"`
	// Hash stands for all that was approved, and is the text that is signed.
	Hash string `json:"hash"`
	// Checker is the system's program that checked the password.
	Checker string `json:"checked_by,omitempty"`
	// Signature is as ssh-keygen writes it. The daemon finds its Signer and the fingerprint of its Key.
	Signature string `json:"signature,omitempty"`
	Signer    string `json:"signer,omitempty"`
	Key       string `json:"key,omitempty"`
	// Remote is set in a request that passes on a lead's answer.
	Remote *Remote `json:"-" cbor:"remote,omitempty"`
}

// Challenge says which proof a request lacks.
type Challenge struct {
	Level ProofLevel
	Hash  string
	// About says what the proof would approve, for the user to read first.
	About string
}

// Covers reports whether a proof of this level is enough where the other is needed.
func (l ProofLevel) Covers(needed ProofLevel) bool {
	return needed == "" || l == needed || l == BySignature
}

// Delegation goes with grants that stand in for approvals, which need the proof of what they could pass.
type Delegation struct {
	// As has a new ID for the record, and says which profile applies.
	As    Run
	Home  string
	Proof *Proof
}

// BadProof is an approval whose proof does not hold.
type BadProof struct {
	ID      string `json:"id"`
	Command string `json:"command,omitempty"`
	Problem string `json:"problem"`
}
