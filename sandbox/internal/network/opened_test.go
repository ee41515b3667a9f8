package network

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"clawrun/internal/base/ipc"
	"clawrun/sandbox/reach"
)

// opener is a network whose connections all reach one server on this process's loopback, whatever their target.
type opener struct {
	gated
	opened atomic.Pointer[[]reach.Service]
	// unknown leaves connections without a ticket.
	unknown bool
	serve   func(context.Context, reach.Opening)
}

func listenOn(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go ipc.AcceptAll(listener, func(conn net.Conn) { serve(conn); _ = conn.Close() })
	return listener.Addr().String()
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

// newOpener's Opening says what it was given, and then echoes. Under an allowlist, the target counts as a proxy.
func newOpener(t *testing.T, target string, rules reach.Network, server func(net.Conn)) *opener {
	t.Helper()
	o := &opener{serve: func(_ context.Context, opening reach.Opening) {
		fmt.Fprintf(opening.Inside, "%s:%d %v\n", opening.Host, opening.Port, opening.Plain)
		echo(opening.Inside)
	}}
	o.opened.Store(&rules.Opened)
	o.Network = &Network{ctx: t.Context(), Config: Config{Rules: func() reach.Network {
		current := rules
		current.Opened = *o.opened.Load()
		return current
	}}}
	o.ports = newPorts(o.Network)
	o.ports.task.within = o.ports.host.within
	t.Cleanup(o.ports.close)
	// No name is looked up. The first stands for one in /etc/hosts.
	never := time.Now().Add(time.Hour)
	o.keeper.found = map[string]foundAddresses{"api.test": {[]netip.Addr{netip.MustParseAddr("192.0.2.1")}, never}, "alt.test": {nil, never}}
	o.names.known = map[netip.Addr][]string{netip.MustParseAddr("192.0.2.2"): {"a.wild.test"}}
	address := listenOn(t, server)
	o.proxy = listenOn(t, func(near net.Conn) {
		p := o.admit(addressOf(near.RemoteAddr()), addressOf(near.LocalAddr()), netip.MustParseAddrPort(target))
		defer o.leave(p)
		p.screened = rules.Mode == reach.Allowlist
		p.redial = func(context.Context) (net.Conn, error) { return net.Dial("tcp", address) }
		if far, err := p.redial(t.Context()); err == nil {
			o.pass(p, near.(stream), far.(stream))
		}
	})
	return o
}

func (o *opener) call(t *testing.T) net.Conn {
	t.Helper()
	conn := o.connect(t, func(cookie uint64) {
		if !o.unknown {
			o.Issue(cookie, Ticket{Opening: o.serve})
		}
	})
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	return conn
}

// say returns all that comes back.
func say(conn net.Conn, sent string) string {
	_, _ = io.WriteString(conn, sent)
	_ = conn.(stream).CloseWrite()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func (o *opener) denied() (targets string) {
	for _, denial := range o.DenialsSince(time.Time{}) {
		targets += string(denial.Kind) + " " + denial.Target
	}
	return targets
}

// hello returns a TLS greeting with exactly this name.
func hello(name string) string {
	var sent strings.Builder
	stand := strings.Repeat("z", len(name))
	_ = tls.Client(recorded{from: strings.NewReader(""), to: &sent}, &tls.Config{ServerName: stand, InsecureSkipVerify: true}).Handshake()
	return strings.Replace(sent.String(), stand, name, 1)
}

var someOpened = reach.Network{Mode: reach.Open, Opened: []reach.Service{
	{Host: "api.test", Port: 443}, {Host: "*.wild.test", Port: 443}, {Host: "alt.test", Port: 8443}, {Host: "192.0.2.3", Port: 443}, {Host: "localhost", Port: 3000},
}}

func get(target, host string) string {
	return "GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n"
}

func connectTo(host string) string { return "CONNECT " + host + " HTTP/1.1\r\nHost: " + host + "\r\n" }

func TestAConnectionIsOpenedPassedOrRefusedByItsFirstBytes(t *testing.T) {
	for name, c := range map[string]struct{ target, sent, opened, denied string }{
		"a name":                   {"192.0.2.9:443", hello("api.test"), "api.test:443 false", ""},
		"upper case":               {"192.0.2.9:443", hello("API.Test"), "api.test:443 false", ""},
		"a wildcard":               {"192.0.2.9:443", hello("b.wild.test"), "b.wild.test:443 false", ""},
		"a custom port":            {"192.0.2.9:8443", hello("alt.test"), "alt.test:8443 false", ""},
		"a name on the loopback":   {"127.0.0.1:8443", hello("alt.test"), "alt.test:8443 false", ""},
		"an address":               {"192.0.2.3:443", hello(""), "192.0.2.3:443 false", ""},
		"plain HTTP":               {"127.0.0.1:3000", get("/", "x"), "localhost:3000 true", ""},
		"a neighbour":              {"192.0.2.1:443", hello("other.test"), "", ""},
		"another port":             {"192.0.2.1:8443", hello("api.test"), "", ""},
		"no name elsewhere":        {"192.0.2.9:443", hello(""), "", ""},
		"another protocol":         {"192.0.2.9:443", "SSH-2.0-x\r\n", "", ""},
		"the port elsewhere":       {"192.0.2.9:3000", get("/", "localhost:3000"), "", ""},
		"port 80 of a neighbour":   {"192.0.2.1:80", get("/", "other.test") + get("/b", "other.test"), "", ""},
		"no name":                  {"192.0.2.1:443", hello(""), "", "api.test:443"},
		"no name, from DNS":        {"192.0.2.2:443", hello(""), "", "a.wild.test:443"},
		"no TLS":                   {"192.0.2.1:443", get("/", "api.test"), "", "api.test:443"},
		"a final dot":              {"192.0.2.9:443", hello("Api.test."), "", "api.test:443"},
		"an address under a name":  {"192.0.2.3:443", hello("other.test"), "", "192.0.2.3:443"},
		"TLS to a plain service":   {"127.0.0.1:3000", hello("localhost"), "", "localhost:3000"},
		"port 80":                  {"192.0.2.9:80", get("/", "API.test."), "", "api.test:80"},
		"a proxy's own fetch":      {"192.0.2.9:3128", get("https://api.test/", "api.test"), "", "api.test:443"},
		"the loopback by a proxy":  {"127.0.0.1:3128", get("http://[::1]:3000/", "x"), "", "::1"},
		"a tunnel to port 80":      {"192.0.2.9:3128", connectTo("api.test:80") + "\r\n", "", "api.test:80"},
		"a tunnel to a neighbour":  {"192.0.2.9:3128", connectTo("other.test:443") + "x-odd:  a\r\n\r\n" + hello("other.test"), "", ""},
		"a body through the proxy": {"192.0.2.9:3128", "PUT http://a/ HTTP/1.1\r\nContent-Length: 99\r\n\r\n" + get("http://api.test/", "a"), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			o, want := newOpener(t, c.target, someOpened, echo), c.sent
			if c.opened != "" {
				want = c.opened + "\n" + c.sent
			} else if c.denied != "" {
				want = ""
			}
			if got := say(o.call(t), c.sent); got != want || !strings.Contains(o.denied(), c.denied) || (o.denied() == "") != (c.denied == "") {
				t.Errorf("got %.60q and the denial %q, want %.60q and %q", got, o.denied(), want, c.denied)
			}
		})
	}
}

func TestALaterRequestCannotSlipThrough(t *testing.T) {
	for first, second := range map[string]string{
		"PUT http://a/ HTTP/1.1\r\nContent-Length: 2\r\n\r\nab": get("http://api.test/", "api.test"),
		connectTo("192.0.2.9:443") + "\r\n":                     hello("api.test"),
		connectTo("192.0.2.1:443") + "\r\n":                     hello(""),
	} {
		o := newOpener(t, "192.0.2.9:3128", someOpened, echo)
		if got := say(o.call(t), first+second); len(got) > len(first) || !strings.HasPrefix(o.denied(), "opened api.test:") {
			t.Errorf("after %q: got %.90q and the denial %q", first, got, o.denied())
		}
	}
}

func TestAConnectionOfNoKnownCommandIsRefused(t *testing.T) {
	o := newOpener(t, "192.0.2.9:443", someOpened, echo)
	o.unknown = true
	if got := say(o.call(t), hello("api.test")); got != "" || o.denied() != "opened api.test:443" {
		t.Errorf("got %.40q and the denial %q", got, o.denied())
	}
	if sent := hello("other.test"); say(o.call(t), sent) != sent {
		t.Error("another name did not pass")
	}
}

func TestAServerMaySpeakFirstOnAnOpenedPort(t *testing.T) {
	conn := newOpener(t, "192.0.2.9:8443", someOpened, func(conn net.Conn) { fmt.Fprint(conn, "220\n"); echo(conn) }).call(t)
	if line, _ := bufio.NewReader(conn).ReadString('\n'); line != "220\n" || !echoes(conn) {
		t.Errorf("got %q, or no echo after it", line)
	}
}

func TestOtherConnectionsPassByteForByteHoweverTheyAreSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{hello("other.test"), get("/", "a"), get("http://a/", "a"), connectTo("a:443") + "\r\n", "GET /", "\x16", "\x00\xff", "\r\n"}
	for _, target := range []string{"192.0.2.9:80", "192.0.2.9:443"} {
		o := newOpener(t, target, someOpened, echo)
		for range 100 {
			conn, sent := o.call(t), ""
			for range 1 + random.IntN(4) {
				sent += parts[random.IntN(len(parts))]
			}
			cut := random.IntN(len(sent))
			if fmt.Fprint(conn, sent[:cut]); say(conn, sent[cut:]) != sent {
				t.Fatalf("%q, split at %d, came back changed", sent, cut)
			}
		}
	}
}

