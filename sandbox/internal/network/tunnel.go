package network

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"

	"clawrun/internal/base/panics"
	"clawrun/sandbox/reach"
)

// opensTunnel reports whether a request asks a proxy for an opened service that the command may reach.
func (n *Network) opensTunnel(p *passage, request *http.Request) bool {
	service := destinationOf(request)
	return request.Method == http.MethodConnect && openedSet(n.Rules().Opened).overTLS(service.Port).hasName(service.Host) &&
		(!p.screened || n.mayAskFor(service))
}

// serveTunnel puts the command's CONNECT to its proxy, and opens the tunnel. It reports whether the proxy
// has refused and awaits another request, as it does when it asks for a password.
func (n *Network) serveTunnel(p *passage, request *http.Request, head []byte, command, proxy *lookahead) (again bool) {
	command.unread = command.unread[len(head):]
	answer, err := askForTunnel(proxy, head, command)
	if err != nil || !answer.granted {
		return err == nil && !answer.closes
	}
	service := destinationOf(request)
	n.noteContact(contact{dialled: p.dialled, reached: netip.AddrPortFrom(p.target.Addr(), service.Port), name: service.Host})
	if first := command.peek(); len(first) == 0 {
		return false
	} else if !isGreeting(first) {
		n.refuse(service, command)
		return false
	}
	n.open(p, reach.Opening{Service: service, Inside: command, Dial: func(ctx context.Context) (net.Conn, error) {
		conn, err := p.redial(ctx)
		if err != nil {
			return nil, err
		}
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		answer, err := askForTunnel(conn, head, io.Discard)
		if err == nil && answer.granted {
			return conn, nil
		} else if _ = conn.Close(); err == nil {
			err = fmt.Errorf("the proxy refused another connection to %s with status %d", request.Host, answer.status)
		}
		return nil, err
	}}, proxy)
	return false
}

// tunnelAnswer is a proxy's response to a CONNECT.
type tunnelAnswer struct {
	status          int
	granted, closes bool
}

// askForTunnel sends a CONNECT, and copies the proxy's response as it is. Nothing follows that until the client speaks again.
func askForTunnel(proxy io.ReadWriter, head []byte, copyTo io.Writer) (tunnelAnswer, error) {
	if _, err := proxy.Write(head); err != nil {
		return tunnelAnswer{}, err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.TeeReader(proxy, copyTo)), nil) //nolint:bodyclose // Closing would read from the tunnel.
	if err != nil {
		return tunnelAnswer{}, err
	}
	answer := tunnelAnswer{status: response.StatusCode, granted: response.StatusCode/100 == 2, closes: response.Close}
	if !answer.granted {
		_, err = io.Copy(io.Discard, response.Body)
	}
	return answer, err
}

// guard passes HTTP requests on byte for byte, and resets the connection at one that would reach an opened service unseen.
func (n *Network) guard(p *passage, command *lookahead) stream {
	requests, admitted := io.Pipe()
	panics.Go(func() { admitted.CloseWithError(n.passUnopened(p, admitted, command)) })
	return screened{command.stream, requests}
}

func (n *Network) passUnopened(p *passage, to io.Writer, command *lookahead) error {
	var tunnel reach.Service
	for {
		request, head := command.request(p.target.Port() == httpPort)
		if request == nil {
			break
		}
		service := destinationOf(request)
		// The screen names the allowlist as the cause, if that would refuse the request too.
		if openedSet(n.Rules().Opened).has(service) && (!p.screened || n.mayAskFor(service)) {
			n.denyOpened(service)
			return net.ErrClosed
		}
		if n.leadsTo(p, service); request.Method == http.MethodConnect {
			tunnel = service
		}
		if _, err := io.CopyN(to, command, int64(len(head))+max(0, request.ContentLength)); err != nil {
			return err
		} else if request.ContentLength < 0 {
			break // Where a chunked body ends is not worked out.
		}
	}
	// A tunnel to another name or to an address may still lead to an opened service.
	if tunnel.Host != "" && len(command.peek()) > 0 {
		if service, treated := n.byGreeting(n.Rules().Opened, tunnel, command); treated != passOn {
			n.denyOpened(service)
			return net.ErrClosed
		}
	}
	return copyStream(to, command)
}
