package intercept

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"clawrun/internal/format/exchange"
	"clawrun/sandbox/reach"
)

const (
	realKey = "sk-R3al/Va+lue=0f~the?Key>7391Zq&w8Lm2Xc4Vb"
	standIn = "sk-clawrun0placeholder00123456789abcdef"
)

var masked = fit(standIn, len(realKey))

// A protocol is what the command and the real server speak.
type protocol struct {
	name         string
	http2, plain bool
}

var (
	http1     = protocol{"http1", false, false}
	http2     = protocol{"http2", true, false}
	protocols = []protocol{http1, http2, {"plain", false, true}, {"h2c", true, true}}
)

func eachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	t.Helper()
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) { test(t, p) })
	}
}

// lab is a real server, a Server in front of it, and a client of each, all on loopback.
type lab struct {
	*Server
	url               string
	service           reach.Service
	client, untouched *http.Transport
	// end ends the Server's context, and waits until each Serve has returned.
	end func()

	mu       sync.Mutex
	recorded []exchange.Request
}

// newLab lets each of changes alter the lab before it serves.
func newLab(t testing.TB, p protocol, handler http.HandlerFunc, changes ...func(*lab)) *lab {
	t.Helper()
	speaks := new(http.Protocols)
	speaks.SetHTTP1(!p.http2)
	speaks.SetHTTP2(p.http2 && !p.plain)
	speaks.SetUnencryptedHTTP2(p.http2 && p.plain)
	origin := httptest.NewUnstartedServer(handler)
	origin.Config.ErrorLog, origin.Config.Protocols, origin.EnableHTTP2 = quiet, speaks, p.http2
	l := &lab{url: "https://example.com", service: reach.Service{Host: "example.com", Port: 443}}
	roots := x509.NewCertPool()
	if p.plain {
		origin.Start()
		l.url, l.service = "http://localhost:8080", reach.Service{Host: "localhost", Port: 8080}
	} else {
		origin.StartTLS()
		roots.AddCert(origin.Certificate())
	}
	t.Cleanup(origin.Close)
	l.Server = &Server{
		Certificate: func(string) (*tls.Certificate, error) { return &origin.TLS.Certificates[0], nil },
		Roots:       func() *x509.CertPool { return roots },
		Keys:        func(reach.Service) []Key { return []Key{keyOf(realKey)} },
		Judge:       func(reach.Service, *http.Request) Verdict { return Verdict{} },
		Record:      l.record,
	}
	for _, change := range changes {
		change(l)
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	dial := func(context.Context) (net.Conn, error) { return net.Dial("tcp", origin.Listener.Addr().String()) }
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { l.Serve(ctx, reach.Opening{Service: l.service, Plain: p.plain, Inside: conn, Dial: dial}) })
		}
	})
	l.end = func() { _ = listener.Close(); cancel(); serving.Wait() }
	t.Cleanup(l.end)

	clientOf := func(address net.Addr) *http.Transport {
		transport := &http.Transport{
			DialContext:     func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", address.String()) },
			TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "example.com"},
			Protocols:       speaks, DisableCompression: true, ExpectContinueTimeout: time.Minute,
		}
		t.Cleanup(transport.CloseIdleConnections)
		return transport
	}
	l.client, l.untouched = clientOf(listener.Addr()), clientOf(origin.Listener.Addr())
	return l
}

func keyOf(value string) Key {
	return Key{
		Name: "API_KEY", Placeholder: standIn,
		Value: func(context.Context) (string, error) { return value, nil },
		Known: func() string { return value },
	}
}

func withKey(key Key) func(*lab) {
	return func(l *lab) { l.Keys = func(reach.Service) []Key { return []Key{key} } }
}

func withVerdict(verdict Verdict) func(*lab) {
	return func(l *lab) { l.Judge = func(reach.Service, *http.Request) Verdict { return verdict } }
}

func (l *lab) record(request exchange.Request) func(int, exchange.Stop) {
	return func(status int, stopped exchange.Stop) {
		l.mu.Lock()
		defer l.mu.Unlock()
		request.Status, request.Stopped = status, stopped
		l.recorded = append(l.recorded, request)
	}
}

// outcome returns the one request that was recorded since it was last called.
func (l *lab) outcome(t testing.TB) exchange.Request {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.recorded) != 1 {
		t.Fatalf("recorded %v, want one request", l.recorded)
	}
	request := l.recorded[0]
	l.recorded = nil
	return request
}

// request takes headers as names and values in turn.
func (l *lab) request(t testing.TB, method, path string, body io.Reader, headers ...string) *http.Request {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, l.url+path, body)
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return request
}

// answer is a response whose body is closed when the test ends.
type answer struct{ *http.Response }

func (l *lab) send(t testing.TB, request *http.Request) answer {
	t.Helper()
	response, err := l.client.RoundTrip(request)
	must(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return answer{response}
}

func (l *lab) get(t testing.TB, headers ...string) answer {
	t.Helper()
	return l.send(t, l.request(t, http.MethodGet, "/", nil, headers...))
}

func (a answer) text(t testing.TB) string {
	t.Helper()
	body, err := io.ReadAll(a.Body)
	must(t, err)
	return string(body)
}

// expect reads only as much as it expects, so it fails on a stream that is held up.
func (a answer) expect(t testing.TB, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(a.Body, got)
	must(t, err)
	equal(t, string(got), want)
}

func (l *lab) stopped(t testing.TB, a answer, status int, stop exchange.Stop, why string) {
	t.Helper()
	text := a.text(t)
	if a.StatusCode != status || !strings.HasPrefix(text, "clawrun: ") || !strings.Contains(text, why) || strings.Contains(text, realKey) {
		t.Errorf("got %d %q, want %d with %q", a.StatusCode, text, status, why)
	}
	equal(t, a.Header.Get("Content-Type"), "text/plain; charset=utf-8")
	equal(t, l.outcome(t).Stopped, stop)
}

func unreached(t testing.TB) http.HandlerFunc {
	t.Helper()
	return func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the server got %s %s", r.Method, r.URL) }
}

func flush(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
