package api

import (
	"clawrun/browser/call"
	"clawrun/sandbox/reach"
)

// Browse asks for a verb or a tool of the managed browser. On the broker socket, every field but Call is ignored.
type Browse struct {
	Call call.Request
	// As describes a command, and the call gets the same access.
	As    Run
	Asker Asker
	Relay *Relay // Relay is set if another machine asks.
}

// Asker says who is asking.
type Asker uint8

// These are the kinds of caller.
const (
	AnAgent Asker = iota // An agent sees none of the user's processes, and reaches only the hosts in the profile.
	AScript              // A script is one that the user runs.
	APerson              // A person is at a terminal, and is not asked to confirm.
)

// Relay is a browser call that one machine's daemon sends to another's through ssh, as a line of JSON. The sender has checked the tool's level.
type Relay struct {
	Call        call.Request  `json:"call"`
	Network     reach.Network `json:"network"`
	MayDownload bool          `json:"may_download"`
}

// Relayed is the answer to a Relay.
type Relayed struct {
	call.Answer
	Image   []byte   `json:"image,omitempty"`
	Failure *Failure `json:"error,omitempty"`
}

// BrokeredSSH has the client start a helper that runs the user's ssh for the daemon, on the one descriptor.
const BrokeredSSH GrantKind = "ssh-helper"

// SSHOrder asks that helper to run ssh. It passes one socket for stdin and stdout, and one for stderr.
// Closing the stderr socket kills ssh, and the helper shuts that socket down when ssh has ended.
type SSHOrder struct {
	Args      []string
	Dir       string
	Untrusted []string
}
