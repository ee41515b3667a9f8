package network

import (
	"io"
	"net"
	"net/netip"
	"testing"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/reach"
)

// Both sides are this process's loopback here, so the proxy gets a port of its own.
func TestAProxyForwardsOnlyToAGrantedPort(t *testing.T) {
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener
	}
	server := listen()
	go ipc.AcceptAll(server, func(conn net.Conn) { _, _ = io.WriteString(conn, "hello"); _ = conn.Close() })
	port := netip.MustParseAddrPort(server.Addr().String()).Port()
	for want, granted := range map[string][]uint16{"hello": {port}, "": nil} {
		p := newPorts(&Network{ctx: t.Context(), Config: Config{Rules: func() reach.Network { return reach.Network{Mode: reach.Open, HostPorts: granted} }}})
		proxy := listen()
		go ipc.AcceptAll(proxy, func(near net.Conn) { p.forward(near.(stream), port, &p.host) })
		var answer []byte
		conn, err := net.Dial("tcp", proxy.Addr().String())
		if err == nil {
			answer, err = io.ReadAll(conn)
			_ = conn.Close()
		}
		if string(answer) != want || (err == nil) != (granted != nil) {
			t.Errorf("with %v granted, the answer is %q, %v", granted, answer, err)
		}
		p.close()
	}
}
