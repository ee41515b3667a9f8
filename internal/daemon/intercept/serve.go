package intercept

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"

	"clawrun/sandbox/reach"
)

// quiet takes what net/http would log, which can quote a request or a response.
var quiet = log.New(io.Discard, "", 0)

// connection is one connection of a command, with those to the real server that it has led to.
type connection struct {
	*Server
	reach.Opening
	// A request goes on in its own version of HTTP. Only HTTP/2 over TLS can fall back.
	http1, http2 *http.Transport
	secrets      secrets
	// handling is held for reading by each request in progress.
	handling sync.RWMutex
}

// Serve returns when the connection has ended, and the outcome of each of its requests is recorded.
func (s *Server) Serve(ctx context.Context, opening reach.Opening) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &connection{Server: s, Opening: opening}
	c.http1, c.http2 = c.transport(ctx, false), c.transport(ctx, true)

	var inside net.Conn = &watchedConn{Conn: newBatchWriter(opening.Inside), closed: cancel}
	if !opening.Plain {
		inside = tls.Server(inside, &tls.Config{
			GetCertificate:              func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.Certificate(opening.Host) },
			NextProtos:                  []string{"h2", "http/1.1"},
			SessionTicketsDisabled:      true, // No later connection could read this one's tickets.
			DynamicRecordSizingDisabled: true,
		})
	}
	server := &http.Server{
		Handler:                      c,
		Protocols:                    new(http.Protocols),
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		ErrorLog:                     quiet,
		DisableGeneralOptionsHandler: true,
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(opening.Plain)
	_ = server.Serve(&oneListener{conn: inside}) // It returns once it has taken the connection.

	<-ctx.Done()
	_ = opening.Inside.Close()
	c.handling.Lock()
	defer c.handling.Unlock()
	c.http1.CloseIdleConnections()
	c.http2.CloseIdleConnections()
}

// oneListener yields one connection, and is then closed.
type oneListener struct {
	conn  net.Conn
	taken bool
}

func (l *oneListener) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *oneListener) Addr() net.Addr { return l.conn.LocalAddr() }
func (l *oneListener) Close() error   { return nil }

// watchedConn tells when it is closed.
type watchedConn struct {
	net.Conn
	closed func()
}

func (c *watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

func (c *watchedConn) CloseWrite() error { return closeWrite(c.Conn) }

// closeWrite ends the sending half of a connection, or all of one that has no halves.
func closeWrite(conn io.Closer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
