package console

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Chromium lets a page have about this many requests under way.
const mostRequests = 3000

// OwnHeader marks a request that a tool made, which is not the page's to report.
const OwnHeader = "X-Clawrun-Tool"

// request is one that has not ended yet.
type request struct {
	method, url, source, loader string
	script                      bool
}

type networkEvent struct {
	RequestID, LoaderID, Type string
	Request                   struct {
		URL, Method string
		Headers     map[string]string
	}
	Initiator struct {
		position
		Stack stack
	}
	Response struct{ Status int }

	ErrorText, BlockedReason string
	Canceled                 bool
	CorsErrorStatus          struct{ CorsError string }
}

func (l *Log) sent(e networkEvent) {
	// The browser asks for an icon by itself, and most pages in development have none.
	if e.Type == "Other" && strings.HasSuffix(e.Request.URL, "/favicon.ico") || e.Request.Headers[OwnHeader] != "" || len(l.requests) >= mostRequests {
		return
	}
	if l.requests == nil {
		l.requests = map[string]request{}
	}
	l.requests[e.RequestID] = request{
		method: keep(e.Request.Method), url: keep(e.Request.URL), source: keep(cmp.Or(e.Initiator.Stack.top(), e.Initiator.String(), e.Request.URL)),
		loader: e.LoaderID, script: e.Type == "Script",
	}
}

func (l *Log) answered(e networkEvent) {
	if status := e.Response.Status; status >= http.StatusBadRequest {
		l.end(e.RequestID, status, strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status))))
	}
}

func (l *Log) failed(e networkEvent, refusals *Refusals) {
	switch rule := refusals.take(l.requests[e.RequestID].url); {
	case rule != "":
		l.end(e.RequestID, 0, rule)
	case e.CorsErrorStatus.CorsError != "":
		l.end(e.RequestID, 0, "the browser blocked it (CORS: "+e.CorsErrorStatus.CorsError+")")
	case e.BlockedReason != "":
		l.end(e.RequestID, 0, "the browser blocked it ("+e.BlockedReason+")")
	case e.Canceled:
		delete(l.requests, e.RequestID) // The page no longer wanted it.
	default:
		l.end(e.RequestID, 0, e.ErrorText)
	}
}

// end reports a request as failed, at most once.
func (l *Log) end(id string, status int, failure string) {
	if r, known := l.requests[id]; known {
		delete(l.requests, id)
		l.Add(Entry{
			Kind: Request, Text: fmt.Sprintf("%s %s failed: %s", r.method, r.url, failure), Source: r.source,
			URL: r.url, Unreachable: isUnreachable(failure), Unresolved: isUnresolved(failure), Script: r.script, Status: status, loader: r.loader,
		})
	}
}

var isUnreachable = regexp.MustCompile(`net::ERR_(CONNECTION_|NAME_|ADDRESS_|INTERNET_|EMPTY_RESPONSE|SOCKET_|SSL_PROTOCOL_)`).MatchString

func isUnresolved(failure string) bool { return strings.Contains(failure, "net::ERR_NAME_") }

// Refusals are the latest requests that clawrun stopped in the browser. They are kept for the
// whole browser, since a worker's request does not say whose it is until the page learns that it failed.
type Refusals struct{ latest []refusal }

type refusal struct{ url, rule string }

// Note records that a request was stopped, and the words to report it with.
func (r *Refusals) Note(url, rule string) {
	const most = 100
	r.latest = append(r.latest[max(0, len(r.latest)+1-most):], refusal{keep(url), rule})
}

func (r *Refusals) take(url string) (rule string) {
	if at := slices.IndexFunc(r.latest, func(one refusal) bool { return one.url == url }); at >= 0 {
		rule = r.latest[at].rule
		r.latest = slices.Delete(r.latest, at, at+1)
	}
	return rule
}
