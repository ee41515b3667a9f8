// Package api defines the messages between a client and the daemon, and the values that --json prints.
//
// A connection has one request. The daemon says Hello before it acts on it, so a client
// that is disconnected without a Hello knows that nothing was done, and may try again.
// The last reply has either Failure or the request's answer.
//
// Messages are CBOR, keyed by field name. A peer of another release may read them,
// so a field that is renamed keeps its old name in a cbor tag. JSON keys never change.
//
// Both sides link this package. It may import the public packages, config, format and base.
package api
