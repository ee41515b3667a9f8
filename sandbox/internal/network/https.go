package network

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"clawrun/sandbox/reach"
)

// relayHTTPS connects to the server name in the TLS ClientHello. It ignores the address
// that the command dialled, and resolves the name on the host.
func (n *Network) relayHTTPS(p *passage, inside stream) {
	command := &lookahead{stream: inside}
	_ = inside.SetReadDeadline(time.Now().Add(greetingPatience))
	name, _ := command.greeting()
	if name == "" {
		n.deny(reach.Denial{Kind: reach.DeniedProtocol, Target: "443"})
		return
	}
	p.redial = func(ctx context.Context) (net.Conn, error) { return n.dialHTTPS(ctx, name) }
	outside, err := p.redial(n.ctx)
	if err != nil {
		return
	}
	n.keeper.mu.Lock()
	p.target, p.asked = addressOf(outside.RemoteAddr()), reach.Service{Host: name, Port: httpsPort}
	n.keeper.mu.Unlock()
	n.pass(p, command, outside.(stream))
}

// dialHTTPS connects to a name that the allowlist admits.
func (n *Network) dialHTTPS(ctx context.Context, name string) (net.Conn, error) {
	rules := n.Rules()
	if !allowsHTTPS(rules, name) {
		n.deny(reach.Denial{Kind: reach.DeniedDomain, Target: name})
		return nil, unreachable(name)
	}
	for _, address := range n.lookUp(name) {
		target := netip.AddrPortFrom(address, httpsPort)
		// No trap can tell where this connection leads, so it has passed no gate.
		if n.gatesAt(rules.Gated, target) != nil || !isPublic(address) && !inRanges(rules, target) && (isLoopback(address) || !n.isAt(rules.Endpoints, target)) {
			n.deny(reach.Denial{Kind: reach.DeniedAddress, Target: target.String()})
			continue
		}
		outside, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", target.String())
		if err != nil {
			continue
		}
		n.noteContact(contact{dialled: netip.AddrPortFrom(relay, httpsPort), reached: target, name: name})
		return outside, nil
	}
	return nil, unreachable(name)
}

// readServerName returns the name in a TLS greeting, or "", and all the bytes that it read.
func readServerName(conn net.Conn) (name string, read []byte) {
	var seen bytes.Buffer
	_ = tls.Server(listeningOnly{conn, io.TeeReader(conn, &seen)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name = strings.ToLower(hello.ServerName)
			return nil, io.EOF
		},
	}).Handshake()
	return name, seen.Bytes()
}

type listeningOnly struct {
	net.Conn
	reader io.Reader
}

func (c listeningOnly) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }

func (listeningOnly) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
