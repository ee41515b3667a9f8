// Package exchange describes an HTTP request that clawrun has seen, as history keeps it.
package exchange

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
