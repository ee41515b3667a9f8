package network

import (
	"bytes"
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"clawrun/internal/base/panics"
	"clawrun/sandbox/reach"
)

const httpPort = 80

// openedSet is the services whose connections go to a command's Opening.
type openedSet []reach.Service

// canonical returns the one spelling of a name or an address.
func canonical(host string) string {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.Unmap().WithZone("").String()
	}
	return host
}

func covers(pattern, name string) bool {
	suffix, wild := strings.CutPrefix(pattern, "*")
	return pattern == name || wild && strings.HasSuffix(name, suffix)
}

func isPlain(service reach.Service) bool {
	address, _ := netip.ParseAddr(canonical(service.Host))
	return canonical(service.Host) == "localhost" || isLoopback(address)
}

func (s openedSet) find(matches func(reach.Service) bool) (reach.Service, bool) {
	for _, service := range s {
		if service.Host = canonical(service.Host); matches(service) {
			return service, true
		}
	}
	return reach.Service{}, false
}

// plainAt returns the service that is plain HTTP on a port of the host's loopback.
func (s openedSet) plainAt(port uint16) (reach.Service, bool) {
	return s.find(func(service reach.Service) bool { return service.Port == port && isPlain(service) })
}

// overTLS returns those that are HTTPS on a port.
func (s openedSet) overTLS(port uint16) openedSet {
	return slices.DeleteFunc(slices.Clone(s), func(service reach.Service) bool { return service.Port != port || isPlain(service) })
}

func (s openedSet) hasName(name string) bool {
	_, found := s.find(func(service reach.Service) bool { return covers(service.Host, name) })
	return found
}

// has reports whether a request for a destination would reach one of them. Port 80 of a name usually serves the same site.
func (s openedSet) has(asked reach.Service) bool {
	if _, found := s.plainAt(asked.Port); found && onLoopback([]reach.Service{asked}, asked.Port) {
		return true
	}
	return s.overTLS(asked.Port).hasName(asked.Host) || asked.Port == httpPort && s.overTLS(httpsPort).hasName(asked.Host)
}

// openedAt returns the one of these services that an address is known to be of. addresses resolves a service's name.
func (n *Network) openedAt(opened openedSet, address netip.Addr, addresses func(reach.Service) []netip.Addr) (reach.Service, bool) {
	for _, name := range append([]string{address.String()}, n.names.of(address)...) {
		if service, found := opened.find(func(service reach.Service) bool { return covers(service.Host, name) }); found {
			return reach.Service{Host: name, Port: service.Port}, true
		}
	}
	// A name from /etc/hosts never passes the resolver.
	return opened.find(func(service reach.Service) bool {
		return !strings.HasPrefix(service.Host, "*") && slices.Contains(addresses(service), address)
	})
}

// refusesDatagrams reports whether datagrams could carry HTTP/3 to an opened service.
func (n *Network) refusesDatagrams(opened openedSet, target netip.AddrPort, addresses func(reach.Service) []netip.Addr) bool {
	if len(opened) == 0 {
		return false
	}
	_, found := n.openedAt(opened.overTLS(target.Port()), target.Addr(), addresses)
	return found
}

// treatment is what becomes of a connection.
type treatment int

const (
	passOn treatment = iota
	handOver
	refuse
)

// byGreeting decides on a connection to a name or an address by its first bytes, which it leaves to be read.
func (n *Network) byGreeting(all openedSet, to reach.Service, inside *lookahead) (reach.Service, treatment) {
	opened := all.overTLS(to.Port)
	if len(opened) == 0 {
		return reach.Service{}, passOn
	}
	name, greeting := inside.greeting()
	asked := reach.Service{Host: canonical(name), Port: to.Port}
	switch {
	case name != "" && opened.hasName(asked.Host):
		return asked, handOver
	case opened.hasName(to.Host) && name == "" && greeting != nil:
		return to, handOver // A client sends no name to a host that is given as an address.
	case opened.hasName(to.Host):
		return to, refuse
	case name != "":
		return asked, passOn // One address may serve many sites.
	}
	// crypto/tls rejects a greeting whose name has a final dot, though other servers take it.
	if service, found := opened.find(func(service reach.Service) bool {
		return bytes.Contains(bytes.ToLower(greeting), []byte(strings.TrimPrefix(service.Host, "*")+"."))
	}); found {
		return service, refuse
	}
	if address, err := netip.ParseAddr(to.Host); err == nil {
		if service, found := n.openedAt(opened, address, n.allAddressesOf); found {
			return service, refuse
		}
	}
	return reach.Service{}, passOn
}

