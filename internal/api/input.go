package api

import (
	"crypto/sha256"
	"strings"
)

// Input tells the daemon what the user is about to give a whole agent at its terminal. Only the daemon's own socket takes it.
type Input struct {
	Agent string // Agent is the ID of the agent's first operation.
	// Messages stand for what the user has typed and sent.
	Messages []Digest
	// Images are the files whose paths the user has pasted.
	Images []string
	// Verdict answers the TurnEnd whose As has the ID Turn.
	Verdict *TurnVerdict `cbor:",omitempty"`
	Turn    string       `cbor:",omitempty"`
}

// Digest stands for a message, so that the text, which may be a password, stays in the client.
type Digest [sha256.Size]byte

// DigestOf ignores differences in white space, which agents change.
func DigestOf(message string) Digest {
	return sha256.Sum256([]byte(strings.Join(strings.Fields(message), " ")))
}
