// Package network connects a task's private network namespace to the world.
//
// The task's one link ends in a TCP/IP stack in this process, which judges each
// connection and then makes it again from the host, as the user. No packet of a
// command's ever reaches the host's network.
package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"

	"clawrun/sandbox/reach"
)

// These addresses are reserved for use within one host (RFC 7335, RFC 4193), so they shadow nothing.
var (
	gateway = netip.MustParseAddr("192.0.0.1") // The gateway is also the DNS resolver.
	guest4  = netip.MustParsePrefix("192.0.0.2/29")
	relay   = netip.MustParseAddr("192.0.0.3") // In allowlist mode, every allowed domain resolves to this.
	guest6  = netip.MustParsePrefix("fd63:6c61:7772::2/64")
)

// Config is what a network is made from.
type Config struct {
	Namespace int // This descriptor of the task's network namespace must stay open.
	// Rules is asked at each connection, so a grant holds at once.
	Rules func() reach.Network
	// Services are admitted in Open mode, unless they are on the host's loopback.
	Services []reach.Service
	// Unpublished keeps the task's ports off the host's loopback.
	Unpublished bool
}

// Network is the network of one task. It is safe for concurrent use.
type Network struct {
	Config
	ctx    context.Context
	cancel context.CancelFunc
	link   *link
	stack  *stack.Stack
	ports  *ports
	names  names
	flows  flows
	keeper gatekeeper

	mu       sync.Mutex
	denials  []timedDenial
	contacts []contact
}

type timedDenial struct {
	reach.Denial
	at time.Time
}

// Start gives the namespace its link.
func Start(config Config) (*Network, error) {
	n := &Network{Config: config}
	var err error
	if n.link, err = newLink(config.Namespace); err != nil {
		return nil, fmt.Errorf("cannot give the sandbox a network (%w); the kernel needs its veth and af_packet modules", err)
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.ports = newPorts(n)
	n.stack = stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, ipv6.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})
	const nic, mostPending = 1, 4096
	n.stack.SetTransportProtocolHandler(tcp.ProtocolNumber, tcp.NewForwarder(n.stack, n.link.window, mostPending, n.forwardTCP).HandlePacket)
	n.stack.SetTransportProtocolHandler(udp.ProtocolNumber, n.forwardUDP)
	n.stack.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nic}, {Destination: header.IPv6EmptySubnet, NIC: nic}})
	for _, failure := range []tcpip.Error{
		n.stack.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPSACKEnabled(true))),
		// A window wider than the link's queue would only lose packets.
		n.stack.SetTransportProtocolOption(tcp.ProtocolNumber, &tcpip.TCPReceiveBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: n.link.window, Max: n.link.window}),
		n.stack.CreateNIC(nic, n.link), n.stack.SetPromiscuousMode(nic, true), n.stack.SetSpoofing(nic, true),
	} {
		if failure != nil {
			n.Close()
			return nil, errors.New(failure.String())
		}
	}
	go n.link.receive()
	return n, nil
}

// Close ends every connection, and gives the host its ports back.
func (n *Network) Close() {
	n.cancel()
	n.ports.close()
	n.link.close()
	n.stack.Destroy()
}

func (n *Network) deny(denial reach.Denial) {
	const most = 32
	n.mu.Lock()
	defer n.mu.Unlock()
	n.denials = append(n.denials[max(0, len(n.denials)-most):], timedDenial{denial, time.Now()})
}

// DenialsSince returns the latest refusals that no system call shows: those of
// names and datagrams. They may be any command's in the task.
func (n *Network) DenialsSince(start time.Time) []reach.Denial {
	n.mu.Lock()
	defer n.mu.Unlock()
	var denials []reach.Denial
	for _, denial := range n.denials {
		if denial.at.After(start) && !slices.Contains(denials, denial.Denial) {
			denials = append(denials, denial.Denial)
		}
	}
	return denials
}

// Connecting is told of a TCP connection before it is made, and returns the
// denial that it is about to meet, if any. It only prepares and explains: the
// link judges again what really arrives.
func (n *Network) Connecting(target netip.AddrPort) *reach.Denial {
	address := target.Addr().Unmap().WithZone("")
	if isLoopback(address) {
		denial, toHost := n.ports.connecting(target.Port())
		if dialled := netip.AddrPortFrom(address, target.Port()); toHost {
			n.noteContact(contact{dialled: dialled, reached: dialled, name: "localhost"})
		}
		return denial
	}
	if address == guest4.Addr() || address == guest6.Addr() {
		return nil
	}
	return n.judge(netip.AddrPortFrom(address, target.Port()))
}

// Listening is told of a TCP listener, and shows it on the host's loopback.
func (n *Network) Listening(port uint16) {
	if !n.Unpublished {
		n.ports.publish(port)
	}
}

// Published returns the task's ports that are on the host's loopback. Any task's Rules may call it.
func (n *Network) Published() (ports []uint16) {
	for port := range n.ports.host.proxied.Range {
		ports = append(ports, port.(uint16))
	}
	return ports
}

// Listens reports whether a command listens on a TCP port.
func (n *Network) Listens(port uint16) bool {
	n.ports.mu.Lock()
	defer n.ports.mu.Unlock()
	return n.ports.listeners(&n.ports.task)[port] != nil
}

// Tend takes down the ports that have lost their listener, and ends the connections
// that were made to a service before it was opened. Call it often.
func (n *Network) Tend() {
	n.ports.tend()
	n.endUnopened()
}
