package api

import (
	"os"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/command"
)

// The broker socket is the only socket that leads out of a task. A connection has one
// BrokerRequest and its BrokerReplies. Nothing that arrives there is trusted.

// BrokerRequest is what a tool inside the sandbox asks for.
type BrokerRequest struct {
	Op           string        // Op is the command's CLAWRUN_OP.
	BrokeredCall *BrokeredCall `cbor:"Errand,omitempty"`
	Jobs         bool          `cbor:",omitempty"`
	History      *Request      `cbor:",omitempty"`
	// Run is for a whole agent's shell. A Request with a Run follows, and is answered as on the daemon's own socket.
	Run bool `cbor:",omitempty"`
	// Link is a web address that a whole agent wants its user to open.
	Link string `cbor:",omitempty"`
	// Hook is from a whole agent's hook, and is answered as History is.
	Hook *Hook `cbor:",omitempty"`
}

// BrokeredCall is work that needs the user's keys. The command's client does it,
// outside, since only that has the user's own environment.
type BrokeredCall struct {
	Kind GrantKind // Kind is the grant that the call needs.
	Host Host

	// These fields are for GrantSSH, whose call also passes stdin, stdout and stderr.
	Service, Repository, Protocol string

	// These fields are for GrantSigning. A key is a name, a path or, with KeyIsText, a public key itself.
	WithSSH, KeyIsText bool
	Key                string
	Payload            []byte

	// From is for GrantKey, a call that only the daemon makes. It is the command that prints the key.
	From string `cbor:",omitempty"`

	// The daemon sets these. Commands can write to the Untrusted paths, and must not read the Hidden ones.
	Untrusted, Hidden []string
}

// BrokerReply is the answer to a BrokerRequest.
type BrokerReply struct {
	NotGranted bool
	Problem    string // Problem says in one line why the request failed.
	Code       int
	User       string // User is the account that a token belongs to.
	Output     []byte // Output is a signature, or a placeholder. Only the daemon is ever sent a key.
	Remarks    []byte // Remarks is the signer's stderr.
	Jobs       []Job
	History    *Reply `cbor:",omitempty"`
}

// CallBroker sends a request from inside a task, and returns the connection for its replies.
func CallBroker(request BrokerRequest, fds ...int) (*ipc.Conn[BrokerRequest, BrokerReply], error) {
	socket, err := ipc.Dial(command.BrokerPath)
	if err != nil {
		return nil, err
	}
	broker := ipc.NewConn[BrokerRequest, BrokerReply](socket)
	request.Op = os.Getenv("CLAWRUN_OP")
	if err := broker.Send(request, fds...); err != nil {
		broker.Close()
		return nil, err
	}
	return broker, nil
}

// AskBroker makes a request that has one reply.
func AskBroker(request BrokerRequest, fds ...int) (BrokerReply, error) {
	broker, err := CallBroker(request, fds...)
	if err != nil {
		return BrokerReply{}, err
	}
	defer broker.Close()
	reply, _, err := broker.Receive()
	return reply, err
}
