package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"clawrun/browser/call"
	"clawrun/browser/internal/bounds"
	"clawrun/browser/internal/cdp"
	"clawrun/browser/internal/console"
)

// Use runs a tool that needs the browser. The caller has checked the request, and its level.
func (dr *Driver) Use(ctx context.Context, request call.Request) (*call.Result, error) {
	dr.working.Lock()
	defer dr.working.Unlock()
	dr.working.busy.Store(true)
	defer dr.working.busy.Store(false)
	if request.Verb == call.Download {
		return dr.download(ctx, request)
	}
	ctx, cancel := context.WithTimeout(ctx, bounds.ToolTime)
	defer cancel()
	page := dr.currentPage(request.LoggedIn)
	if request.URL != "" {
		page.url = ""
	}
	w := &work{Request: request, tab: page.tab, result: &call.Result{}}
	err := w.load(ctx, dr, page.url)
	if err == nil && w.result.Reason == "" {
		err = w.do(ctx)
	}
	fate := ""
	if w.tab != nil {
		if w.tab.locked(func() { w.tab.inUse = false }); w.tab.forTools {
			fate = ", and was closed"
		}
		// What a page logged before it hung or crashed is often the reason.
		if !w.unloaded && (err == nil || w.Verb == call.ReadConsole) {
			w.report(ctx, err == nil)
		}
	}
	switch {
	case errors.Is(err, cdp.ErrClosed):
		return nil, fmt.Errorf("%w meanwhile; `clawrun browser open` starts it again", err)
	case errors.Is(err, context.DeadlineExceeded):
		w.result.Block(call.TimedOut, "the page did not answer in time"+fate+"; try again, or try fetch_page")
	case err != nil:
		w.result.Block(call.LoadFailed, fmt.Sprintf("the page could not be read (%v)%s; try again with its URL", err, fate))
	}
	if w.tab != nil && (err != nil || w.unloaded) {
		w.tab.close()
		w.tab = nil
	}
	page.tab = w.tab
	return w.finish(), nil
}

// work is one call of a tool.
type work struct {
	call.Request
	tab      *tab
	unloaded bool
	seen     bool // An earlier tool has had this document.
	result   *call.Result
	doubts   []string
	remarks  []string // These become the message, unless the tool has one of its own.
}

func (w *work) finish() *call.Result {
	if w.tab != nil {
		w.tab.locked(func() {
			for _, dialog := range w.tab.dialogs {
				w.result.Doubt("the page asked %q, and that was dismissed", dialog)
			}
			w.result.HTTPStatus, w.tab.dialogs = w.tab.status, nil
		})
	}
	if w.result.HTTPStatus >= http.StatusBadRequest {
		w.result.Doubt("the server answered with the status %d", w.result.HTTPStatus)
	}
	if w.result.UncertainItems = append(w.result.UncertainItems, w.doubts...); w.result.Reason != "" {
		return w.result.Block(w.result.Reason, w.result.Message)
	}
	w.result.Message = cmp.Or(w.result.Message, strings.Join(w.remarks, "; "))
	return w.result.Complete()
}

// load gets the page that the call names, or else the current one, or else the one at opened.
func (w *work) load(ctx context.Context, dr *Driver, opened string) (err error) {
	if w.URL == "" {
		if w.tab != nil {
			w.tab.locked(func() { w.unloaded = w.tab.lost })
		}
		if w.tab != nil && !w.unloaded {
			return w.resume(ctx)
		} else if opened == "" {
			w.result.Block(call.NoPage, "neither open nor a tool has left a page open; give a URL")
			return nil
		}
		if w.URL, w.unloaded = opened, false; !w.LoggedIn {
			w.remarks = append(w.remarks, "this is the URL that open was given, loaded without the profile's cookies; a logged-in call takes open's own tab")
		}
	}
	if w.tab != nil {
		w.tab.close()
	}
	if w.tab, err = dr.toolTab(ctx, w.LoggedIn, false); err != nil {
		return err
	}
	loading, cancel := context.WithTimeout(ctx, bounds.LoadTime)
	defer cancel()
	failure, err := w.tab.navigate(loading, w.URL)
	if w.unloaded = failure != ""; w.unloaded {
		w.result = w.tab.failedLoad(w.URL, failure)
	}
	if err != nil || w.unloaded {
		return err
	}
	deadline, _ := loading.Deadline()
	return w.arrive(ctx, time.Until(deadline))
}

