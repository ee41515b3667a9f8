// Package console keeps what a page reports: its console messages, its uncaught errors and its failed
// requests. It only reads DevTools events, so none of the page's code runs to describe a value.
package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"clawrun/browser/internal/bounds"
)

// Kind says what reported an entry. A tool gives it as the name of a value.
type Kind string

// The kinds.
const (
	Debug     Kind = "debug"
	Message   Kind = "log"
	Info      Kind = "info"
	Warning   Kind = "warning"
	Error     Kind = "error"
	Exception Kind = "exception"
	Request   Kind = "request"
	Overlay   Kind = "overlay"
)

// IsFailure reports whether an entry of this kind means that something went wrong.
func (k Kind) IsFailure() bool { return k == Error || k == Exception || k == Request || k == Overlay }

const (
	mostEntries = 200
	// An entry keeps more than a result shows, so that a secret on the boundary is whole when it is masked.
	longestKept = 2 * bounds.LongestEntry
)

// Entry is one thing that the page reported.
type Entry struct {
	Kind   Kind
	Text   string
	Source string // This is a URL, with the line and column if they are known.
	Count  int    // The page reported it this many times in a row.

	URL         string // This is the address of a failed request.
	Unreachable bool   // The request failed before it had a connection.
	Unresolved  bool   // It failed because its name has no address.
	Script      bool   // The request was for a script.
	Status      int    // The server answered with this.

	loader  string
	promise promiseID
}

// promiseID names a rejection, which the page may still handle.
type promiseID struct {
	session string
	id      int
}

// Log is the list for one tab. The zero value is ready for use, and is not safe for concurrent use.
type Log struct {
	entries  []Entry
	dropped  int
	page     string
	requests map[string]request
}

// Entries returns the list, oldest first, and the number of entries that it had no room for.
func (l *Log) Entries() (entries []Entry, dropped int) { return slices.Clone(l.entries), l.dropped }

// Add appends an entry. A full list loses its oldest entry that is no failure.
func (l *Log) Add(e Entry) {
	e.Text, e.Source, e.URL, e.Count = keep(e.Text), keep(cmp.Or(e.Source, l.page)), keep(e.URL), 1
	if len(l.entries) > 0 {
		if last := &l.entries[len(l.entries)-1]; last.Kind == e.Kind && last.Text == e.Text && last.Source == e.Source {
			last.Count, last.loader, last.promise = last.Count+1, e.loader, e.promise
			return
		}
	}
	if l.entries = append(l.entries, e); len(l.entries) > mostEntries {
		l.entries = DropOne(l.entries)
		l.dropped++
	}
}

// DropOne removes the entry that is least likely to be missed. Among failures that is
// one from the middle, since the first are often the cause and the last are the present state.
func DropOne(entries []Entry) []Entry {
	at := slices.IndexFunc(entries, func(e Entry) bool { return !e.Kind.IsFailure() })
	if at < 0 {
		at = len(entries) / 2
	}
	return slices.Delete(entries, at, at+1)
}

// keep copies the start of a text, so that the rest can be freed.
func keep(text string) string { return strings.Clone(bounds.Clip(text, longestKept)) }

// Handle takes an event of the page, or of one of its frames or workers.
func (l *Log) Handle(session, method string, params json.RawMessage, refusals *Refusals) {
	switch method {
	case "Page.frameNavigated":
		l.navigated(decode[navigation](params))
	case "Runtime.consoleAPICalled":
		l.called(decode[consoleCall](params))
	case "Runtime.exceptionThrown":
		l.thrown(session, decode[struct{ ExceptionDetails exception }](params).ExceptionDetails)
	case "Runtime.exceptionRevoked":
		l.handled(promiseID{session, decode[struct{ ExceptionID int }](params).ExceptionID})
	case "Log.entryAdded":
		l.logged(decode[struct{ Entry browserMessage }](params).Entry)
	case "Network.requestWillBeSent":
		l.sent(decode[networkEvent](params))
	case "Network.responseReceived":
		l.answered(decode[networkEvent](params))
	case "Network.loadingFailed":
		l.failed(decode[networkEvent](params), refusals)
	case "Network.loadingFinished":
		delete(l.requests, decode[networkEvent](params).RequestID)
	}
}