func TestATunnelIsOpenedWithTheCommandsOwnPassword(t *testing.T) {
	const refusal, granted = "HTTP/1.1 407 No\r\nProxy-Authenticate: Basic\r\nContent-Length: 2\r\n\r\nno", "HTTP/1.1 200 Yes\r\n\r\n"
	allowlist := reach.Network{Mode: reach.Allowlist, Domains: []string{"api.test"}, Opened: someOpened.Opened}
	for _, rules := range []reach.Network{someOpened, allowlist} {
		var tunnels atomic.Int32
		o := newOpener(t, "127.0.0.1:3128", rules, func(conn net.Conn) {
			for from := bufio.NewReader(conn); ; fmt.Fprint(conn, refusal) {
				if request, err := http.ReadRequest(from); err != nil {
					return
				} else if request.Header.Get("Proxy-Authorization") == "Basic eDp5" {
					tunnels.Add(1)
					fmt.Fprint(conn, granted)
					echo(conn)
					return
				}
			}
		})
		o.serve = func(ctx context.Context, opening reach.Opening) {
			for range 3 {
				conn, err := opening.Dial(ctx)
				fmt.Fprint(opening.Inside, opening.Host, " ", err == nil && echoes(conn) && conn.Close() == nil, "\n")
			}
			echo(opening.Inside)
		}
		conn, greeting := o.call(t), hello("api.test")
		for _, step := range [][2]string{{"", refusal}, {"Proxy-Authorization: Basic eDp5\r\n", granted}} {
			fmt.Fprint(conn, connectTo("API.test.:443"), step[0], "\r\n")
			got := make([]byte, len(step[1]))
			if _, _ = io.ReadFull(conn, got); string(got) != step[1] {
				t.Fatalf("got %q, want %q", got, step[1])
			}
		}
		if got := say(conn, greeting); got != strings.Repeat("api.test true\n", 3)+greeting || tunnels.Load() != 3 {
			t.Errorf("got %.60q by %d tunnels", got, tunnels.Load())
		}
		if got := o.ContactsSince(time.Time{}, []netip.AddrPort{netip.MustParseAddrPort(o.proxy)}); !slices.Equal(got, []string{"api.test:443"}) {
			t.Errorf("the contacts are %v", got)
		}
	}
}

