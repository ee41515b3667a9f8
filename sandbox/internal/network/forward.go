package network

import (
	"container/list"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"
	"gvisor.dev/gvisor/pkg/waiter"

	"clawrun/internal/base/panics"
	"clawrun/sandbox/reach"
)

func destination(id stack.TransportEndpointID) netip.AddrPort {
	address, _ := netip.AddrFromSlice(id.LocalAddress.AsSlice())
	return netip.AddrPortFrom(address, id.LocalPort)
}

func source(id stack.TransportEndpointID) netip.AddrPort {
	address, _ := netip.AddrFromSlice(id.RemoteAddress.AsSlice())
	return netip.AddrPortFrom(address, id.RemotePort)
}

func (n *Network) dial(protocol string, target netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(n.ctx, protocol, target.String())
}

func unreachable(target string) error {
	return errors.New(target + " does not answer, or is no longer allowed")
}

// forwardTCP answers a SYN only once the real peer has, so that a closed port reads as one.
func (n *Network) forwardTCP(request *tcp.ForwarderRequest) {
	defer panics.Recover(nil)
	target := destination(request.ID())
	var serve func(inside stream)
	switch {
	case n.judge(target) != nil:
	case target.Addr() == gateway:
		serve = n.serveDNSStream
	case target.Addr() == relay:
		admitted := n.admit(source(request.ID()), target, netip.AddrPort{}) // Only the greeting tells where it leads.
		defer n.leave(admitted)
		serve = func(inside stream) { n.relayHTTPS(admitted, inside) }
	default:
		admitted := n.admit(source(request.ID()), target, target)
		if admitted == nil {
			break
		}
		defer n.leave(admitted)
		if outside, err := n.dial("tcp", target); err == nil {
			defer func() { _ = outside.Close() }()
			n.noteContact(contact{dialled: target, reached: target})
			serve = func(inside stream) {
				rules := n.Rules()
				admitted.screened = rules.Mode != reach.Open && !inRanges(rules, target) && n.isAt(rules.Proxies, target)
				admitted.redial = func(ctx context.Context) (net.Conn, error) {
					if n.judge(target) != nil {
						return nil, unreachable(target.String())
					}
					return new(net.Dialer).DialContext(ctx, "tcp", target.String())
				}
				n.pass(admitted, inside, outside.(stream))
			}
		}
	}
	if serve == nil {
		request.Complete(true)
		return
	}
	var queue waiter.Queue
	endpoint, failure := request.CreateEndpoint(&queue)
	if request.Complete(failure != nil); failure == nil {
		defer endpoint.Close()
		serve(guestStream{gonet.NewTCPConn(&queue, endpoint), endpoint.Abort})
	}
}

// stream is one side of a TCP connection.
type stream interface {
	net.Conn
	CloseWrite() error
	SetLinger(seconds int) error
}

type guestStream struct {
	*gonet.TCPConn
	abort func()
}

// SetLinger is only ever called with 0, to reset the connection.
func (s guestStream) SetLinger(int) error {
	s.abort()
	return nil
}

// join copies both ways. It passes on a clean close as a close and a failure as a
// reset, so that a truncated download does not look complete.
func (n *Network) join(a, b stream) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	defer closeBoth()
	defer context.AfterFunc(n.ctx, closeBoth)()
	pass := func(to, from stream) {
		err := copyStream(to, from)
		if err == nil {
			_ = to.CloseWrite()
		} else if !errors.As(err, new(writeError)) {
			_, _ = to.SetLinger(0), from.SetLinger(0)
			closeBoth()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pass(a, b)
	}()
	pass(b, a)
	<-done
}

// writeError ends one direction alone: the peer that stopped reading may have
// sent its reason, which is still on its way.
type writeError struct{ error }

