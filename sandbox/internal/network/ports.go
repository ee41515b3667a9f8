package network

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/internal/thread"
	"clawrun/sandbox/reach"
)

var loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

// ports joins the task's loopback and the host's, one TCP port at a time. A port
// has a proxy on one side only while the other side listens on it.
type ports struct {
	network *Network

	mu           sync.Mutex
	task, host   side
	opened, over bool
	containers   map[uint16]containerPort
}

// side is one of the two loopbacks.
type side struct {
	census  census
	within  func(work func() error) error
	proxies map[uint16][]net.Listener
	proxied sync.Map // This has the keys of proxies, for those who may not take the lock.
}

func newPorts(n *Network) *ports {
	return &ports{
		network: n, containers: map[uint16]containerPort{},
		task: side{census: -1, within: func(work func() error) error { return thread.InNetwork(n.Namespace, work) }, proxies: map[uint16][]net.Listener{}},
		host: side{census: -1, within: func(work func() error) error { return work() }, proxies: map[uint16][]net.Listener{}},
	}
}

func (p *ports) openCensus(s *side) error {
	if s.census >= 0 || p.over {
		return nil
	}
	return s.within(func() (err error) {
		s.census, err = openCensus()
		return err
	})
}

// listeners returns a side's own listeners, without the proxies.
func (p *ports) listeners(s *side) map[uint16][]netip.Addr {
	err := p.openCensus(s)
	found, failed := s.census.listeners()
	if err = errors.Join(err, failed); err != nil && !p.over {
		slog.Warn("cannot list listening ports, which needs the kernel's tcp_diag module", "error", err)
	}
	for port := range s.proxies {
		delete(found, port)
	}
	return found
}

func grantsPort(rules reach.Network, port uint16) bool {
	return rules.Mode != reach.None && (listsPort(rules, port) || onLoopback(endpointsOf(rules), port))
}

func listsPort(rules reach.Network, port uint16) bool {
	return rules.AllHostPorts && !slices.Contains(rules.ExceptPorts, port) || slices.Contains(rules.HostPorts, port)
}

// connecting proxies a granted port of the host into the task, unless the task has its own listener.
func (p *ports) connecting(port uint16) (denial *reach.Denial, toHost bool) {
	rules := p.network.Rules()
	if p.connectingToContainer(rules, port) {
		return nil, true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if toHost = p.task.proxies[port] != nil && grantsPort(rules, port); toHost || p.listeners(&p.task)[port] != nil {
		return nil, toHost
	}
	switch p.task.takeDown(port); {
	case p.listeners(&p.host)[port] == nil:
		return nil, false // Nothing listens there, so this is no denial: a plain shell would be refused too.
	case grantsPort(rules, port):
		p.startProxy(port, &p.task, &p.host)
		return nil, true
	case rules.Mode == reach.None:
		return &reach.Denial{Kind: reach.DeniedNetwork, Target: netip.AddrPortFrom(loopbacks[0], port).String()}, false
	default:
		return &reach.Denial{Kind: reach.DeniedPort, Target: strconv.Itoa(int(port))}, false
	}
}

func (p *ports) publish(port uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.opened = true; p.network.Rules().Mode != reach.None && p.host.proxies[port] == nil && p.task.proxies[port] == nil {
		p.startProxy(port, &p.host, &p.task)
	}
}

// startProxy listens on both of a side's loopback addresses or on neither: a client
// of "localhost" must not find one program on the first and another on the second.
func (p *ports) startProxy(port uint16, here, there *side) {
	if p.over {
		return
	}
	err := here.within(func() error {
		for _, address := range loopbacks {
			listener, err := net.Listen("tcp", netip.AddrPortFrom(address, port).String())
			if err == nil {
				here.proxies[port] = append(here.proxies[port], listener)
			} else if address.Is4() || errors.Is(err, unix.EADDRINUSE) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		here.takeDown(port)
		return
	}
	here.proxied.Store(port, true)
	for _, listener := range here.proxies[port] {
		go ipc.AcceptAll(listener, func(near net.Conn) { p.forward(near.(stream), port, there) })
	}
}

func (s *side) takeDown(port uint16) {
	for _, listener := range s.proxies[port] {
		_ = listener.Close()
	}
	delete(s.proxies, port)
	s.proxied.Delete(port)
}

// forward joins a proxy's connection to the other side's listener, or resets it if that has gone.
func (p *ports) forward(near stream, port uint16, there *side) {
	admitted := new(passage) // No gate stands before the task's own servers.
	if there == &p.host {
		if admitted = p.network.admit(addressOf(near.RemoteAddr()), addressOf(near.LocalAddr()), netip.AddrPortFrom(loopbacks[0], port)); admitted == nil {
			_, _ = near.SetLinger(0), near.Close()
			return
		}
		defer p.network.leave(admitted)
	}
	if far := p.reach(port, there); far != nil {
		rules := p.network.Rules()
		admitted.screened = there == &p.host && rules.Mode != reach.Open && !listsPort(rules, port) && onLoopback(rules.Proxies, port)
		admitted.redial = func(context.Context) (net.Conn, error) {
			if conn := p.reach(port, there); conn != nil {
				return conn, nil
			}
			return nil, unreachable("localhost:" + strconv.Itoa(int(port)))
		}
		p.network.pass(admitted, near, far)
		return
	}
	_, _ = near.SetLinger(0), near.Close()
	p.tend()
}

// reach connects to a side's own listener on a port, or returns nil.
func (p *ports) reach(port uint16, there *side) (far stream) {
	p.mu.Lock()
	addresses := p.listeners(there)[port]
	p.mu.Unlock()
	if there == &p.host {
		if rules := p.network.Rules(); !grantsPort(rules, port) {
			if !p.ofContainer(rules, port) {
				return nil
			}
			addresses = slices.Concat(addresses, loopbacks) // An engine may forward a port on which nothing listens.
		}
	}
	_ = there.within(func() error {
		for _, address := range addresses {
			switch {
			case address.IsUnspecified() && address.Is4():
				address = loopbacks[0]
			case address.IsUnspecified():
				address = loopbacks[1]
			case there == &p.host && !address.IsLoopback():
				continue
			}
			if conn, err := p.network.dial("tcp", netip.AddrPortFrom(address, port)); err == nil {
				far = conn.(stream)
				break
			}
		}
		return nil
	})
	return far
}

// tend removes the proxies that are no longer needed or granted. It never publishes:
// a port that the host had in use stays the host's, even while its server restarts.
func (p *ports) tend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.opened && len(p.task.proxies) == 0 {
		return
	}
	rules, inTask, onHost := p.network.Rules(), p.listeners(&p.task), p.listeners(&p.host)
	for port := range p.task.proxies {
		if (onHost[port] == nil || !grantsPort(rules, port)) && !p.keepsContainer(rules, port, onHost[port] != nil) {
			p.task.takeDown(port)
			delete(p.containers, port)
		}
	}
	for port := range p.host.proxies {
		if inTask[port] == nil || rules.Mode == reach.None {
			p.host.takeDown(port)
		}
	}
	p.opened = len(inTask) > 0
}

func (p *ports) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.over = true
	for _, s := range []*side{&p.task, &p.host} {
		for port := range s.proxies {
			s.takeDown(port)
		}
		s.census.close()
		s.census = -1
	}
}