func decode[Event any](params json.RawMessage) (event Event) {
	_ = json.Unmarshal(params, &event) // The fields that do decode are still worth reporting.
	return event
}

type navigation struct {
	Frame struct{ ParentID, LoaderID, URL string }
}

// navigated starts a fresh list. The new page's own request came before this event, and stays.
func (l *Log) navigated(e navigation) {
	if e.Frame.ParentID != "" {
		return
	}
	l.page, l.dropped = keep(e.Frame.URL), 0
	l.entries = slices.DeleteFunc(l.entries, func(entry Entry) bool { return entry.loader != e.Frame.LoaderID })
	for id, r := range l.requests {
		if r.loader != e.Frame.LoaderID {
			delete(l.requests, id)
		}
	}
}

// position is a place in a script. The protocol counts lines and columns from 0.
type position struct {
	URL                      string
	LineNumber, ColumnNumber *int
}

func (p position) String() string {
	text := p.URL
	for _, number := range []*int{p.LineNumber, p.ColumnNumber} {
		if p.URL != "" && number != nil {
			text += fmt.Sprint(":", *number+1)
		}
	}
	return text
}

type stack struct{ CallFrames []position }

// top returns the innermost frame that is in a file.
func (s stack) top() string {
	for _, frame := range s.CallFrames {
		if frame.URL != "" {
			return frame.String()
		}
	}
	return ""
}

type consoleCall struct {
	Type       string
	Args       []object
	StackTrace stack
}

func (l *Log) called(e consoleCall) {
	kind, text := Message, format(e.Args)
	switch e.Type {
	case "clear", "endGroup":
		return
	case "assert":
		kind, text = Error, "Assertion failed: "+text
	case "debug", "info", "warning", "error":
		kind = Kind(e.Type)
	}
	l.Add(Entry{Kind: kind, Text: text, Source: e.StackTrace.top()})
}

type exception struct {
	position
	ExceptionID int
	Text        string
	Exception   *object
	StackTrace  stack
}

var stackFrame = regexp.MustCompile(`(?m)^ +at (?:.*[ (])?(https?://\S+:\d+:\d+)\)?$`)

func (l *Log) thrown(session string, e exception) {
	entry := Entry{Kind: Exception, Text: e.Text, Source: cmp.Or(e.StackTrace.top(), e.String()), promise: promiseID{session, e.ExceptionID}}
	if e.Exception != nil {
		// The text is only "Uncaught" or "Uncaught (in promise)", except when the browser replays or forwards an error.
		described := e.Exception.text()
		if first, _, _ := strings.Cut(described, "\n"); strings.HasSuffix(e.Text, first) {
			entry.Text = strings.TrimSuffix(e.Text, first)
		}
		entry.Text = strings.TrimSpace(entry.Text) + " " + described
		// A framework catches an error and throws it again, so the place where it was made says more.
		if made := stackFrame.FindStringSubmatch(keep(described)); made != nil {
			entry.Source = made[1]
		}
	}
	l.Add(entry)
}

func (l *Log) handled(promise promiseID) {
	at := slices.IndexFunc(l.entries, func(e Entry) bool { return e.Kind == Exception && e.promise == promise })
	if at < 0 {
		return
	}
	if l.entries[at].Count--; l.entries[at].Count == 0 {
		l.entries = slices.Delete(l.entries, at, at+1)
	}
}

// browserMessage is what the browser itself writes to the console, as about a module's type or a security policy.
type browserMessage struct {
	position
	Source, Level, Text, NetworkRequestID string
	StackTrace                            stack
}

var failedSocket = regexp.MustCompile(`^WebSocket connection to '(\S+)' failed`)

func (l *Log) logged(e browserMessage) {
	entry := Entry{Kind: Kind(e.Level), Text: e.Text, Source: cmp.Or(e.StackTrace.top(), e.String())}
	if socket := failedSocket.FindStringSubmatch(e.Text); socket != nil && e.Source == "network" {
		entry.Kind, entry.URL, entry.Unreachable, entry.Unresolved = Request, socket[1], isUnreachable(e.Text), isUnresolved(e.Text)
	} else if e.Source == "worker" || e.Source == "network" && e.NetworkRequestID != "" || entry.Kind != Error && entry.Kind != Warning {
		return // Workers and requests have events of their own, which say more.
	}
	l.Add(entry)
}