// resume waits for a page that has loaded since the last tool, as one does when a dev server reloads it.
func (w *work) resume(ctx context.Context) error {
	w.tab.locked(func() {
		w.seen, w.tab.inUse = w.tab.settled, true
		w.tab.dismiss()
	})
	if !w.seen {
		w.settle(ctx, bounds.LoadTime)
	}
	return w.tab.enter(ctx)
}

func (w *work) settle(ctx context.Context, patience time.Duration) {
	if unfinished := w.tab.settle(ctx, patience); unfinished != "" {
		w.doubts = append(w.doubts, unfinished)
	}
}

func (w *work) arrive(ctx context.Context, patience time.Duration) error {
	w.settle(ctx, patience)
	w.tab.driver.conn.Post(w.tab.session, "Page.resetNavigationHistory", nil) // With no history, a button on the page cannot navigate back.
	return w.tab.enter(ctx)
}

func (t *tab) failedLoad(address, failure string) (result *call.Result) {
	switch failure {
	case "net::ERR_ACCESS_DENIED", "net::ERR_UNSAFE_REDIRECT":
		result = call.Block(call.URLRefused, "that URL leads to a file or to the browser itself, which no tool opens; use a web page")
	case "net::ERR_ABORTED":
		result = call.Block(call.NotText, "that URL gives no page, and may be a file; the tool download saves one")
	default:
		result = call.Block(call.LoadFailed, fmt.Sprintf("the page did not load (%s); check the URL, and that its server runs", failure))
	}
	result.URL = address
	t.locked(func() { result.HTTPStatus = t.status })
	return result
}

func (w *work) do(ctx context.Context) error {
	if err := w.tab.run(ctx, "describe", nil, w.result); err != nil {
		return err
	}
	if !strings.HasPrefix(w.result.URL, "http") {
		w.unloaded, w.result = true, call.Block(call.URLRefused, "the page went on to "+bounds.Clip(w.result.URL, 100)+", which is no web page; try another URL")
		return nil
	}
	switch w.Verb {
	case call.ExtractFields:
		return w.tab.run(ctx, "extract", w.Fields, w.result)
	case call.ExpandReadonly:
		return w.expand(ctx)
	case call.FillForm:
		return w.fill(ctx)
	case call.Screenshot:
		return w.screenshot(ctx)
	case call.ReadConsole:
		return nil // Use adds the console, also for a page that does not answer.
	default:
		return w.tab.run(ctx, "inspect", nil, w.result)
	}
}

// guarded runs a function of the page's with the guard up, and waits for what follows from it.
func (w *work) guarded(ctx context.Context, function, origin string, keep bool) (g guard, left bool, err error) {
	lift, err := w.tab.startGuard(ctx, origin)
	if err != nil {
		return g, false, err
	}
	defer func() { lift(keep || err != nil) }()
	if err = w.tab.run(ctx, "guard", true, nil); err == nil {
		err = w.tab.run(ctx, function, nil, nil)
	}
	if err == nil {
		w.tab.locked(func() { w.tab.active = time.Now() })
		w.tab.until(ctx, bounds.QuietTime, func() bool { return false })
		world := w.tab.world
		err = w.arrive(ctx, bounds.LoadTime)
		left = w.tab.world != world
	}
	var stopped []struct {
		Request string
		Writes  bool
	}
	if err == nil {
		err = errors.Join(w.tab.run(ctx, "stopped", nil, &stopped), w.tab.run(ctx, "guard", keep, nil))
	}
	w.tab.locked(func() {
		for _, one := range stopped {
			w.tab.guard.note(one.Request, one.Writes)
			w.tab.console.Add(console.Entry{Kind: console.Request, Text: one.Request + " failed: " + refusalTexts["Aborted"]})
		}
		g = *w.tab.guard
	})
	return g, left, err
}

