// Package relay forwards the connections of a loopback port.
package relay

import (
	"errors"
	"io"
	"net"
	"strconv"
	"syscall"

	"clawrun/browser/call"
	"clawrun/internal/base/ipc"
	"clawrun/internal/base/panics"
)

// Address returns the address of a port on the loopback.
func Address(port uint16) string { return "127.0.0.1:" + strconv.Itoa(int(port)) }

// Listen listens on the host's loopback. Call it first, so that a port in use starts nothing.
func Listen(port uint16) (net.Listener, error) {
	listener, err := net.Listen("tcp", Address(port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, &call.PortError{Port: port}
	}
	return listener, err
}

// Serve joins each connection to one from dial, until the listener is closed.
func Serve(listener net.Listener, dial func(near io.Reader) (net.Conn, error)) {
	ipc.AcceptAll(listener, func(near net.Conn) {
		defer panics.Recover(nil)
		defer func() { _ = near.Close() }()
		far, err := dial(near)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(far, near)
			_ = far.Close()
		}()
		_, _ = io.Copy(near, far)
	})
}
