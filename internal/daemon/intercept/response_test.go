package intercept

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strings"
	"testing"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"clawrun/internal/format/exchange"
	"clawrun/sandbox/reach"
)

func TestEveryPartOfAResponseIsMasked(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		t.Helper()
		l := newLab(t, p, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", realKey)
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Location", "/?k="+url.QueryEscape(realKey))
			w.Header().Set("Trailer", "Announced")
			fmt.Fprint(w, "<"+realKey[:9])
			flush(w)
			fmt.Fprint(w, realKey[9:]+">sk-")
			w.Header().Set("Announced", realKey)
			w.Header().Set(http.TrailerPrefix+"Late", realKey)
		})
		var hint string
		request := l.request(t, http.MethodGet, "/", nil)
		response := l.send(t, request.WithContext(httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(_ int, header textproto.MIMEHeader) error { hint = header.Get("Link"); return nil },
		})))
		equal(t, response.text(t), "<"+masked+">sk-")
		equal(t, response.Header.Get("Location"), "/?k="+fit(masked, len(url.QueryEscape(realKey))))
		for _, got := range []string{hint, response.Trailer.Get("Announced"), response.Trailer.Get("Late")} {
			equal(t, got, masked)
		}
	})
}

func TestValueIsMaskedOnceItWasSent(t *testing.T) {
	const value = "aValueThatFitsInAName"
	key := keyOf(value)
	key.Known = func() string { return "" }
	l := newLab(t, http1, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-"+value, "1")
		fmt.Fprint(w, value)
	}, withKey(key))
	for _, sent := range []string{standIn, "nothing"} {
		response := l.get(t, "Authorization", sent)
		equal(t, response.text(t), standIn[:len(value)])
		equal(t, response.ContentLength, int64(len(value)))
		equal(t, response.Header.Get("X-"+value), "")
	}
}

type compressor interface {
	io.WriteCloser
	Flush() error
}

func TestEventsPassAsTheyCome(t *testing.T) {
	compressors := map[string]func(io.Writer) compressor{
		"":             nil,
		"gzip":         func(w io.Writer) compressor { return gzip.NewWriter(w) },
		"deflate":      func(w io.Writer) compressor { return zlib.NewWriter(w) },
		"deflate bare": func(w io.Writer) compressor { c, _ := flate.NewWriter(w, 1); return c },
		"zstd":         func(w io.Writer) compressor { c, _ := zstd.NewWriter(w); return c },
	}
	for _, p := range []protocol{http1, http2} {
		for name, open := range compressors {
			t.Run(p.name+"/"+name, func(t *testing.T) {
				events := make(chan string)
				l := newLab(t, p, func(w http.ResponseWriter, _ *http.Request) {
					var out io.Writer = w
					if open != nil {
						w.Header().Set("Content-Encoding", strings.Fields(name)[0])
						c := open(w)
						defer func() { _ = c.Close() }()
						out = c
					}
					flush(w)
					for event := range events {
						fmt.Fprint(out, event)
						if c, ok := out.(compressor); ok {
							_ = c.Flush()
						}
						flush(w)
					}
				})
				defer close(events)
				response := l.get(t)
				equal(t, response.Header.Get("Content-Encoding"), "")
				for _, step := range [][2]string{{"data: 1\n\n", "data: 1\n\n"}, {"data: " + realKey[:20], "data: "}, {realKey[20:] + "\n\n", masked + "\n\n"}} {
					events <- step[0]
					response.expect(t, step[1])
				}
			})
		}
	}
}

func TestOnlyReadableEncodingsAreOffered(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Accept-Encoding")) }
	l := newLab(t, http1, echo)
	for offer, want := range map[string]string{"br, GZIP;q=0.5, zstd, *": "gzip;q=0.5, zstd", "br": "identity"} {
		equal(t, l.get(t, "Accept-Encoding", offer).text(t), want)
	}
	equal(t, l.get(t, "Accept-Encoding", "gzip", "Range", "bytes=1-").text(t), "identity")
	l = newLab(t, http1, echo, func(l *lab) { l.Keys = func(reach.Service) []Key { return nil } })
	equal(t, l.get(t, "Accept-Encoding", "br").text(t), "br")
}

func TestUnreadableResponsesAreWithheld(t *testing.T) {
	for _, c := range []struct {
		name, value string
		status      int
	}{{"Content-Encoding", "br", 200}, {"Content-Encoding", realKey, 200}, {"Content-Encoding", "gzip", 206}, {"Grpc-Encoding", "gzip", 200}} {
		l := newLab(t, http1, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(c.name, c.value)
			w.WriteHeader(c.status)
			fmt.Fprint(w, realKey)
		})
		l.stopped(t, l.get(t), http.StatusBadGateway, exchange.BadResponse, "withheld")
	}
}

// rawAnswer writes bytes in place of a response, and hangs up.
func rawAnswer(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, text)
			_ = conn.Close()
		}
	}
}

func TestErrorThatQuotesTheServerIsMasked(t *testing.T) {
	l := newLab(t, http1, rawAnswer(realKey+"\r\n\r\n"))
	l.stopped(t, l.get(t), http.StatusBadGateway, exchange.Failed, masked)
}

func TestBrokenBodyStaysBroken(t *testing.T) {
	l := newLab(t, http1, rawAnswer("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nff\r\nkey: "+realKey[:30]))
	body, err := io.ReadAll(l.get(t).Body)
	equal(t, string(body), "key: ")
	equal(t, errors.Is(err, io.ErrUnexpectedEOF), true)
}

func TestCheckGetsTheDecodedAndMaskedBody(t *testing.T) {
	l := newLab(t, http2, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		out := gzip.NewWriter(w)
		fmt.Fprint(out, realKey)
		_ = out.Close()
	}, withVerdict(Verdict{Check: func(r *http.Response) error {
		body, err := io.ReadAll(r.Body)
		if r.Request.URL.Path == "/bad" {
			return fmt.Errorf("undeclared: %s", body)
		}
		r.Body = io.NopCloser(strings.NewReader(fmt.Sprint(string(body) == masked)))
		return err
	}}))
	l.stopped(t, l.send(t, l.request(t, http.MethodGet, "/bad", nil)), http.StatusBadGateway, exchange.BadResponse, "undeclared: "+masked)
	equal(t, l.get(t).text(t), "true")
}

func TestGRPC(t *testing.T) {
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	l := newLab(t, http2, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/List") {
			server.ServeHTTP(w, r)
			return
		}
		// Servers give most errors in headers alone.
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Grpc-Status", "16")
		w.Header().Set("Grpc-Message", realKey)
	})
	conn, err := grpc.NewClient("passthrough:///example.com", grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(l.Roots(), "")),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.client.DialContext(ctx, "", "") }))
	must(t, err)
	defer func() { _ = conn.Close() }()
	client := grpc_health_v1.NewHealthClient(conn)

	reply, err := client.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	must(t, err)
	equal(t, reply.GetStatus(), grpc_health_v1.HealthCheckResponse_SERVING)
	for range 20 {
		_, err = client.List(t.Context(), &grpc_health_v1.HealthListRequest{})
		equal(t, status.Code(err), codes.Unauthenticated)
		equal(t, status.Convert(err).Message(), masked)
	}
}