func (w *work) expand(ctx context.Context) error {
	if err := w.tab.run(ctx, "locate", w.Request, w.result); err != nil || w.result.Reason != "" {
		return err
	}
	pressed, origin := w.result.Values[0], ""
	if link, err := url.Parse(pressed.URL); err == nil && pressed.URL != "" {
		origin = originOf(link)
	}
	// The guard stays, since a page can put a request off until later.
	g, left, err := w.guarded(ctx, "press", origin, true)
	read := "revealed"
	if left {
		read = "inspect"
	}
	if w.result = (&call.Result{}); err == nil {
		err = w.tab.run(ctx, read, nil, w.result)
	}
	nothing := len(w.result.Values) == 0
	w.result.Values, w.result.BlockedRequests = append([]call.Value{pressed}, w.result.Values...), g.blocked
	switch {
	case len(g.blocked) == 0:
	case !nothing:
		w.result.HumanReviewRequired = g.wrote
		w.result.Doubt("the page also tried %d request(s), which were blocked, so it may show less than it would", len(g.blocked))
	case g.wrote:
		w.result.Block(call.WriteBlocked, "that control tries to send or change something, which was blocked; a person must decide whether to press it")
	default:
		w.result.Block(call.NavigationBlocked, "that control leads away from the page, which was blocked; for a link on the same site, set allow_same_origin_links")
	}
	return err
}

func (w *work) fill(ctx context.Context) error {
	if err := w.tab.run(ctx, "plan", w.Fields, w.result); err != nil || w.result.Reason != "" {
		return err
	}
	// In a window, the form is left for a person to submit.
	headless := w.tab.driver.config.Headless
	g, _, err := w.guarded(ctx, "fill", "", headless)
	if err == nil {
		err = w.tab.run(ctx, "check", nil, w.result)
	}
	if w.result.BlockedRequests = g.blocked; len(g.blocked) > 0 {
		w.result.Risks = append(w.result.Risks, "the page tried to send something as it was filled in, and may try again")
		w.result.Doubt("%d request(s) were blocked, so the page may not have checked the values", len(g.blocked))
	}
	w.result.HumanReviewRequired, w.result.Message = true, "nothing was submitted; the user can check the form in the browser's window, and submit it"
	if headless {
		w.result.Message = "nothing was submitted; for the user to submit it, fill it in again in a browser that has a window"
	}
	return err
}

func (w *work) screenshot(ctx context.Context) error {
	var layout struct {
		CSSContentSize, CSSLayoutViewport struct{ Height, ClientWidth, ClientHeight, PageY float64 }
	}
	if err := errors.Join(w.tab.call(ctx, "Page.bringToFront", nil, nil), w.tab.call(ctx, "Page.getLayoutMetrics", nil, &layout)); err != nil {
		return err
	}
	view := layout.CSSLayoutViewport
	top, height := view.PageY, view.ClientHeight
	if w.FullPage {
		if top, height = 0, min(layout.CSSContentSize.Height, bounds.TallestShot); height < layout.CSSContentSize.Height {
			w.result.Doubt("the page is %.0f pixels high, of which only the first %d are shown", layout.CSSContentSize.Height, bounds.TallestShot)
		}
	}
	var shot struct{ Data []byte }
	err := w.tab.call(ctx, "Page.captureScreenshot", cdp.Params{
		"captureBeyondViewport": w.FullPage, "clip": cdp.Params{"x": 0, "y": top, "width": view.ClientWidth, "height": height, "scale": 1},
	}, &shot)
	w.result.Image = shot.Data
	w.result.Values = []call.Value{{Name: "screenshot", Value: fmt.Sprintf("%.0fx%.0f PNG", view.ClientWidth, height), Source: fmt.Sprintf("the page from y=%.0f", top)}}
	return err
}