func copyStream(to io.Writer, from io.Reader) error {
	// Most connections carry little, so the buffer grows only when it fills.
	for buffer := make([]byte, 16<<10); ; {
		size, err := from.Read(buffer)
		if _, failed := to.Write(buffer[:size]); failed != nil && size > 0 {
			return writeError{failed}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if size == len(buffer) && size < 256<<10 {
			buffer = make([]byte, 4*size)
		}
	}
}

// forwardUDP returns false for a refusal, which the stack answers with "port unreachable".
func (n *Network) forwardUDP(id stack.TransportEndpointID, packet *stack.PacketBuffer) bool {
	defer panics.Recover(nil)
	target := destination(id)
	rules := n.Rules()
	if target.Addr() == relay || n.refusesDatagrams(rules.Opened, target, n.seenAddressesOf) {
		return false // The refusal makes an HTTP/3 client fall back to TCP.
	}
	// A name may have to be looked up, which must not stall the link.
	atEndpointsPort := slices.ContainsFunc(endpointsOf(rules), func(service reach.Service) bool { return service.Port == target.Port() })
	if !atEndpointsPort && (rules.Mode != reach.Open || len(rules.Domains) == 0) {
		if denial := n.judge(target); denial != nil {
			n.denyDatagram(target, *denial)
			return false
		}
	}
	return udp.NewForwarder(n.stack, func(request *udp.ForwarderRequest) {
		var queue waiter.Queue
		if endpoint, failure := request.CreateEndpoint(&queue); failure == nil {
			go n.serveDatagrams(gonet.NewUDPConn(&queue, endpoint), target, rules.Opened)
		}
	}).HandlePacket(id, packet)
}

// denyDatagram does not report multicast discovery, which programs try unasked.
func (n *Network) denyDatagram(target netip.AddrPort, denial reach.Denial) {
	if target.Addr().IsGlobalUnicast() || target.Addr().IsLinkLocalUnicast() {
		n.deny(denial)
	}
}

func (n *Network) serveDatagrams(inside net.Conn, target netip.AddrPort, opened openedSet) {
	defer panics.Recover(nil)
	defer n.flows.add(inside)()
	if denial := n.judge(target); denial != nil {
		n.denyDatagram(target, *denial)
		return
	} else if n.refusesDatagrams(opened, target, n.allAddressesOf) {
		return
	}
	var flow flow
	if target.Addr() == gateway {
		flow.receive(inside, dnsPatience, largestQuery, func(query []byte) {
			query = slices.Clone(query)
			panics.Go(func() { _, _ = inside.Write(n.answer("udp", query)) })
		})
		return
	}
	outside, err := n.dial("udp", target)
	if err != nil {
		return
	}
	defer func() { _ = outside.Close() }()
	n.noteContact(contact{reached: target})
	const idleTime = 2 * time.Minute
	go flow.receive(outside, idleTime, largestPacket, func(datagram []byte) { _, _ = inside.Write(datagram) })
	flow.receive(inside, idleTime, largestPacket, func(datagram []byte) { _, _ = outside.Write(datagram) })
}

// flows bounds a task's exchanges of datagrams: no packet tells when a socket is closed.
type flows struct {
	mu   sync.Mutex
	open list.List // This holds a net.Conn for each flow, oldest first.
}

// add may end the oldest flow, which its next datagram starts anew. Call the result to end this one.
func (f *flows) add(conn net.Conn) (end func()) {
	const most = 256
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open.Len() >= most {
		_ = f.open.Remove(f.open.Front()).(net.Conn).Close()
	}
	entry := f.open.PushBack(conn)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.open.Remove(entry)
		_ = conn.Close()
	}
}

// flow is an exchange of datagrams, which ends when neither side has sent for a while.
type flow struct{ last atomic.Int64 }

func (f *flow) receive(from net.Conn, idleTime time.Duration, largest int, deliver func([]byte)) {
	for buffer := make([]byte, largest); ; {
		_ = from.SetReadDeadline(time.Now().Add(idleTime))
		size, err := from.Read(buffer)
		switch {
		case err == nil:
			f.last.Store(time.Now().UnixNano())
			deliver(buffer[:size])
		case errors.Is(err, net.ErrClosed), errors.Is(err, io.EOF), os.IsTimeout(err) && time.Since(time.Unix(0, f.last.Load())) >= idleTime:
			return
		}
	}
}
