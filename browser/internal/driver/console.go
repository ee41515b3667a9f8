package driver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"clawrun/browser/call"
	"clawrun/browser/internal/bounds"
	"clawrun/browser/internal/cdp"
	"clawrun/browser/internal/console"
)

// watching has the calls that make a page, a frame or a worker report to its tab's console.
// A new frame or worker waits for them, so that its first lines are not missed.
var watching = []struct {
	method string
	params cdp.Params
}{
	{"Network.enable", cdp.Params{"maxTotalBufferSize": 0}},
	{"Runtime.enable", nil},
	{"Log.enable", nil},
	{"Target.setAutoAttach", cdp.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}},
}

func (t *tab) watch(ctx context.Context) (err error) {
	for _, step := range watching {
		err = errors.Join(err, t.call(ctx, step.method, step.params, nil))
	}
	return err
}

// watchChild starts a worker, or a frame that has a process of its own. Not each kind knows each call.
func (dr *Driver) watchChild(session string) {
	for _, step := range watching {
		dr.conn.Post(session, step.method, step.params)
	}
	dr.conn.Post(session, "Runtime.runIfWaitingForDebugger", nil)
}

// record passes an event to the tab's console. The traffic is locked.
func (t *tab) record(message cdp.Message) {
	t.console.Handle(message.Session, message.Method, message.Params, &t.driver.traffic.refusals)
	if message.Method != "Runtime.consoleAPICalled" {
		return
	}
	// The browser keeps each logged object alive for us until it is told otherwise.
	const batch = 500
	if t.logged++; t.logged%batch == 0 {
		go t.driver.conn.Post(message.Session, "Runtime.releaseObjectGroup", cdp.Params{"objectGroup": "console"})
	}
}

// appearance is what page.js sees of a page that may be broken.
type appearance struct {
	Blank   bool
	Overlay *struct{ Text, Source string }
}

// look ignores its errors, since a page that has just left still has a console.
func (t *tab) look(ctx context.Context, entries []console.Entry) (looks appearance) {
	_ = t.run(ctx, "appearance", nil, &looks)
	unbuilt := slices.IndexFunc(entries, func(e console.Entry) bool { return e.Script && e.Status == http.StatusInternalServerError })
	var asked bool
	if looks.Blank && unbuilt >= 0 {
		_ = t.run(ctx, "rebuild", map[string]string{"url": entries[unbuilt].URL, "header": console.OwnHeader}, &asked)
	}
	for deadline := time.Now().Add(time.Second); asked && looks.Overlay == nil && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
		_ = t.run(ctx, "appearance", nil, &looks)
	}
	return looks
}

// report adds the console to the result of read_console, and a broken page's errors to any result. It asks the page only if that answers.
func (w *work) report(ctx context.Context, answers bool) {
	var entries []console.Entry
	var dropped int
	w.tab.locked(func() { entries, dropped = w.tab.console.Entries() })
	var looks appearance
	if answers {
		looks = w.tab.look(ctx, entries)
	}
	if looks.Overlay != nil {
		entries = append(entries, console.Entry{Kind: console.Overlay, Text: looks.Overlay.Text, Source: looks.Overlay.Source})
	}
	if answers && (looks.Blank || w.Verb == call.ReadConsole) {
		w.tab.pointAtSources(ctx, entries)
	}
	failures := slices.DeleteFunc(slices.Clone(entries), func(e console.Entry) bool { return !e.Kind.IsFailure() })
	switch {
	case len(failures) == 0:
	case looks.Overlay != nil:
		w.blame("the dev server shows an error over the page", failures[len(failures)-1:])
	case looks.Blank:
		w.blame("the page is blank", likeliest(failures))
	case w.Verb != call.ReadConsole:
		example := w.tab.driver.summaryOf(likeliest(failures)[0]).Value
		w.remarks = append(w.remarks, fmt.Sprintf("the page reported %d error(s), which read_console lists, such as %q", len(failures), example))
	}
	// A hot update keeps old errors, and does not reach a module that failed before it could accept one.
	if w.seen && len(failures) > 0 && looks.Overlay == nil && (looks.Blank || w.Verb == call.ReadConsole) {
		w.remarks = append(w.remarks, "the page has not loaded since the last tool, so an error may be from before your edits; to check a fix, give the URL again")
	}
	if w.Verb == call.ReadConsole {
		w.list(entries, dropped)
	}
}

func (w *work) blame(symptom string, causes []console.Entry) {
	for _, cause := range causes {
		value := w.tab.driver.summaryOf(cause)
		w.result.Doubt("%s; %s at %s: %s", symptom, value.Name, value.Source, value.Value)
	}
}

// summaryOf gives an entry in one line, without its stack.
func (dr *Driver) summaryOf(e console.Entry) call.Value {
	const longest = 600
	e.Text, _, _ = strings.Cut(e.Text, "\n    at ")
	value := dr.valueOf(e, longest)
	value.Value = strings.Join(strings.Fields(value.Value), " ")
	return value
}

// likeliest picks the failures that can stop a page from drawing, or else any: the first, and the latest two.
func likeliest(failures []console.Entry) []console.Entry {
	if fatal := slices.DeleteFunc(slices.Clone(failures), func(e console.Entry) bool { return e.Kind != console.Exception && !e.Script }); len(fatal) > 0 {
		failures = fatal
	}
	return slices.Concat(failures[:1], failures[max(1, len(failures)-2):])
}

func (w *work) list(entries []console.Entry, dropped int) {
	size := func() (total int) {
		for _, e := range entries {
			total += min(len(e.Text), bounds.LongestEntry) + min(len(e.Source), bounds.LongestEntry) + min(len(e.URL), bounds.LongestEntry)
		}
		return total
	}
	for ; size() > bounds.LongestConsole; dropped++ {
		entries = console.DropOne(entries)
	}
	for _, e := range entries {
		w.result.Values = append(w.result.Values, w.tab.driver.valueOf(e, bounds.LongestEntry))
	}
	if dropped > 0 {
		w.result.Doubt("the page reported more than a result can hold, so %d entries are left out, errors last", dropped)
	} else if len(entries) == 0 && w.result.Reason == "" {
		w.remarks = append(w.remarks, "the page has logged nothing, and no request has failed")
	}
}

// valueOf masks an entry before it shortens it, since a part of a secret may not be recognised.
func (dr *Driver) valueOf(e console.Entry, longest int) call.Value {
	show := func(text string) string {
		if dr.config.Mask != nil {
			text = dr.config.Mask(text)
		}
		if len(text) > longest {
			return bounds.Clip(text, longest) + "…"
		}
		return text
	}
	value := call.Value{Name: string(e.Kind), Value: show(e.Text), URL: show(e.URL), Source: show(e.Source)}
	if e.Unreachable && dr.config.WhyBlocked != nil {
		if rule := dr.config.WhyBlocked(e.URL, !e.Unresolved); rule != "" {
			value.Value += "; " + rule
		}
	}
	if e.Count > 1 {
		value.Value += fmt.Sprintf(" (%d times)", e.Count)
	}
	return value
}

// pointAtSources reads the scripts from the browser's memory, so it sends no request.
func (t *tab) pointAtSources(ctx context.Context, entries []console.Entry) {
	ctx, cancel := context.WithTimeout(ctx, bounds.DataTime)
	defer cancel()
	console.PointAtSources(entries, func(url string) string {
		var script struct{ Content string }
		_ = t.call(ctx, "Page.getResourceContent", cdp.Params{"frameId": t.id, "url": url}, &script) // Without it, the place in the script stays.
		return script.Content
	})
}
