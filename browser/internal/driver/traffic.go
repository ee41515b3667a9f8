package driver

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"clawrun/browser/internal/bounds"
	"clawrun/browser/internal/cdp"
	"clawrun/browser/internal/console"
)

// traffic is the state that the browser's events have reported. Its lock also guards the tabs and the downloads.
type traffic struct {
	sync.Mutex
	port      string          // No page may reach this debugging port.
	tabs      map[string]*tab // The key is the session ID.
	children  map[string]*tab // These are the sessions of the tabs' workers and frames.
	refusals  console.Refusals
	downloads map[string]*download
	// working is the guard of the tool at work. A request does not always say whose it is, as a
	// worker's or a popup's, so this one holds for all but the pages that were open beside it.
	working *guard
}

// guard keeps a page from sending anything but GET and HEAD, and from leaving.
type guard struct {
	others  []string // These pages were open before the tool began, and are not guarded.
	origin  string   // The main frame may follow a link to this origin.
	blocked []string
	wrote   bool
}

func newTraffic(port uint16) *traffic {
	return &traffic{port: strconv.Itoa(int(port)), tabs: map[string]*tab{}, children: map[string]*tab{}, downloads: map[string]*download{}}
}

// event has the fields of every DevTools event that the driver reads.
type event struct {
	RequestID, FrameID, ResourceType, Type, Message, SessionID, URL string
	Request                                                         struct{ URL, Method string }
	Response                                                        struct{ Status int }
	Frame                                                           struct{ ID string }
	DataLength                                                      int64
	GUID, SuggestedFilename, State                                  string
	ReceivedBytes                                                   float64
}

// Handle takes one event from the browser.
func (dr *Driver) Handle(message cdp.Message) {
	var e event
	_ = json.Unmarshal(message.Params, &e) // A field that fails to decode is not one that this kind of event needs.
	tr := dr.traffic
	tr.Lock()
	defer tr.Unlock()
	switch message.Method {
	case "Fetch.requestPaused":
		if reason := tr.refusal(e); reason != "" {
			tr.refusals.Note(e.Request.URL, refusalTexts[reason])
			go dr.conn.Post("", "Fetch.failRequest", cdp.Params{"requestId": e.RequestID, "errorReason": reason})
		} else {
			go dr.conn.Post("", "Fetch.continueRequest", cdp.Params{"requestId": e.RequestID})
		}
	case "Target.attachedToTarget":
		if t := cmp.Or(tr.tabs[message.Session], tr.children[message.Session]); t != nil {
			tr.children[e.SessionID] = t
			go dr.watchChild(e.SessionID)
		}
	case "Target.detachedFromTarget":
		if t := tr.tabs[e.SessionID]; t != nil {
			t.lost = true
			maps.DeleteFunc(tr.children, func(_ string, parent *tab) bool { return parent == t })
		}
		delete(tr.tabs, e.SessionID)
		delete(tr.children, e.SessionID)
	case "Browser.downloadWillBegin":
		dr.beginDownload(e)
	case "Browser.downloadProgress":
		dr.followDownload(e)
	default:
		if t := tr.tabs[message.Session]; t != nil {
			t.handle(message.Method, e)
			t.record(message)
		} else if t := tr.children[message.Session]; t != nil {
			// The request for a worker's script begins in the page, and ends in the worker.
			if message.Method == "Network.loadingFinished" || message.Method == "Network.loadingFailed" {
				delete(t.pending, e.RequestID)
			}
			t.record(message)
		}
	}
}

func (tr *traffic) tabOf(frame string) *tab {
	for _, t := range tr.tabs {
		if t.frames[frame] {
			return t
		}
	}
	return nil
}

func originOf(address *url.URL) string { return address.Scheme + "://" + address.Host }

// refusalTexts says for the console what each error of refusal means.
var refusalTexts = map[string]string{
	"AccessDenied": "clawrun blocked it, since no page may reach a file or the browser's debugging port",
	"Aborted":      "clawrun blocked it, since a page that expand_readonly or fill_form has touched may only read, and may not leave",
}

// refusal returns the error that a request is to fail with, or "".
func (tr *traffic) refusal(e event) string {
	t, g := tr.tabOf(e.FrameID), tr.working
	address, err := url.Parse(e.Request.URL)
	if err != nil {
		address = &url.URL{}
	}
	if address.Port() == tr.port && (t != nil || e.ResourceType != "Document") || t != nil && address.Scheme == "file" {
		return "AccessDenied"
	}
	if t != nil && t.guard != nil {
		g = t.guard
	} else if g == nil || slices.Contains(g.others, e.FrameID) {
		return ""
	}
	reads := e.Request.Method == http.MethodGet || e.Request.Method == http.MethodHead
	if reads && (e.ResourceType != "Document" || t != nil && e.FrameID == t.id && g.origin == originOf(address)) {
		return ""
	}
	g.note(e.Request.Method+" "+e.Request.URL, !reads)
	if t != nil {
		t.active = time.Now()
	}
	return "Aborted" // This error leaves the page where it is.
}

func (g *guard) note(request string, writes bool) {
	const most, longest = 20, 300
	if g.wrote = g.wrote || writes; len(g.blocked) < most && !slices.Contains(g.blocked, bounds.Clip(request, longest)) {
		g.blocked = append(g.blocked, bounds.Clip(request, longest))
	}
}
