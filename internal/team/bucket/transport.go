package bucket

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const (
	// slowestByte is the time that each byte adds to a request's patience, so a link needs 16 KiB/s.
	slowestByte = time.Second / (16 << 10)
	// mostIdleRequests ends a listing whose pages bring nothing new.
	mostIdleRequests = 100
)

var (
	errPlain  = errors.New("TLS is required off loopback; use an https:// endpoint, with AWS_CA_BUNDLE for a private authority")
	errSilent = errors.New("it is silent, or too slow")
)

// call holds the bounds of one call's requests. It travels through the S3 library in the context.
type call struct {
	limit    int64
	patience time.Duration
	listing  bool
	requests int
	// cancel ends the whole call, so that a request which has used up its time is not tried again.
	cancel context.CancelCauseFunc
}

type callKey struct{}

func startCall(ctx context.Context, limit int64, patience time.Duration) (context.Context, *call) {
	c := &call{limit: limit, patience: patience}
	ctx, c.cancel = context.WithCancelCause(ctx)
	return context.WithValue(ctx, callKey{}, c), c
}

// transport holds each request to its call's bounds, and sends nothing in the clear off loopback.
type transport struct{ secure, plain http.RoundTripper }

func newTransport(aws awsConfig) (transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if bundle := aws.setting("ca_bundle", "AWS_CA_BUNDLE"); bundle != "" {
		text, err := readSmall(aws.path(bundle))
		if config.RootCAs = x509.NewCertPool(); err == nil && !config.RootCAs.AppendCertsFromPEM(text) {
			err = fmt.Errorf("%s has no PEM certificate", bundle)
		}
		if err != nil {
			return transport{}, unreadable(err, "AWS_CA_BUNDLE")
		}
	}
	proxy := (&httpproxy.Config{HTTPSProxy: aws.setting("", "HTTPS_PROXY", "https_proxy"), NoProxy: aws.setting("", "NO_PROXY", "no_proxy")}).ProxyFunc()
	secure := &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }, TLSClientConfig: config, TLSHandshakeTimeout: time.Minute,
		DisableCompression: true, MaxResponseHeaderBytes: 64 << 10, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second,
	}
	plain := secure.Clone()
	plain.Proxy, plain.DialContext = nil, (&net.Dialer{Control: onlyLoopback}).DialContext
	return transport{secure, plain}, nil
}

// onlyLoopback checks the address itself, since a resolver can send localhost anywhere.
func onlyLoopback(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		return errPlain
	}
	return nil
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	c := request.Context().Value(callKey{}).(*call)
	if c.requests++; c.requests > mostIdleRequests {
		c.cancel(errDisorder)
	}
	w := &watchdog{deadline: time.Now().Add(c.patience), most: 6 * c.patience, timer: time.AfterFunc(c.patience, func() { c.cancel(errSilent) })}
	if request.Body != nil && request.ContentLength > 0 {
		request = request.Clone(request.Context())
		request.Body = sentBody{request.Body, w}
	}
	through := t.plain
	if request.URL.Scheme == "https" {
		through = t.secure
	}
	response, err := through.RoundTrip(request)
	if err != nil {
		w.stop()
		return nil, err
	}
	// A web page would otherwise read as an empty listing.
	if c.listing && response.StatusCode == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		c.cancel(errNotS3)
	}
	response.Body = &receivedBody{response.Body, w, c.limit}
	return response, nil
}

// watchdog ends a request that makes too little progress.
type watchdog struct {
	mu       sync.Mutex
	timer    *time.Timer
	deadline time.Time
	// most is the longest silence that earlier progress can earn.
	most time.Duration
}

func (w *watchdog) moved(bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer.Stop() {
		left := min(time.Until(w.deadline)+time.Duration(bytes)*slowestByte, w.most)
		w.deadline = time.Now().Add(left)
		w.timer.Reset(left)
	}
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
}

type sentBody struct {
	io.ReadCloser
	watchdog *watchdog
}

func (b sentBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.watchdog.moved(n)
	return n, err
}

type receivedBody struct {
	body     io.ReadCloser
	watchdog *watchdog
	left     int64
}

func (b *receivedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.watchdog.moved(n)
	if b.left -= int64(n); b.left < 0 {
		return 0, fmt.Errorf("the server's reply cannot be used: %w", ErrTooLarge)
	}
	return n, err
}

func (b *receivedBody) Close() error {
	b.watchdog.stop()
	return b.body.Close()
}
