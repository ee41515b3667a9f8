package network

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"clawrun/sandbox/reach"
)

// ticketLasts is how long a connect may take to arrive once its trap has let it go on.
const ticketLasts = 10 * time.Second

// Ticket admits one connection through some gates, and says whose it is.
type Ticket struct {
	Gates []reach.Gate
	// Traffic is told of the connection's bytes.
	Traffic func(reach.Traffic)
	// Opening serves it, if it leads to an opened service.
	Opening func(context.Context, reach.Opening)

	issued time.Time
}

// gatekeeper has the tickets that are yet to be used, and the open connections, which a new gate may have to end.
type gatekeeper struct {
	mu      sync.Mutex
	tickets map[uint64]Ticket // The key is the cookie of the command's socket.
	swept   time.Time
	open    map[*passage]bool
	found   map[string]foundAddresses
}

// foundAddresses are all that a service's name has been seen to have.
type foundAddresses struct {
	all    []netip.Addr
	latest time.Time
}

// passage is one TCP connection out of the task.
type passage struct {
	dialled netip.AddrPort
	opened  openedSet // These were opened when it was made.
	// screened is set if it leads to a proxy under an allowlist.
	screened bool
	// redial makes another connection by the same way.
	redial func(context.Context) (net.Conn, error)

	// These are written under the gatekeeper's lock.
	target  netip.AddrPort
	ticket  Ticket
	server  stream
	ended   bool
	served  bool // An Opening has it.
	asked   reach.Service
	checked openedSet // It is known to lead to none of these.
}

func (p *passage) end() {
	if p.ended = true; p.server != nil {
		_, _ = p.server.SetLinger(0), p.server.Close()
	}
}

// GatesOn returns the gates that a connect must pass. It returns none if the connection would stay in the task, or be refused anyway.
func (n *Network) GatesOn(target netip.AddrPort) []reach.Gate {
	rules, address, port := n.Rules(), target.Addr().Unmap().WithZone(""), target.Port()
	target = netip.AddrPortFrom(address, port)
	gates := n.gatesAt(rules.Gated, target)
	switch {
	case gates == nil:
	case isLoopback(address):
		if n.Listens(port) || (!grantsPort(rules, port) || !n.ports.hostListens(port)) && !n.ports.ofContainer(rules, port) {
			return nil
		}
	case n.judge(target) != nil, isOwn(address) && !n.ports.hostListens(port):
		return nil
	}
	return gates
}

func (p *ports) hostListens(port uint16) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.listeners(&p.host)[port] != nil
}

func isLoopback(address netip.Addr) bool { return address.IsLoopback() || address.IsUnspecified() }

// isOwn reports whether an address is one of the host's.
func isOwn(address netip.Addr) bool {
	if isLoopback(address) {
		return true
	}
	routes, _ := netlink.RouteGet(address.AsSlice()) // An address without a route is not the host's.
	return slices.ContainsFunc(routes, func(route netlink.Route) bool { return route.Type == unix.RTN_LOCAL })
}

// gatesAt returns the gates whose service is at an address. All of the host's own addresses count as one.
func (n *Network) gatesAt(gates []reach.Gate, target netip.AddrPort) (found []reach.Gate) {
	own := sync.OnceValue(func() bool { return isOwn(target.Addr()) })
	isTarget := func(address netip.Addr) bool { return address == target.Addr() || own() && isOwn(address) }
	for _, gate := range gates {
		if gate.Port == target.Port() && (slices.Contains(n.names.of(target.Addr()), gate.Host) || slices.ContainsFunc(n.allAddressesOf(gate.Service), isTarget)) {
			found = append(found, gate)
		}
	}
	return found
}

