package api

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Statement is a lead's answer for another machine. Its JSON is what their signature stands for.
type Statement struct {
	// ID is new for each statement, and becomes that of a delegation's record.
	ID     string `json:"id"`
	Device string `json:"device"`
	Action Action `json:"action"`
	// It counts only from Signed to Expires, which is also when a delegation ends.
	Signed  time.Time `json:"signed"`
	Expires time.Time `json:"expires"`

	// Digest stands for the held Operation's command, directory, permit and exact changes.
	Operation string `json:"operation,omitempty"`
	Digest    string `json:"digest,omitempty"`
	Merge     bool   `json:"merge,omitempty"`
	Reason    string `json:"reason,omitempty"`

	// These are absolute, or start with ~/. Without a Workspace, it is the nearest one around the Directory.
	Directory string `json:"directory,omitempty"`
	Workspace string `json:"workspace,omitempty"`
}

// Action is what a statement asks for.
type Action string

// These are the actions.
const (
	Approving  Action = "approve"
	Rejecting  Action = "reject"
	Delegating Action = "delegate"
)

// These are the longest times for which a statement counts.
const (
	LongestDelegation = 24 * time.Hour
	LongestAnswer     = 7 * 24 * time.Hour
)

// ParseStatement refuses a field that it does not know, since that may limit what was signed.
func ParseStatement(text string) (s Statement, _ error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&s) != nil || decoder.InputOffset() != int64(len(text)) {
		return s, errors.New("it is damaged, or from a newer clawrun")
	}
	isID := func(id string) bool { return len(id) == 12 && strings.Trim(id, "0123456789abcdef") == "" }
	answers := (s.Action == Approving || s.Action == Rejecting) && isID(s.Operation)
	if !isID(s.ID) || !answers && (s.Action != Delegating || s.Directory == "") {
		return s, errors.New("it names neither an operation nor a directory")
	}
	return s, nil
}

// StatementHash returns the text that is signed for a statement. Its first line keeps it apart from that of a local approval.
func StatementHash(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte("clawrun statement 1\n"+text)))
}

// Remote is the part of a proof that came from another machine.
type Remote struct {
	// Statement is the JSON of one, and Device the ID of this machine.
	Statement, Device string
}

// RemoteAnswer holds the options of approve, reject or allow with --from.
type RemoteAnswer struct {
	Action Action
	// Targets are prefixes of IDs, or directories.
	Targets          []string
	URL, Device, Key string
	Merge            bool
	Reason           string
	Workspace        string
	For              time.Duration
}