// inspect serves or refuses a connection to an opened service. It returns the two ends of any other, from their first bytes on.
func (n *Network) inspect(p *passage, near, far stream) (inside, server stream, other bool) {
	command, outside := &lookahead{stream: near}, &lookahead{stream: far}
	defer context.AfterFunc(n.ctx, func() { _, _ = near.Close(), far.Close() })()
	if service, found := p.opened.plainAt(p.target.Port()); found && isOwn(p.target.Addr()) {
		if first := command.peek(); len(first) > 0 && (isGreeting(first) || !isLoopback(p.target.Addr())) {
			n.refuse(service, command)
		} else if len(first) > 0 {
			n.open(p, reach.Opening{Service: service, Plain: true, Inside: command, Dial: p.redial}, outside)
		}
		return nil, nil, false
	}
	for speaksFirst(command, outside) {
		to := reach.Service{Host: p.target.Addr().String(), Port: p.target.Port()}
		service, treated := n.byGreeting(n.Rules().Opened, to, command)
		switch treated {
		case handOver:
			n.open(p, reach.Opening{Service: service, Inside: command, Dial: p.redial}, outside)
			return nil, nil, false
		case refuse:
			n.refuse(service, command)
			return nil, nil, false
		case passOn:
			n.leadsTo(p, service)
		}
		request, head := command.request(to.Port == httpPort)
		if request == nil {
			break
		} else if !n.opensTunnel(p, request) {
			return n.guard(p, command), outside, true
		} else if again := n.serveTunnel(p, request, head, command, outside); !again {
			return nil, nil, false
		}
	}
	return command, outside, true
}

func (n *Network) refuse(service reach.Service, inside stream) {
	n.denyOpened(service)
	_ = inside.SetLinger(0)
}

func (n *Network) denyOpened(service reach.Service) {
	n.deny(reach.Denial{Kind: reach.DeniedOpened, Target: net.JoinHostPort(service.Host, strconv.Itoa(int(service.Port)))})
}

// open gives a connection to the command that made it. The first Dial gets the connection that is already made, while that is fresh.
func (n *Network) open(p *passage, opening reach.Opening, made net.Conn) {
	const fresh = 3 * time.Second // A server does not wait long for a client that says nothing.
	n.keeper.mu.Lock()
	serve := p.ticket.Opening
	p.served = true
	n.keeper.mu.Unlock()
	if serve == nil {
		n.refuse(opening.Service, opening.Inside.(stream))
		return
	}
	unused := time.AfterFunc(fresh, func() { _ = made.Close() })
	defer unused.Stop()
	redial := opening.Dial
	opening.Dial = func(ctx context.Context) (net.Conn, error) {
		if unused.Stop() {
			return made, nil
		}
		return redial(ctx)
	}
	serve(n.ctx, opening)
}

// leadsTo notes the service that a connection has asked for, if it has named one.
func (n *Network) leadsTo(p *passage, service reach.Service) {
	n.keeper.mu.Lock()
	defer n.keeper.mu.Unlock()
	if service.Host != "" {
		p.asked = service
	}
}

// endUnopened resets the connections that were made to a service before it was opened.
func (n *Network) endUnopened() {
	k := &n.keeper
	k.mu.Lock()
	open := slices.Collect(maps.Keys(k.open))
	k.mu.Unlock()
	if len(open) == 0 {
		return
	}
	opened := n.Rules().Opened
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, p := range open {
		if p.served || p.server == nil || slices.Equal(p.checked, opened) {
			continue
		}
		added := slices.DeleteFunc(slices.Clone(opened), func(service reach.Service) bool { return slices.Contains(p.checked, service) })
		p.checked = opened
		asked, target := p.asked, p.target
		// A name may have to be looked up.
		panics.Go(func() {
			if !n.leadsToAny(added, asked, target) {
				return
			}
			k.mu.Lock()
			defer k.mu.Unlock()
			if !p.served {
				p.end()
			}
		})
	}
}

func (n *Network) leadsToAny(opened openedSet, asked reach.Service, target netip.AddrPort) bool {
	if _, found := opened.plainAt(target.Port()); found && isOwn(target.Addr()) {
		return true
	} else if asked.Host != "" {
		return opened.has(asked)
	}
	_, found := n.openedAt(opened.overTLS(target.Port()), target.Addr(), n.allAddressesOf)
	return found
}