// allAddressesOf forgets no address of a name, so that a resolver's failure does not open a gate.
func (n *Network) allAddressesOf(service reach.Service) []netip.Addr {
	const fresh, most = 10 * time.Second, 256
	if onLoopback([]reach.Service{service}, service.Port) {
		return loopbacks
	} else if address, err := netip.ParseAddr(service.Host); err == nil {
		return []netip.Addr{address.Unmap().WithZone("")}
	}
	k := &n.keeper
	k.mu.Lock()
	known := k.found[service.Host]
	k.mu.Unlock()
	if time.Since(known.latest) < fresh {
		return known.all
	}
	all := n.lookUp(service.Host)
	for _, address := range known.all {
		if len(all) < most && !slices.Contains(all, address) {
			all = append(all, address)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.found == nil {
		k.found = map[string]foundAddresses{}
	}
	k.found[service.Host] = foundAddresses{all, time.Now()}
	return all
}

// seenAddressesOf is allAddressesOf for those who cannot wait for a resolver.
func (n *Network) seenAddressesOf(service reach.Service) []netip.Addr {
	n.keeper.mu.Lock()
	defer n.keeper.mu.Unlock()
	return n.keeper.found[service.Host].all
}

// Issue gives a ticket to the socket with this cookie, in place of any that an interrupted connect got.
func (n *Network) Issue(cookie uint64, ticket Ticket) {
	k := &n.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.tickets == nil {
		k.tickets = map[uint64]Ticket{}
	}
	if ticket.issued = time.Now(); ticket.issued.Sub(k.swept) > ticketLasts {
		k.swept = ticket.issued
		maps.DeleteFunc(k.tickets, func(_ uint64, old Ticket) bool { return time.Since(old.issued) > ticketLasts })
	}
	k.tickets[cookie] = ticket
}

// admit returns nil if a connection lacks a ticket for one of its target's gates. Otherwise call leave when it has ended.
// from and dialled are the addresses of the command's socket.
func (n *Network) admit(from, dialled, target netip.AddrPort) *passage {
	k, p := &n.keeper, &passage{dialled: dialled, target: target}
	// It is listed before the rules are read, so that a gate that is added meanwhile finds it.
	k.mu.Lock()
	if k.open == nil {
		k.open = map[*passage]bool{}
	}
	k.open[p] = true
	k.mu.Unlock()
	rules := n.Rules()
	gates := n.gatesAt(rules.Gated, target)
	if gates == nil && len(rules.Opened) == 0 {
		return p
	}
	cookie, known := n.ports.cookieOf(from, dialled)
	k.mu.Lock()
	defer k.mu.Unlock()
	ticket := k.tickets[cookie]
	if delete(k.tickets, cookie); !known || time.Since(ticket.issued) > ticketLasts {
		ticket = Ticket{}
	}
	if !ticket.passes(gates) {
		delete(k.open, p)
		return nil
	}
	p.ticket, p.opened, p.checked = ticket, rules.Opened, rules.Opened
	return p
}

func (t Ticket) passes(gates []reach.Gate) bool {
	return !slices.ContainsFunc(gates, func(gate reach.Gate) bool { return !slices.Contains(t.Gates, gate) })
}

func (p *ports) cookieOf(from, to netip.AddrPort) (cookie uint64, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.openCensus(&p.task) != nil {
		return 0, false
	}
	return p.task.census.cookie(from, to)
}

// pass is join for a connection that has been admitted.
func (n *Network) pass(p *passage, inside, server stream) {
	n.keeper.mu.Lock()
	p.server = server
	ended, traffic := p.ended, p.ticket.Traffic
	n.keeper.mu.Unlock()
	if ended {
		_ = server.Close()
	}
	if traffic != nil {
		server = &watched{server, traffic}
		defer traffic(reach.Closed)
	}
	if len(p.opened) > 0 {
		near, far, other := n.inspect(p, inside, server)
		if !other {
			_, _ = inside.Close(), server.Close()
			return
		}
		inside, server = near, far
	}
	if p.screened {
		inside = n.screen(inside)
	}
	n.join(inside, server)
}

func (n *Network) leave(p *passage) {
	n.keeper.mu.Lock()
	defer n.keeper.mu.Unlock()
	delete(n.keeper.open, p)
}

// EndUngated resets the connections that were made to these gates' services without passing them.
func (n *Network) EndUngated(gates []reach.Gate) {
	k := &n.keeper
	k.mu.Lock()
	open := slices.Collect(maps.Keys(k.open))
	k.mu.Unlock()
	for _, p := range open {
		k.mu.Lock()
		target := p.target
		k.mu.Unlock()
		due := n.gatesAt(gates, target)
		k.mu.Lock()
		if !p.ticket.passes(due) {
			p.end()
		}
		k.mu.Unlock()
	}
}

// watched is a connection to a gated service.
type watched struct {
	stream
	traffic func(reach.Traffic)
}

func (w *watched) Write(data []byte) (int, error) {
	if len(data) > 0 {
		w.traffic(reach.Sent)
	}
	return w.stream.Write(data)
}

func (w *watched) Read(buffer []byte) (int, error) {
	size, err := w.stream.Read(buffer)
	if size > 0 {
		w.traffic(reach.Received)
	}
	return size, err
}

func addressOf(address net.Addr) netip.AddrPort {
	found := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(found.Addr().Unmap(), found.Port())
}
