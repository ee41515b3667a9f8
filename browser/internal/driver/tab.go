package driver

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"clawrun/browser/internal/bounds"
	"clawrun/browser/internal/cdp"
	"clawrun/browser/internal/console"
)

var (
	//go:embed page.js
	pageScript string
	//go:embed sockets.js
	socketsScript string
)

// tab is a page that this process has opened.
type tab struct {
	driver      *Driver
	id, session string
	context     string // This browser context is "" for a logged-in tab.
	key         string // This names the events between page.js and sockets.js.
	world       int    // page.js runs in this isolated world, out of the page's reach.
	forTools    bool
	mayDownload bool

	// Guarded by the traffic's lock.
	frames         map[string]bool
	pending        map[string]bool
	active         time.Time
	received       int64
	status         int
	loaded, lost   bool
	settled        bool    // A tool has waited for this document.
	inUse          bool    // A tool is at work here.
	question       *string // This dialog is still open.
	dialogs        []string
	console        console.Log
	logged         int
	guard          *guard
	latestDownload *download
}

func (t *tab) handle(method string, e event) {
	switch method {
	case "Page.frameAttached":
		t.frames[e.FrameID] = true
	case "Page.frameStartedLoading":
		t.loaded = t.loaded && e.FrameID != t.id
	case "Page.frameNavigated":
		if e.Frame.ID == t.id {
			t.settled, t.received = false, 0
			clear(t.pending)
		}
	case "Page.frameStoppedLoading":
		t.loaded = t.loaded || e.FrameID == t.id
	case "Page.windowOpen":
		if t.guard != nil {
			t.guard.note("a window for "+e.URL, false)
		}
	case "Inspector.targetCrashed":
		t.lost = true
	case "Page.javascriptDialogOpening":
		if t.question = &e.Message; t.guard != nil || t.inUse || t.forTools && t.driver.working.busy.Load() {
			t.dismiss()
		}
	case "Page.javascriptDialogClosed":
		t.question = nil
	case "Network.requestWillBeSent":
		if t.active = time.Now(); e.Type == "XHR" || e.Type == "Fetch" || e.Type == "Script" {
			t.pending[e.RequestID] = true
		}
	case "Network.responseReceived":
		if e.Type == "Document" && e.FrameID == t.id {
			t.status = e.Response.Status
		}
	case "Network.dataReceived":
		t.received += e.DataLength
	case "Network.loadingFinished", "Network.loadingFailed":
		t.active = time.Now()
		delete(t.pending, e.RequestID)
	}
}

// dismiss closes the open dialog, if there is one, since the page answers nothing meanwhile. The traffic is locked.
func (t *tab) dismiss() {
	if t.question != nil {
		t.dialogs, t.question = append(t.dialogs[max(0, len(t.dialogs)-2):], bounds.Clip(*t.question, 200)), nil
		go t.driver.conn.Post(t.session, "Page.handleJavaScriptDialog", cdp.Params{"accept": false})
	}
}

func (t *tab) call(ctx context.Context, method string, params cdp.Params, result any) error {
	return t.driver.conn.Call(ctx, t.session, method, params, result)
}

// locked runs look while no event can change the tab.
func (t *tab) locked(look func()) {
	t.driver.traffic.Lock()
	defer t.driver.traffic.Unlock()
	look()
}

// until reports whether done, which is called locked, came true in time.
func (t *tab) until(ctx context.Context, patience time.Duration, done func() bool) (is bool) {
	for deadline, lost := time.Now().Add(patience), false; ; time.Sleep(10 * time.Millisecond) {
		if t.locked(func() { is, lost = done(), t.lost }); is || lost || ctx.Err() != nil || time.Now().After(deadline) {
			return is
		}
	}
}

type target struct{ TargetID, Type, URL string }

func (dr *Driver) pages(ctx context.Context) (pages []target, err error) {
	var all struct{ TargetInfos []target }
	err = dr.conn.Call(ctx, "", "Target.getTargets", nil, &all)
	for _, found := range all.TargetInfos {
		if found.Type == "page" {
			pages = append(pages, found)
		}
	}
	return pages, err
}

// showingTab takes the empty tab of a browser that has just started, or else a new one.
func (dr *Driver) showingTab(ctx context.Context, mayDownload bool) (*tab, error) {
	t := &tab{driver: dr, key: rand.Text(), mayDownload: mayDownload}
	if pages, _ := dr.pages(ctx); len(pages) == 1 && pages[0].URL == "about:blank" {
		t.id = pages[0].TargetID
	}
	return t, errors.Join(dr.RouteDownloads(ctx, ""), t.attach(ctx))
}

