package network

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/base/panics"
	"clawrun/sandbox/reach"
)

func endpointsOf(rules reach.Network) []reach.Service {
	return slices.Concat(rules.Endpoints, rules.Proxies)
}

// onLoopback reports whether one of the services is at this port of the host's loopback.
func onLoopback(services []reach.Service, port uint16) bool {
	return slices.ContainsFunc(services, func(service reach.Service) bool {
		address, _ := netip.ParseAddr(service.Host)
		return service.Port == port && (address.IsLoopback() || address.IsUnspecified() || strings.HasSuffix("."+service.Host, ".localhost"))
	})
}

// isAt reports whether one of the services is at an address. A public address may serve many
// sites over HTTPS, so it does not count for a name, which relayHTTPS admits instead.
func (n *Network) isAt(services []reach.Service, target netip.AddrPort) bool {
	address := target.Addr()
	return !address.IsLinkLocalUnicast() && slices.ContainsFunc(services, func(service reach.Service) bool {
		if service.Port != target.Port() {
			return false
		} else if service.Host == address.String() {
			return true
		}
		return (service.Port != httpsPort || !isPublic(address)) && (slices.Contains(n.names.of(address), service.Host) || slices.Contains(n.lookUp(service.Host), address))
	})
}

// allowsHTTPS reports whether an allowlist admits port 443 of a name.
func allowsHTTPS(rules reach.Network, name string) bool {
	return allowsDomain(rules, name) || slices.Contains(rules.Endpoints, reach.Service{Host: name, Port: httpsPort})
}

// addressesOf returns what an allowlist answers for a name. Only an endpoint that the relay cannot serve is looked up.
func (n *Network) addressesOf(rules reach.Network, name string) (addresses []netip.Addr, allowed bool) {
	if slices.ContainsFunc(endpointsOf(rules), func(service reach.Service) bool { return service.Host == name && service.Port != httpsPort }) {
		return n.lookUp(name), true
	}
	return []netip.Addr{relay}, allowsHTTPS(rules, name)
}

// screened is a connection to a proxy, from which only the requests that an allowlist admits can be read.
type screened struct {
	stream
	requests *io.PipeReader
}

func (s screened) Read(buffer []byte) (int, error) { return s.requests.Read(buffer) }

func (s screened) Close() error {
	_ = s.requests.Close()
	return s.stream.Close()
}

// screen keeps a proxy from being a way round the allowlist.
func (n *Network) screen(inside stream) stream {
	requests, admitted := io.Pipe()
	panics.Go(func() { admitted.CloseWithError(n.passRequests(admitted, bufio.NewReader(inside))) })
	return screened{inside, requests}
}

func (n *Network) passRequests(to io.Writer, from *bufio.Reader) error {
	for tunnel := false; ; {
		// A proxy that has refused a tunnel reads further requests, so only TLS passes unread.
		if first, err := from.Peek(1); err != nil {
			return err
		} else if tunnel && first[0] == tlsHandshake {
			_, err = from.WriteTo(to)
			return err
		}
		request, err := http.ReadRequest(from)
		if err != nil {
			return err
		}
		if service := destinationOf(request); !n.mayAskFor(service) {
			n.deny(reach.Denial{Kind: reach.DeniedDomain, Target: service.Host})
			return net.ErrClosed
		}
		if tunnel = request.Method == http.MethodConnect; request.URL.IsAbs() {
			err = request.WriteProxy(to)
		} else {
			err = request.Write(to)
		}
		if err != nil {
			return err
		}
	}
}

func (n *Network) mayAskFor(service reach.Service) bool {
	rules := n.Rules()
	if slices.ContainsFunc(rules.Gated, func(gate reach.Gate) bool { return gate.Service == service }) {
		return false // A tunnel would lead round the gate.
	}
	return slices.Contains(rules.Endpoints, service) || service.Port == httpsPort && allowsDomain(rules, service.Host)
}

func destinationOf(request *http.Request) reach.Service {
	host, written, err := net.SplitHostPort(request.Host)
	if err != nil {
		if host, written = request.Host, "80"; request.URL.Scheme == "https" {
			written = "443"
		}
	}
	port, _ := strconv.ParseUint(written, 10, 16)
	return reach.Service{Host: canonical(host), Port: uint16(port)}
}
