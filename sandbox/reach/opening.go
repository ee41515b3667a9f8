package reach

import (
	"context"
	"net"
)

// Opening is a command's connection to an opened service.
type Opening struct {
	// Service has the name that the command asked for, in lower case and without a final dot.
	Service
	// Plain means HTTP on the host's loopback. Otherwise Inside starts with a TLS greeting.
	Plain bool
	// Inside is the command's end, from its first byte on.
	Inside net.Conn
	// Dial connects to the real server, by the way that the command's own connection would have gone.
	Dial func(context.Context) (net.Conn, error)
}
