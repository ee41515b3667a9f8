package access

import (
	"cmp"
	"path/filepath"
	"strings"

	"clawrun/profiles"
	"clawrun/snapshot"
)

// Signers returns the absolute path of the file that lists the keys which may sign approvals.
func Signers(rules profiles.Approval, home string) string {
	signers := cmp.Or(rules.Signers, "~/.config/clawrun/allowed_signers")
	if rest, inHome := strings.CutPrefix(signers, "~/"); inHome {
		return filepath.Join("/", home, rest)
	}
	return signers
}

// ProofRule returns what a record keeps of a profile's rules, which is nothing unless they ask for proof.
func ProofRule(rules profiles.Approval, home string) snapshot.ProofRule {
	if rules.PasswordFrom == "" && rules.SignatureFrom == "" {
		return snapshot.ProofRule{}
	}
	return snapshot.ProofRule{PasswordFrom: rules.PasswordFrom, SignatureFrom: rules.SignatureFrom, Signers: Signers(rules, home)}
}

// ProofRule returns what the command's profile asks of an approval.
func (p *Plan) ProofRule() snapshot.ProofRule {
	return ProofRule(p.Profile.Approval, p.Sandbox.Files.Home)
}

// IsRoot reports whether the user is root. The daemon's own ID does not tell, since it is 0 in its user namespace.
func (p *Planner) IsRoot() bool { return p.uid == 0 }
