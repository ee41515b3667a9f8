package intercept

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"clawrun/internal/format/exchange"
	"clawrun/sandbox/reach"
)

func basic(credentials string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

func TestKeyGoesOnlyInAuthenticationHeaders(t *testing.T) {
	cases := []struct{ name, sent, want string }{
		{"Authorization", "Bearer " + standIn, "Bearer " + realKey},
		{"Authorization", "token " + standIn, "token " + realKey},
		{"Authorization", standIn, realKey},
		{"Authorization", basic("me:" + standIn), basic("me:" + realKey)},
		{"Authorization", basic(standIn + ":"), basic(realKey + ":")},
		{"Authorization", "Basic " + standIn, "Basic " + realKey},
		{"Authorization", basic("me:other"), basic("me:other")},
	}
	for _, name := range []string{"X-Api-Key", "Api-Key", "Apikey", "X-Goog-Api-Key", "Private-Token", "X-Vault-Token", "X-Auth-Key"} {
		cases = append(cases, struct{ name, sent, want string }{name, standIn, realKey})
	}
	for _, name := range []string{"User-Agent", "Cookie", "Referer", "Idempotency-Key", "X-Idempotency-Token", "X-Amz-Meta-Api-Key", "X-Request-Id"} {
		cases = append(cases, struct{ name, sent, want string }{name, standIn, standIn})
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		t.Helper()
		seen := make(chan http.Header, 1)
		l := newLab(t, p, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			equal(t, r.RequestURI+" "+string(body), "/"+standIn+"?k="+standIn+" "+standIn)
			seen <- r.Header
		})
		for _, c := range cases {
			l.send(t, l.request(t, http.MethodPost, "/"+standIn+"?k="+standIn, strings.NewReader(standIn), c.name, c.sent))
			equal(t, c.name+": "+(<-seen).Get(c.name), c.name+": "+c.want)
			want := exchange.Request{Method: http.MethodPost, Host: strings.SplitN(l.url, "//", 2)[1], Path: "/" + standIn, Status: http.StatusOK}
			equal(t, l.outcome(t), want)
		}
	})
}

func TestNothingIsAddedOrFollowed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		t.Helper()
		l := newLab(t, p, func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Date"], w.Header()["Content-Type"] = nil, nil
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(http.StatusFound)
			fmt.Fprint(w, "<html>", r.ProtoMajor, r.Host, r.RequestURI, r.Header)
		})
		request := l.request(t, http.MethodGet, "//a%2Fb/../c?x=1;y=%zz", nil, "User-Agent", "", "X-Forwarded-For", "mine")
		direct, err := l.untouched.RoundTrip(request)
		must(t, err)
		defer func() { _ = direct.Body.Close() }()
		got := l.send(t, request)
		equal(t, fmt.Sprint(got.Status, got.Header, got.text(t)), fmt.Sprint(direct.Status, direct.Header, answer{direct}.text(t)))
	})
}

func TestJudgeSeesThePlaceholderAndMayChangeTheURL(t *testing.T) {
	l := newLab(t, http1, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) }, func(l *lab) {
		l.Judge = func(_ reach.Service, r *http.Request) Verdict {
			equal(t, r.Header.Get("Authorization"), standIn)
			r.URL.Path = "/judged"
			return Verdict{}
		}
	})
	equal(t, l.get(t, "Authorization", standIn).text(t), "/judged")
	equal(t, l.outcome(t).Path, "/judged")
}

func TestStoppedRequestsReachNoServer(t *testing.T) {
	locked := keyOf("")
	locked.Value = func(context.Context) (string, error) { return "", errors.New("unlock the vault") }
	cases := []struct {
		method string
		change func(*lab)
		status int
		stop   exchange.Stop
		why    string
	}{
		{"DELETE", withVerdict(Verdict{Stopped: exchange.Held, Why: "approve it"}), 403, exchange.Held, "approve it"},
		{"TRACE", func(*lab) {}, 403, exchange.Refused, "API_KEY back"},
		{"CONNECT", func(*lab) {}, 403, exchange.Refused, "tunnel"},
		{"GET", withKey(locked), 403, exchange.Refused, "unlock the vault"},
		{"GET", withKey(keyOf("abc")), 403, exchange.Refused, "too few"},
		{"GET", withKey(keyOf(realKey + "\r\nX: y")), 403, exchange.Refused, "line break"},
		{"GET", func(l *lab) { l.Roots = x509.NewCertPool }, 502, exchange.Failed, "unknown authority"},
		{"GET", func(l *lab) { l.service.Host, l.url = "other.test", "https://other.test" }, 502, exchange.Failed, "not other.test"},
		{"GET", func(l *lab) { l.Roots = func() *x509.CertPool { panic(realKey) } }, 502, exchange.Failed, "internal error"},
		{"GET", func(l *lab) { l.Judge = func(reach.Service, *http.Request) Verdict { panic(realKey) } }, 502, exchange.Failed, "internal error"},
	}
	for _, p := range []protocol{http1, http2} {
		for _, c := range cases {
			t.Run(p.name+"/"+c.why, func(t *testing.T) {
				l := newLab(t, p, unreached(t), c.change)
				l.stopped(t, l.send(t, l.request(t, c.method, "", nil, "Authorization", standIn)), c.status, c.stop, c.why)
			})
		}
	}
}

