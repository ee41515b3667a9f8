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
	// These are the tabs that the last tools left open.
	anonymousTab, loggedInTab *tab
}

// New returns a driver. Pass each event of conn to its Handle.
func New(conn *cdp.Conn, config Config) *Driver {
	return &Driver{config: config, conn: conn, traffic: newTraffic(config.Port)}
}

// Show opens a page in a tab of the profile's. Unless mayDownload, what that tab downloads is dropped.
func (dr *Driver) Show(ctx context.Context, url string, mayDownload bool) error {
	ctx, cancel := context.WithTimeout(ctx, bounds.ToolTime)
	defer cancel()
	t, err := dr.showingTab(ctx, mayDownload)
	if err != nil {
		return err
	}
	loading, stop := context.WithTimeout(ctx, bounds.LoadTime)
	defer stop()
	if failure, _ := t.navigate(loading, url); failure != "" {
		dr.config.Note("%s did not load (%s)", url, failure)
	}
	return nil
}
