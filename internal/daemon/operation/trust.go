package operation

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"

	"clawrun/internal/base/panics"
	"clawrun/sandbox/reach"
)

func (c *execution) certificate(name string) (*tls.Certificate, error) {
	return c.service.Planner.Certificate(name)
}

func (c *execution) roots() *x509.CertPool {
	if c.Plan.Roots == nil { // It has only plain HTTP served.
		return x509.NewCertPool()
	}
	return c.Plan.Roots()
}

// passUntouched relays the connection of a command that started before any host had a key or a rule.
// Such a command does not trust the authority, so opening its TLS would only break it.
func passUntouched(ctx context.Context, opening reach.Opening) {
	defer func() { _ = opening.Inside.Close() }()
	outside, err := opening.Dial(ctx)
	if err != nil {
		return
	}
	defer func() { _ = outside.Close() }()
	defer context.AfterFunc(ctx, func() { _, _ = outside.Close(), opening.Inside.Close() })()
	sent := make(chan struct{})
	panics.Go(func() {
		defer close(sent)
		relay(outside, opening.Inside)
	})
	relay(opening.Inside, outside)
	<-sent
}

// relay passes an orderly end on as such, since the other direction may still have data.
func relay(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if half, can := to.(interface{ CloseWrite() error }); err != nil || !can || half.CloseWrite() != nil {
		_ = to.Close()
	}
}
