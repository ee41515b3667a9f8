package wire

// The desk is the one socket that leads out of a task. A connection carries one
// DeskRequest and its DeskReply. Nothing that arrives there is trusted.

// DeskRequest is what a tool inside the sandbox asks for.
type DeskRequest struct {
	Op     string  // its CLAWRUN_OP
	Errand *Errand `cbor:",omitempty"`
}

// Errand is work that needs the user's keys. The command's client does it,
// outside, since only that has the user's own environment.
type Errand struct {
	Kind GrantKind // that it needs
	Host Host

	// For GrantSSH, which brings stdin, stdout and stderr.
	Service, Repository, Protocol string

	// For GrantSigning. A key is a name, a path or, with KeyIsText, a public key itself.
	WithSSH, KeyIsText bool
	Key                string
	Payload            []byte

	// The daemon sets these. Commands can write to the first, and must not read the second.
	Untrusted, Hidden []string
}

// DeskReply is the outcome.
type DeskReply struct {
	NotGranted bool
	Problem    string // one line
	Code       int
	User       string // of a token
	Output     []byte // a token or a signature
	Remarks    []byte // the signer's stderr
}
