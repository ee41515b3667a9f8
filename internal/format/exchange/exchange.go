// Package exchange describes an HTTP request that clawrun has seen, as history keeps it.
package exchange

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The clients link this package, so it does without net/http and its names.
const post = "POST"

// Request is one request and its outcome. It has no query, header or body, since those may hold secrets.
type Request struct {
	Method string `cbor:"1,keyasint" json:"method"`
	// Host has its port, unless that is 443.
	Host string `cbor:"2,keyasint" json:"host"`
	Path string `cbor:"3,keyasint" json:"path"`
	// Status is the server's, or 0 if it gave none.
	Status int `cbor:"4,keyasint,omitempty" json:"status"`
	// Stopped says why clawrun answered in the server's place, if it did.
	Stopped Stop `cbor:"5,keyasint,omitempty" json:"stopped,omitempty"`
	// Count is how often it was made with this outcome. A List sets it.
	Count int `cbor:"6,keyasint,omitempty" json:"count"`
}

// Stop is a reason for clawrun to answer a request itself.
type Stop string

// These are the reasons. After the last two, the request may have reached the server.
const (
	Refused     Stop = "refused"
	Held        Stop = "held"
	BadResponse Stop = "bad_response"
	Failed      Stop = "failed"
)

// switched is the status after which a connection carries whatever its ends like, such as a WebSocket.
const switched = 101

// IsWrite reports whether the request may have changed something at the server.
func (r Request) IsWrite() bool {
	switch {
	case r.Stopped == Refused || r.Stopped == Held:
		return false
	case r.Status == switched:
		return true
	case r.Method == post: // Every git fetch and npm install asks its questions with one of these.
		return !strings.HasSuffix(r.Path, ".git/git-upload-pack") && !r.isGitHubFetch() && !strings.HasPrefix(r.Path, "/-/npm/v1/security/")
	}
	return !slices.Contains([]string{"GET", "HEAD", "OPTIONS"}, r.Method)
}

// isGitHubFetch knows a fetch from an address that lacks ".git".
func (r Request) isGitHubFetch() bool {
	return r.Host == "github.com" && strings.HasSuffix(r.Path, "/git-upload-pack")
}

// Name says what was asked for, as in "POST api.example.com/items".
func (r Request) Name() string { return r.Method + " " + r.Host + r.Path }

// String is Name with the outcome.
func (r Request) String() string {
	outcome := strconv.Itoa(r.Status)
	switch {
	case r.Stopped == BadResponse:
		outcome += ", response refused"
	case r.Status == 0 && r.Stopped == "":
		outcome = "no answer"
	case r.Status == 0:
		outcome = string(r.Stopped)
	case r.Stopped != "":
		outcome += ", " + string(r.Stopped)
	}
	return r.Name() + " -> " + outcome + times(r.Count)
}

func times(count int) string {
	if count <= 1 {
		return ""
	}
	return fmt.Sprintf(" (%d times)", count)
}
