// Package driver works a running browser through the DevTools protocol. It opens
// tabs, runs the tools in them, judges each request of a page, and saves downloads.
package driver

import (
	"context"
	"sync"
	"sync/atomic"

	"clawrun/browser/internal/bounds"
	"clawrun/browser/internal/cdp"
)

// DownloadsInTask is where the browser puts a download before it is copied out.
const DownloadsInTask = "/tmp/downloads"

// Config describes the browser that is driven.
type Config struct {
	Headless     bool
	Port         uint16 // No page may reach this debugging port.
	Scratch      string // The task's /tmp lies below this directory of the host.
	DownloadsDir string
	Note         func(format string, args ...any) // Note reports an event to the user.
	Mask         func(text string) string
	WhyBlocked   func(url string, resolved bool) string
}

// Driver controls one browser. It is safe for concurrent use.
type Driver struct {
	config  Config
	conn    *cdp.Conn
	traffic *traffic

	working struct {
		sync.Mutex // A tool holds this while it runs.
		busy       atomic.Bool
	}
	anonymous, loggedIn current
	shown               atomic.Pointer[shownPage]
}

// shownPage is the page that Show loaded last.
type shownPage struct {
	url string
	tab *tab // This is nil if the page did not load.
}

// current is the page that a call without a URL takes.
type current struct {
	tab     *tab
	url     string // This is loaded if there is no tab.
	follows *shownPage
}

// currentPage turns to the page that Show has loaded since the last tool, if there is one. That tab has the
// profile's cookies, so only a logged-in call gets the tab itself. Any other gets its URL, to load without them.
func (dr *Driver) currentPage(loggedIn bool) *current {
	page := &dr.anonymous
	if loggedIn {
		page = &dr.loggedIn
	}
	if shown := dr.shown.Load(); shown != page.follows {
		if page.tab != nil {
			page.tab.close()
		}
		if *page = (current{url: shown.url, follows: shown}); loggedIn {
			page.tab = shown.tab
		}
	}
	return page
}

// New returns a driver. Pass each event of conn to its Handle.
func New(conn *cdp.Conn, config Config) *Driver {
	return &Driver{config: config, conn: conn, traffic: newTraffic(config.Port)}
}

// Show opens a page in a tab of the profile's, and the tools go on from it. Unless mayDownload, what that tab downloads is dropped.
func (dr *Driver) Show(ctx context.Context, url string, mayDownload bool) error {
	ctx, cancel := context.WithTimeout(ctx, bounds.ToolTime)
	defer cancel()
	t, err := dr.showingTab(ctx, mayDownload)
	if err != nil {
		return err
	}
	loading, stop := context.WithTimeout(ctx, bounds.LoadTime)
	defer stop()
	shown := &shownPage{url: url, tab: t}
	if failure, _ := t.navigate(loading, url); failure != "" {
		dr.config.Note("%s did not load (%s)", url, failure)
		shown.tab = nil
	}
	dr.shown.Store(shown)
	return nil
}