// toolTab makes a new tab. Unless it is logged in, that has no cookies, storage or cache but its own.
func (dr *Driver) toolTab(ctx context.Context, loggedIn, mayDownload bool) (*tab, error) {
	t := &tab{driver: dr, key: rand.Text(), forTools: true, mayDownload: mayDownload}
	if !loggedIn {
		var made struct{ BrowserContextID string }
		if err := dr.conn.Call(ctx, "", "Target.createBrowserContext", nil, &made); err != nil {
			return nil, err
		}
		t.context = made.BrowserContextID
	}
	if err := errors.Join(dr.RouteDownloads(ctx, t.context), t.attach(ctx)); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *tab) attach(ctx context.Context) error {
	if t.id == "" {
		var made target
		params := cdp.Params{"url": "about:blank"}
		if t.context != "" {
			params["browserContextId"] = t.context
		}
		if err := t.call(ctx, "Target.createTarget", params, &made); err != nil {
			return err
		}
		t.id = made.TargetID
	}
	var attached struct{ SessionID string }
	if err := t.call(ctx, "Target.attachToTarget", cdp.Params{"targetId": t.id, "flatten": true}, &attached); err != nil {
		return err
	}
	t.session, t.frames, t.pending = attached.SessionID, map[string]bool{t.id: true}, map[string]bool{}
	t.locked(func() { t.driver.traffic.tabs[t.session] = t })
	return errors.Join(t.call(ctx, "Page.enable", nil, nil), t.watch(ctx),
		t.call(ctx, "Page.addScriptToEvaluateOnNewDocument", cdp.Params{"source": fmt.Sprintf("(%s)(%q)", socketsScript, t.key)}, nil))
}

// close ends a tool's tab. One that was guarded may try to send as it goes. A tab that was shown is the user's, and stays.
func (t *tab) close() {
	if !t.forTools {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), bounds.ScriptTime)
	defer cancel()
	var guarded bool
	if t.locked(func() { guarded = t.guard != nil }); guarded {
		if lift, err := t.startGuard(ctx, ""); err == nil {
			defer lift(true)
			defer time.Sleep(bounds.QuietTime)
		}
	}
	if conn := t.driver.conn; t.context != "" {
		_ = conn.Call(ctx, "", "Target.disposeBrowserContext", cdp.Params{"browserContextId": t.context}, nil)
	} else {
		_ = conn.Call(ctx, "", "Target.closeTarget", cdp.Params{"targetId": t.id}, nil) // A person may have closed the tab already.
		t.until(ctx, time.Second, func() bool { return t.lost })
	}
}

// startGuard returns the function that ends the tool's work. With keep, the tab itself stays guarded.
func (t *tab) startGuard(ctx context.Context, origin string) (lift func(keep bool), err error) {
	pages, err := t.driver.pages(ctx)
	if err != nil {
		return nil, err
	}
	g, tr := &guard{origin: origin}, t.driver.traffic
	for _, page := range pages {
		if page.TargetID != t.id {
			g.others = append(g.others, page.TargetID)
		}
	}
	t.locked(func() { t.guard, tr.working, t.active = g, g, time.Now() })
	return func(keep bool) {
		t.locked(func() {
			if tr.working, g.origin = nil, ""; !keep {
				t.guard = nil
			}
		})
	}, nil
}

// navigate returns once the page has answered, or with the browser's name for the failure.
func (t *tab) navigate(ctx context.Context, url string) (failure string, err error) {
	var outcome struct{ ErrorText string }
	t.locked(func() { t.loaded = false })
	err = t.call(ctx, "Page.navigate", cdp.Params{"url": url}, &outcome)
	return outcome.ErrorText, err
}

// settle waits until the page has loaded and its scripts have their data. It returns what did not end.
func (t *tab) settle(ctx context.Context, patience time.Duration) (unfinished string) {
	defer t.locked(func() { t.settled = true })
	var large bool
	loaded := t.until(ctx, patience, func() bool {
		large = t.received > bounds.LargestPage
		return t.loaded || large
	})
	if !loaded || large {
		t.driver.conn.Post(t.session, "Page.stopLoading", nil)
	}
	switch {
	case large:
		return fmt.Sprintf("the page is over %d MiB, and the rest was not loaded", bounds.LargestPage>>20)
	case !loaded:
		return fmt.Sprintf("the page was still loading after %v, and was stopped there", bounds.LoadTime)
	case !t.until(ctx, bounds.DataTime, func() bool { return len(t.pending) == 0 && time.Since(t.active) > bounds.QuietTime }):
		return fmt.Sprintf("the page was still fetching data after %v", bounds.DataTime)
	}
	return ""
}

// enter puts our script into the page as it is now.
func (t *tab) enter(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, bounds.ScriptTime)
	defer cancel()
	var world struct{ ExecutionContextID int }
	if err := t.call(ctx, "Page.createIsolatedWorld", cdp.Params{"frameId": t.id, "worldName": t.key}, &world); err != nil {
		return err
	}
	t.world = world.ExecutionContextID
	return t.evaluate(ctx, fmt.Sprintf("void (globalThis.clawrunPage = Object.hasOwn(globalThis, 'clawrunPage') ? clawrunPage : (%s)(%q))", pageScript, t.key), nil)
}

// run calls one of page.js's functions, and decodes what it returns over result.
func (t *tab) run(ctx context.Context, function string, argument, result any) error {
	encoded, err := json.Marshal(argument)
	if err != nil {
		return err
	}
	return t.evaluate(ctx, fmt.Sprintf("clawrunPage.%s(%s)", function, encoded), result)
}

func (t *tab) evaluate(ctx context.Context, expression string, result any) error {
	ctx, cancel := context.WithTimeout(ctx, bounds.ScriptTime)
	defer cancel()
	var outcome struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	err := t.call(ctx, "Runtime.evaluate", cdp.Params{"expression": expression, "contextId": t.world, "returnByValue": true}, &outcome)
	switch {
	case err != nil:
		return err
	case outcome.ExceptionDetails != nil:
		first, _, _ := strings.Cut(outcome.ExceptionDetails.Exception.Description, "\n")
		return errors.New(first)
	case result == nil:
		return nil
	}
	return json.Unmarshal(outcome.Result.Value, result)
}