func TestHostMustBeTheService(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		t.Helper()
		l := newLab(t, p, func(http.ResponseWriter, *http.Request) {})
		same, status := "Example.COM.:443", http.StatusForbidden
		if p.plain {
			same = "127.0.0.1:8080"
		}
		if p.http2 {
			status = http.StatusMisdirectedRequest
		}
		request := l.request(t, http.MethodGet, "/", nil)
		for _, host := range []string{"other.test", "example.com:444", "example.com.other.test", "localhost"} {
			request.Host = host
			l.stopped(t, l.send(t, request), status, exchange.Refused, host)
		}
		request.Host = same
		equal(t, l.send(t, request).StatusCode, http.StatusOK)
	})
}

func TestAbsoluteURIMustBeTheService(t *testing.T) {
	l := newLab(t, protocol{plain: true}, func(http.ResponseWriter, *http.Request) {})
	for uri, status := range map[string]int{"http://localhost:8080/": 200, "http://other.test/": 403, "https://localhost:8080/": 403, "http:other": 403} {
		conn, err := l.client.DialContext(t.Context(), "", "")
		must(t, err)
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost:8080\r\n\r\n", uri)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		equal(t, fmt.Sprint(uri, response.StatusCode), fmt.Sprint(uri, status))
		_, _ = response.Body.Close(), conn.Close()
	}
}

func TestExpectContinue(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		t.Helper()
		l := newLab(t, p, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/full" {
				w.WriteHeader(http.StatusRequestEntityTooLarge)
				return
			}
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		})
		equal(t, l.send(t, l.request(t, http.MethodPut, "/", strings.NewReader("wanted"), "Expect", "100-continue")).text(t), "wanted")
		if p.http2 {
			return // net/http hides the expectation from a handler there, so the body is always asked for.
		}
		unwanted := l.request(t, http.MethodPut, "/full", iotest.ErrReader(errors.New("the body was asked for")), "Expect", "100-continue")
		unwanted.ContentLength = 1 << 30
		equal(t, l.send(t, unwanted).StatusCode, http.StatusRequestEntityTooLarge)
	})
}

func TestBothBodiesStreamAtOnceWithTrailers(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		t.Helper()
		l := newLab(t, p, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); flush(w) {
				fmt.Fprintln(w, lines.Text())
			}
			w.Header().Set(http.TrailerPrefix+"Sum", r.Trailer.Get("Sum"))
		})
		body, writer := io.Pipe()
		request := l.request(t, http.MethodPost, "/", body)
		request.Trailer = http.Header{"Sum": {"7"}}
		go fmt.Fprintln(writer, "one")
		response := l.send(t, request)
		response.expect(t, "one\n")
		fmt.Fprintln(writer, "two")
		response.expect(t, "two\n")
		must(t, writer.Close())
		equal(t, response.text(t)+response.Trailer.Get("Sum"), "7")
	})
}

func TestContextEndsEverything(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		t.Helper()
		arrived, ended, failed := make(chan bool), make(chan bool), make(chan bool)
		l := newLab(t, p, func(_ http.ResponseWriter, r *http.Request) {
			close(arrived)
			<-r.Context().Done()
			close(ended)
		})
		request := l.request(t, http.MethodPost, "/", nil)
		go func() {
			response, err := l.client.RoundTrip(request)
			if err == nil {
				_ = response.Body.Close()
			}
			failed <- err != nil || response.StatusCode == http.StatusBadGateway
		}()
		<-arrived
		l.end()
		equal(t, l.outcome(t).Stopped, exchange.Failed)
		equal(t, <-failed, true)
		<-ended
	})
}
