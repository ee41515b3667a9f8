package intercept

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"

	"clawrun/internal/format/exchange"
)

// call is one request on its way.
type call struct {
	*connection
	w     *responseWriter
	r     *http.Request
	check func(*http.Response) error
	// done is Record's result, once that has been called.
	done  func(int, exchange.Stop)
	ended bool
}

func (c *connection) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.handling.RLock()
	defer c.handling.RUnlock()
	if r.Context().Err() != nil {
		panic(http.ErrAbortHandler) // Serve may have returned, and then nothing can be recorded.
	}
	call := &call{connection: c, w: &responseWriter{ResponseWriter: w, secrets: &c.secrets}, r: r.Clone(r.Context())}
	call.r.Trailer = r.Trailer // The server fills this map in when the body ends.
	defer func() {
		if recover() != nil {
			call.stop(http.StatusBadGateway, exchange.Failed, errPanic.Error())
		}
	}()
	call.serve()
}

func (c *call) serve() {
	r := c.r
	if strings.EqualFold(r.Method, http.MethodConnect) {
		c.refuse(fmt.Sprintf("%s has a key or a rule, so CONNECT cannot open a tunnel through it. Connect to the other host directly.", c.name()))
		return
	}
	if !c.addressed(r) {
		status := http.StatusForbidden
		if r.ProtoMajor == 2 {
			status = http.StatusMisdirectedRequest // The client then tries a connection of its own.
		}
		c.stop(status, exchange.Refused, fmt.Sprintf("this connection is to %s://%s, but the request names another address (its host is %q). Connect to that one instead.",
			c.scheme(), c.name(), r.Host))
		return
	}
	if !asksForWebSocket(r) {
		// Another protocol would carry requests past the Judge. A server is free to ignore the offer, so clients expect this.
		r.Header.Del("Upgrade")
	}
	keys := c.Keys(c.Service)
	c.secrets.learnKnown(keys)
	verdict := c.Judge(c.Service, r)
	if verdict.Stopped != "" {
		c.stop(http.StatusForbidden, verdict.Stopped, verdict.Why)
		return
	}
	if err := c.swapKeys(keys); err != nil {
		c.refuse(err.Error())
		return
	}
	c.check = verdict.Check
	if len(keys) > 0 || c.check != nil || c.secrets.masker() != nil {
		askForReadable(r.Header)
	}
	c.record("")
	c.forward()
}

func (c *call) forward() {
	proxy := &httputil.ReverseProxy{Rewrite: c.rewrite, Transport: c.http1, BufferPool: &buffers, ErrorLog: quiet}
	if c.r.ProtoMajor == 2 {
		proxy.Transport = c.http2
	} else {
		c.w.duplex(c.r)
	}
	proxy.ModifyResponse = func(response *http.Response) error {
		status := response.StatusCode
		if err := c.inspect(response); err != nil {
			c.end(status, exchange.BadResponse)
			return err
		}
		c.end(status, "")
		// An empty response must go out in one piece, since gRPC reads its headers as trailers.
		if response.ContentLength != 0 {
			proxy.FlushInterval = -1
		}
		return nil
	}
	proxy.ErrorHandler = func(_ http.ResponseWriter, _ *http.Request, err error) {
		why := err.Error()
		if !c.ended {
			why = fmt.Sprintf("no answer from %s: %s", c.name(), why)
		}
		c.stop(http.StatusBadGateway, exchange.Failed, why)
	}
	proxy.ServeHTTP(c.w, c.r)
	c.secrets.masker().header(c.w.Header()) // The trailers are there now, and are sent when the handler returns.
}

// rewrite addresses the request, and puts back what ReverseProxy takes out of it.
func (c *call) rewrite(p *httputil.ProxyRequest) {
	p.Out.Host = cmp.Or(p.In.Host, c.name())
	p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.User = c.scheme(), c.name(), nil
	p.Out.URL.RawQuery = p.In.URL.RawQuery
	p.Out.Trailer = p.In.Trailer
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := p.In.Header[name]; ok {
			p.Out.Header[name] = values
		}
	}
}

func (c *call) record(stopped exchange.Stop) {
	if c.done == nil {
		path := c.secrets.masker().text(c.r.URL.EscapedPath())
		c.done = c.Record(exchange.Request{Method: c.r.Method, Host: c.name(), Path: path, Stopped: stopped})
	}
}

// end records the outcome, unless there is one already.
func (c *call) end(status int, stopped exchange.Stop) {
	if !c.ended {
		c.ended = true
		c.record(stopped)
		c.done(status, stopped)
	}
}

func (c *call) refuse(why string) { c.stop(http.StatusForbidden, exchange.Refused, why) }

// stop answers in the server's place. If the answer has begun, it is broken off, so that it does not look complete.
func (c *call) stop(status int, stopped exchange.Stop, why string) {
	c.end(0, stopped)
	if c.w.begun {
		panic(http.ErrAbortHandler)
	}
	clear(c.w.Header())
	why = strings.TrimSpace(strings.TrimPrefix(why, "clawrun:"))
	http.Error(c.w, "clawrun: "+c.secrets.masker().text(why), status)
}

const bufferSize = 256 << 10

// bufferPool holds the buffers through which bodies are copied.
type bufferPool struct{ pool sync.Pool }

var buffers = bufferPool{sync.Pool{New: func() any { return new([bufferSize]byte) }}}

func (p *bufferPool) Get() []byte  { return p.pool.Get().(*[bufferSize]byte)[:] }
func (p *bufferPool) Put(b []byte) { p.pool.Put((*[bufferSize]byte)(b)) }
