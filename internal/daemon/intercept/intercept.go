// Package intercept serves a command's HTTP connections to the hosts that have a key or a rule. It ends TLS,
// puts keys in place of their placeholders, and masks them in what comes back. It decides nothing itself.
package intercept

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"

	"clawrun/internal/format/exchange"
	"clawrun/sandbox/reach"
)

// Server serves the connections of one command. Its functions are asked at each request, so that a grant holds at once.
type Server struct {
	// Certificate returns the one that the command is shown for a name.
	Certificate func(name string) (*tls.Certificate, error)
	// Roots returns the authorities that the user trusts, against which the real server is verified.
	Roots func() *x509.CertPool
	// Keys returns those that may be sent to a service.
	Keys func(reach.Service) []Key
	// Judge decides on a request. It may change the request's URL to the form that it has judged.
	Judge func(reach.Service, *http.Request) Verdict
	// Record is told of a request before any of it is sent on. The result is called once its outcome is known.
	Record func(exchange.Request) (done func(status int, stopped exchange.Stop))
}

// Key is a credential that commands know only by its placeholder.
type Key struct {
	Name, Placeholder string
	// Value returns the real one. Its error is shown to the command, and names a remedy.
	Value func(context.Context) (string, error)
	// Known returns the real one if it has been fetched before, or "". It is masked also in the answers to requests without the placeholder.
	Known func() string
}

// Verdict is the decision on a request.
type Verdict struct {
	// Stopped is set if the request is not to be sent. The command then gets 403, with Why in the body.
	Stopped exchange.Stop
	Why     string
	// Check, if set, is given the response before the command is, with its content decoded and masked. It may read the body, and replace it.
	// After an error the command gets 502, with the error in the body.
	Check func(*http.Response) error
}
