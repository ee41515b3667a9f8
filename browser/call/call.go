// Package call is what can be asked of the managed browser, and what comes back. Its JSON is
// what the verbs and the MCP tools print. It can be used without linking the browser's code.
package call

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Verb names a step in the browser's life, or a tool.
type Verb string

// The steps.
const (
	Open    Verb = "open"
	Status  Verb = "status"
	Close   Verb = "close"
	Restart Verb = "restart"
	Clean   Verb = "clean"
)

// The tools.
const (
	FetchPage      Verb = "fetch_page"
	SearchWeb      Verb = "search_web"
	InspectPage    Verb = "inspect_page"
	ExtractFields  Verb = "extract_fields"
	ExpandReadonly Verb = "expand_readonly"
	Screenshot     Verb = "screenshot"
	ReadConsole    Verb = "read_console"
	FillForm       Verb = "fill_form"
	Download       Verb = "download"
)

var levels = map[Verb]int{
	Status: 1, Close: 1, FetchPage: 1, SearchWeb: 1,
	Open: 2, Restart: 2, Clean: 2, InspectPage: 2, ExtractFields: 2, ExpandReadonly: 2, Screenshot: 2, ReadConsole: 2,
	FillForm: 3, Download: 3,
}

// IsTool reports whether the verb answers with a Result, and not with a State.
func (v Verb) IsTool() bool { return !slices.Contains([]Verb{Open, Status, Close, Restart, Clean}, v) }

// Request is one call. Each verb reads only its own fields.
type Request struct {
	Verb Verb `json:"verb"`
	// URL is "" for the page that Open loaded or the last tool left, whichever came later.
	URL      string `json:"url,omitempty"`
	Host     string `json:"host,omitempty"` // This is a host for ssh, or "" for this machine.
	Headless bool   `json:"headless,omitempty"`
	Port     uint16 `json:"port,omitempty"`
	LoggedIn bool   `json:"logged_in,omitempty"`

	Query       string  `json:"query,omitempty"`
	Fields      []Field `json:"fields,omitempty"`
	Target      string  `json:"target,omitempty"`
	Selector    string  `json:"selector,omitempty"`
	FollowLinks bool    `json:"allow_same_origin_links,omitempty"`
	FullPage    bool    `json:"full_page,omitempty"`
}

// Level returns how much the call can do, from 1 to 3.
func (r Request) Level() int {
	if r.LoggedIn {
		return 3
	}
	return levels[r.Verb]
}

// ErrScheme refuses what is no web page.
var ErrScheme = errors.New("only http and https pages can be opened, never files or the browser's own pages")

// Check returns what is wrong with the request, with the remedy.
func (r Request) Check() error {
	const mostFields, longestURL, longestQuery = 50, 8 << 10, 400
	switch {
	case levels[r.Verb] == 0:
		return fmt.Errorf("the browser has no verb %q; see `clawrun browser --help`", r.Verb)
	case r.Verb == SearchWeb && (strings.TrimSpace(r.Query) == "" || len(r.Query) > longestQuery):
		return fmt.Errorf("a search needs a query of 1 to %d bytes", longestQuery)
	case (r.Verb == ExtractFields || r.Verb == FillForm) && (len(r.Fields) == 0 || len(r.Fields) > mostFields):
		return fmt.Errorf("%s needs 1 to %d fields", r.Verb, mostFields)
	case slices.ContainsFunc(r.Fields, func(field Field) bool { return strings.TrimSpace(field.Name) == "" }):
		return errors.New("a field has no name; give the label that the page shows for it")
	case r.Verb == ExpandReadonly && (strings.TrimSpace(r.Target) == "") == (r.Selector == ""):
		return errors.New("expand_readonly needs either a target, the text of the control, or a selector")
	case r.Port != 0 && r.Port < 1024:
		return fmt.Errorf("port %d is reserved; use 1024 to 65535", r.Port)
	case r.URL == "" && r.Verb != FetchPage && r.Verb != Download:
		return nil
	case len(r.URL) > longestURL:
		return fmt.Errorf("the URL is over %d bytes; use a shorter one", longestURL)
	}
	if _, err := url.Parse(r.URL); strings.HasPrefix(r.URL, "http") && err != nil || strings.HasPrefix(r.URL, "localhost") {
		return fmt.Errorf("%q is not a whole URL; write it like http://localhost:8000/page", r.URL)
	} else if parsed, _ := url.Parse(r.URL); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return fmt.Errorf("refused %q: %w; write it like https://example.com, and serve a local file over HTTP", r.URL, ErrScheme)
	}
	return nil
}

// Answer has a Result if a tool was called, and a State if the browser was needed.
type Answer struct {
	State  *State  `json:"state,omitempty"`
	Result *Result `json:"result,omitempty"`
}
