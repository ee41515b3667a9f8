package wire

import (
	"os"

	"clawrun/internal/ipc"
	"clawrun/sandbox/command"
)

// The desk is the one socket that leads out of a task. A connection carries one
// DeskRequest and its DeskReplies. Nothing that arrives there is trusted.

// DeskRequest is what a tool inside the sandbox asks for.
type DeskRequest struct {
	Op      string   // its CLAWRUN_OP
	Errand  *Errand  `cbor:",omitempty"`
	Jobs    bool     `cbor:",omitempty"`
	History *Request `cbor:",omitempty"`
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
	Jobs       []Job
	History    *Reply `cbor:",omitempty"`
}

// CallDesk sends a request from inside a task, and returns the connection for its replies.
func CallDesk(request DeskRequest, fds ...int) (*ipc.Conn[DeskRequest, DeskReply], error) {
	socket, err := ipc.Dial(command.DeskPath)
	if err != nil {
		return nil, err
	}
	desk := ipc.NewConn[DeskRequest, DeskReply](socket)
	request.Op = os.Getenv("CLAWRUN_OP")
	if err := desk.Send(request, fds...); err != nil {
		desk.Close()
		return nil, err
	}
	return desk, nil
}

// AskDesk makes a request that has one reply.
func AskDesk(request DeskRequest, fds ...int) (DeskReply, error) {
	desk, err := CallDesk(request, fds...)
	if err != nil {
		return DeskReply{}, err
	}
	defer desk.Close()
	reply, _, err := desk.Receive()
	return reply, err
}
