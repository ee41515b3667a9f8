package network

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/reach"
)

// gated is an echo server behind a proxy. Both sides are this process's loopback.
type gated struct {
	*Network
	gate     reach.Gate
	gates    atomic.Pointer[[]reach.Gate]
	proxy    string
	accepted atomic.Int32
}

func newGated(t *testing.T) *gated {
	t.Helper()
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	server, proxy := listen(), listen()
	port := addressOf(server.Addr()).Port()
	g := &gated{gate: reach.Gate{Service: reach.Service{Host: "localhost", Port: port}}, proxy: proxy.Addr().String()}
	g.gates.Store(&[]reach.Gate{g.gate})
	g.Network = &Network{ctx: t.Context(), Config: Config{Rules: func() reach.Network {
		return reach.Network{Mode: reach.Open, HostPorts: []uint16{port}, Gated: *g.gates.Load()}
	}}}
	g.ports = newPorts(g.Network)
	g.ports.task.within = g.ports.host.within
	t.Cleanup(g.ports.close)
	go ipc.AcceptAll(server, func(conn net.Conn) { g.accepted.Add(1); _, _ = io.Copy(conn, conn); _ = conn.Close() })
	go ipc.AcceptAll(proxy, func(near net.Conn) { g.ports.forward(near.(stream), port, &g.ports.host) })
	return g
}

// connect returns nil if the connection is reset at once. trap gets the socket's cookie.
func (g *gated) connect(t *testing.T, trap func(cookie uint64)) net.Conn {
	t.Helper()
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(socket uintptr) {
			cookie, _ := unix.GetsockoptUint64(int(socket), unix.SOL_SOCKET, unix.SO_COOKIE)
			trap(cookie)
		})
	}}
	conn, err := dialer.Dial("tcp", g.proxy)
	if err != nil {
		return nil
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func echoes(conn net.Conn) bool {
	if conn == nil {
		return false
	}
	_, _ = conn.Write([]byte("x"))
	size, _ := conn.Read(make([]byte, 1))
	return size == 1
}

func TestAGateAdmitsOnlyTheSocketWithAFittingTicket(t *testing.T) {
	g := newGated(t)
	ticket, other := Ticket{Gates: []reach.Gate{g.gate}}, g.gate
	other.Terms = "older"
	for name, trap := range map[string]func(uint64){
		"no ticket":        func(uint64) {},
		"another socket's": func(cookie uint64) { g.Issue(^cookie, ticket) },
		"another gate's":   func(cookie uint64) { g.Issue(cookie, Ticket{Gates: []reach.Gate{other}}) },
		"an expired one": func(cookie uint64) {
			g.keeper.mu.Lock()
			defer g.keeper.mu.Unlock()
			g.keeper.tickets = map[uint64]Ticket{cookie: {Gates: ticket.Gates, issued: time.Now().Add(-2 * ticketLasts)}}
		},
	} {
		if echoes(g.connect(t, trap)) || g.accepted.Load() > 0 {
			t.Fatalf("with %s, the server was reached", name)
		}
	}
	var mu sync.Mutex
	var told []reach.Traffic
	conn := g.connect(t, func(cookie uint64) {
		g.Issue(cookie, Ticket{Gates: ticket.Gates, Traffic: func(reach.Traffic) { t.Error("the ticket of an interrupted connect was used") }})
		g.Issue(cookie, Ticket{Gates: ticket.Gates, Traffic: func(event reach.Traffic) { mu.Lock(); told = append(told, event); mu.Unlock() }})
	})
	passed := echoes(conn)
	mu.Lock()
	defer mu.Unlock()
	if !passed || !slices.Equal(told, []reach.Traffic{reach.Sent, reach.Received}) {
		t.Errorf("with its ticket, it passed: %v, and the traffic was %v", passed, told)
	}
}

func TestANewGateEndsOnlyTheConnectionsThatDidNotPassIt(t *testing.T) {
	g := newGated(t)
	gates := *g.gates.Swap(new([]reach.Gate))
	before := g.connect(t, func(uint64) {})
	if !echoes(before) {
		t.Fatal("without a gate, the server was not reached")
	}
	g.gates.Store(&gates)
	after := g.connect(t, func(cookie uint64) { g.Issue(cookie, Ticket{Gates: gates}) })
	if !echoes(after) {
		t.Fatal("with a ticket, the server was not reached")
	}
	if g.EndUngated(gates); echoes(before) || !echoes(after) {
		t.Error("the earlier connection is still open, or the later one is not")
	}
}

func TestAGateStandsBeforeEverySpellingOfItsService(t *testing.T) {
	n := &Network{ctx: t.Context()}
	n.names.known = map[netip.Addr][]string{netip.MustParseAddr("192.0.2.7"): {"db.test"}}
	n.keeper.found = map[string]foundAddresses{"db.test": {[]netip.Addr{netip.MustParseAddr("192.0.2.8")}, time.Now().Add(time.Hour)}}
	gates := []reach.Gate{{Service: reach.Service{Host: "localhost", Port: 1}}, {Service: reach.Service{Host: "db.test", Port: 1}}, {Service: reach.Service{Host: "2001:db8::1", Port: 1}}}
	for target, want := range map[string][]reach.Gate{
		"127.0.0.9:1": gates[:1], "[::1]:1": gates[:1], "0.0.0.0:1": gates[:1], "192.0.2.7:1": gates[1:2], "192.0.2.8:1": gates[1:2], "[2001:db8:0::1]:1": gates[2:],
		"127.0.0.1:2": nil, "192.0.2.9:1": nil,
	} {
		if got := n.gatesAt(gates, netip.MustParseAddrPort(target)); !slices.Equal(got, want) {
			t.Errorf("%s has the gates %v, want %v", target, got, want)
		}
	}
}
