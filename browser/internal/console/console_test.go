package console

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// play returns a line for each entry that the events leave. An event is its method, a space and its parameters.
func play(events ...string) (lines []string) {
	var log Log
	for _, event := range events {
		method, params, _ := strings.Cut(event, " ")
		log.Handle("session", method, json.RawMessage(params), &Refusals{})
	}
	entries, _ := log.Entries()
	for _, e := range entries {
		lines = append(lines, fmt.Sprint(e.Kind, " ", e.Text))
	}
	return lines
}

func TestArgumentsReadAsInTheBrowser(t *testing.T) {
	word := func(text string) string { return fmt.Sprintf(`{"type": "string", "value": %q}`, text) }
	for want, args := range map[string][]string{
		"100%% %s":            {word("100%% %s")},
		"a% b %s":             {word("a%% %s %s"), word("b")},
		"%s b":                {word("%s"), word("%s"), word("b")},
		"red":                 {word("%cred"), word("color: red")},
		"null undefined true": {`{"type": "object", "subtype": "null", "value": null}`, `{"type": "undefined"}`, `{"type": "boolean", "value": true}`},
		"User {home: {…}, …}": {`{"preview": {"type": "object", "description": "User", "overflow": true, "properties": [{"name": "home", "type": "object", "value": "Object"}]}}`},
		`Map(1) {"k" => 1}`: {`{"preview": {"type": "object", "description": "Map(1)", "properties": [{"name": "size", "value": "1"}],
			"entries": [{"key": {"type": "string", "description": "k"}, "value": {"type": "number", "description": "1"}}]}}`},
	} {
		if got := play(`Runtime.consoleAPICalled {"type": "log", "args": [` + strings.Join(args, ",") + `]}`); !slices.Equal(got, []string{"log " + want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhatIsReported(t *testing.T) {
	const (
		sent     = `Network.requestWillBeSent {"requestId": "1", "loaderId": "new", "request": {"method": "GET", "url": "http://a/"}}`
		missing  = `Network.responseReceived {"requestId": "1", "response": {"status": 404}}`
		rejected = `Runtime.exceptionThrown {"exceptionDetails": {"exceptionId": 7, "text": "Uncaught (in promise)", "exception": {"type": "number", "description": "1"}}}`
		notFound = "request GET http://a/ failed: 404 Not Found"
	)
	for name, c := range map[string]struct{ events, want []string }{
		"a request fails once":        {[]string{sent, missing, `Network.loadingFailed {"requestId": "1", "errorText": "net::ERR_FAILED"}`}, []string{notFound}},
		"a cancelled one did not":     {[]string{sent, `Network.loadingFailed {"requestId": "1", "canceled": true}`}, nil},
		"a page keeps its own status": {[]string{rejected, sent, missing, `Page.frameNavigated {"frame": {"loaderId": "new"}}`}, []string{notFound}},
		"a frame clears nothing":      {[]string{rejected, `Page.frameNavigated {"frame": {"parentId": "top", "loaderId": "new"}}`}, []string{"exception Uncaught (in promise) 1"}},
		"a rejection is handled late": {[]string{rejected, `Runtime.exceptionRevoked {"exceptionId": 7}`}, nil},
	} {
		if got := play(c.events...); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAFloodKeepsItsFirstAndLastFailure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var log Log
		var failures []string
		kinds := rapid.SliceOfN(rapid.SampledFrom([]Kind{Message, Error, Request}), 3*mostEntries, -1).Draw(t, "kinds")
		for i, kind := range kinds {
			if log.Add(Entry{Kind: kind, Text: fmt.Sprint(i)}); kind.IsFailure() {
				failures = append(failures, fmt.Sprint(i))
			}
		}
		entries, dropped := log.Entries()
		if len(entries) != mostEntries || len(entries)+dropped != len(kinds) {
			t.Fatalf("%d are kept and %d dropped, of %d", len(entries), dropped, len(kinds))
		}
		for i, text := range failures {
			if (i == 0 || i == len(failures)-1) && !slices.ContainsFunc(entries, func(e Entry) bool { return e.Text == text }) {
				t.Fatalf("the failure %s is lost", text)
			}
		}
	})
}

func TestPlacesFollowAnInlineSourceMap(t *testing.T) {
	withMap := func(text string) string {
		return "code\n//# sourceMappingURL=data:application/json;base64," + base64.StdEncoding.EncodeToString([]byte(text))
	}
	// The map says that the third line comes from line 2, column 3.
	for script, want := range map[string]string{
		withMap(`{"version": 3, "sources": ["App.tsx"], "mappings": ";;AACE"}`): "http://a/src/App.tsx:2:3",
		withMap(`{"version": 3, "mappings": "!"}`):                              "http://a/src/App.js?t=1:3:1",
		"code": "http://a/src/App.js?t=1:3:1",
	} {
		entries := []Entry{{Kind: Exception, Text: "Error\n    at f (http://a/src/App.js?t=1:3:1)", Source: "http://a/src/App.js?t=1:3:1"}}
		if PointAtSources(entries, func(string) string { return script }); entries[0].Source != want || entries[0].Text != "Error\n    at f ("+want+")" {
			t.Errorf("got %+v, want %s", entries[0], want)
		}
	}
}