func TestOpeningAServiceDoesNotAdmitIt(t *testing.T) {
	o := newOpener(t, "127.0.0.1:3128", reach.Network{Mode: reach.Allowlist, Opened: someOpened.Opened}, echo)
	if got := say(o.call(t), connectTo("api.test:443")+"\r\n"); got != "" || o.denied() != "domain api.test" {
		t.Errorf("got %q and the denial %q", got, o.denied())
	}
}

func TestDatagramsAreRefusedOnlyAtAnOpenedService(t *testing.T) {
	o := newOpener(t, "192.0.2.9:1", someOpened, echo)
	for target, want := range map[string]bool{"192.0.2.1:443": true, "192.0.2.2:443": true, "192.0.2.3:443": true, "192.0.2.9:443": false, "192.0.2.1:53": false} {
		if got := o.refusesDatagrams(someOpened.Opened, netip.MustParseAddrPort(target), o.seenAddressesOf); got != want {
			t.Errorf("%s is refused: %v", target, got)
		}
	}
}

func TestOpeningAServiceEndsItsEarlierConnections(t *testing.T) {
	for target, ends := range map[string]bool{"192.0.2.1:443": true, "127.0.0.1:3000": true, "192.0.2.9:443": false} {
		o := newOpener(t, target, reach.Network{Mode: reach.Open}, echo)
		conn := o.call(t)
		if !echoes(conn) {
			t.Fatalf("%s was not reached", target)
		}
		o.opened.Store(&someOpened.Opened)
		if o.Tend(); ends {
			if _, err := conn.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
				t.Errorf("%s is still open", target)
			}
		} else if time.Sleep(20 * time.Millisecond); !echoes(conn) {
			t.Errorf("%s was ended", target)
		}
	}
}
