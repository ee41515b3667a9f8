package ipc

import (
	"errors"
	"net"
	"time"
)

// AcceptAll serves each connection in a goroutine of its own, until the listener is closed.
func AcceptAll(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			go serve(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(10 * time.Millisecond) // The process is out of descriptors for now.
		}
	}
}
