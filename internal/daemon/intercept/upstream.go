package intercept

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

const handshakeTimeout = 30 * time.Second

// errPanic stands for a panic, whose own text could hold a key.
var errPanic = errors.New("an internal error ended this request")

// transport makes connections to the real server that last no longer than ctx, whatever a request's URL says.
func (c *connection) transport(ctx context.Context, http2 bool) *http.Transport {
	dial := func(context.Context, string, string) (conn net.Conn, err error) {
		// The transport dials in a goroutine of its own, where a panic would end the daemon.
		defer func() {
			if recover() != nil {
				conn, err = nil, errPanic
			}
		}()
		return c.dial(ctx, http2)
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!http2 || !c.Plain)
	protocols.SetHTTP2(http2 && !c.Plain)
	protocols.SetUnencryptedHTTP2(http2 && c.Plain)
	return &http.Transport{
		DialContext:           dial,
		DialTLSContext:        dial,
		Protocols:             protocols,
		DisableCompression:    true,
		ExpectContinueTimeout: time.Second,
		MaxIdleConnsPerHost:   16,
		IdleConnTimeout:       90 * time.Second,
	}
}

func (c *connection) dial(ctx context.Context, http2 bool) (net.Conn, error) {
	raw, err := c.Dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to it: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn := &watchedConn{Conn: newBatchReader(raw), closed: func() { stop() }}
	if c.Plain {
		return conn, nil
	}
	config := &tls.Config{ServerName: c.Host, RootCAs: c.Roots(), NextProtos: []string{"http/1.1"}}
	if http2 {
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	secured := tls.Client(conn, config)
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, explainHandshake(err)
	}
	return secured, nil
}

func explainHandshake(err error) error {
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("its certificate is not trusted, so nothing was sent: %w. "+
			"If it comes from an authority of your own, add that to the system's, or name it in SSL_CERT_FILE outside clawrun", failure.Err)
	}
	return fmt.Errorf("the TLS handshake failed, so nothing was sent: %w", err)
}
