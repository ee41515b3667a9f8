package profiles

import (
	"cmp"
	"slices"
	"strings"
)

// Approval says from which risk an approval needs proof that it is the user's. An empty risk is never reached.
type Approval struct {
	PasswordFrom  string `toml:"password_from,omitempty" json:"password_from,omitempty"`
	SignatureFrom string `toml:"signature_from,omitempty" json:"signature_from,omitempty"`
	// Signers is a file in OpenSSH's allowed_signers format.
	Signers string `toml:"signers,omitempty" json:"signers,omitempty"`
}

// The values run from the looser to the tighter.
var thresholds = []string{"", "critical", "high", "medium", "low"}

func (a *Approval) thresholds() map[string]*string {
	return map[string]*string{"approval.password_from": &a.PasswordFrom, "approval.signature_from": &a.SignatureFrom}
}

func (f *file) checkApproval() error {
	for key, value := range f.Approval.thresholds() {
		if !slices.Contains(thresholds, *value) {
			return f.problem(key, "", `%s is %q; use "low", "medium", "high" or "critical"`, key, *value)
		}
	}
	if signers := f.Approval.Signers; signers != "" && !strings.HasPrefix(signers, "/") && !strings.HasPrefix(signers, "~/") {
		return f.problem("approval.signers", "", "approval.signers is %q; give a path that starts with / or ~/, where commands cannot write", signers)
	}
	return nil
}

func (f *file) tightenApproval(p *Profile) error {
	if f.sets("approval.signers") {
		return f.problem("approval.signers", "", "a workspace's file can only tighten, so it cannot name signers; move that line to a profile of your own")
	}
	for key, own := range f.Approval.thresholds() {
		now := p.Approval.thresholds()[key]
		if f.sets(key) && slices.Index(thresholds, *own) < slices.Index(thresholds, *now) {
			return f.loosens(p, key, *own)
		}
		*now = cmp.Or(*own, *now)
	}
	return nil
}
