package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/browser/call"
	"clawrun/browser/internal/bounds"
	"clawrun/browser/internal/cdp"
	"clawrun/internal/base/safefs"
)

const (
	largestDownload = 1 << 30
	downloadTime    = 5 * time.Minute
)

// download is a file that arrives in the task's /tmp, and is copied out if someone has agreed to it.
type download struct {
	guid, name string
	wanted     bool
	bounded    bool

	ended bool
	saved string
	err   error
}

// RouteDownloads sends a context's downloads to DownloadsInTask. It is repeated for each
// tab, since any client of the debugging port resets the setting when it disconnects.
func (dr *Driver) RouteDownloads(ctx context.Context, browserContext string) error {
	params := cdp.Params{"behavior": "allowAndName", "downloadPath": DownloadsInTask, "eventsEnabled": true}
	if browserContext != "" {
		params["browserContextId"] = browserContext
	}
	return dr.conn.Call(ctx, "", "Browser.setDownloadBehavior", params, nil)
}

// beginDownload assumes that the person at the window started any download in a tab that no tool opened.
func (dr *Driver) beginDownload(e event) {
	d := &download{guid: e.GUID, name: e.SuggestedFilename, wanted: !dr.config.Headless && dr.traffic.working == nil}
	if t := dr.traffic.tabOf(e.FrameID); t != nil {
		if d.wanted, d.bounded, t.latestDownload = t.mayDownload && t.guard == nil, t.forTools, d; !d.wanted {
			dr.config.Note("dropped the download of %q, since nobody had confirmed it; the browser's tool `download` asks first", bounds.Clip(d.name, 100))
			d.cancel(dr)
		}
	}
	dr.traffic.downloads[e.GUID] = d
}

func (d *download) cancel(dr *Driver) {
	go dr.conn.Post("", "Browser.cancelDownload", cdp.Params{"guid": d.guid})
}

func (dr *Driver) followDownload(e event) {
	d := dr.traffic.downloads[e.GUID]
	switch {
	case d == nil:
	case e.State == "inProgress":
		if d.bounded && e.ReceivedBytes > largestDownload && !d.ended {
			d.ended, d.wanted, d.err = true, false, errTooLarge
			d.cancel(dr)
		}
	default:
		delete(dr.traffic.downloads, e.GUID)
		go func(wanted bool) {
			saved, err := dr.keep(d, wanted)
			dr.traffic.Lock()
			defer dr.traffic.Unlock()
			if d.ended, d.saved, d.err = true, saved, cmp.Or(d.err, err); err != nil && wanted && !d.bounded {
				dr.config.Note("%q was not saved (%v)", bounds.Clip(d.name, 100), err)
			}
		}(d.wanted && e.State == "completed")
	}
}

var errTooLarge = fmt.Errorf("it is over %d GiB", largestDownload>>30)

// keep copies a file out, under a name that is free. The browser can change all that lies in its /tmp.
func (dr *Driver) keep(d *download, wanted bool) (string, error) {
	scratch, err := safefs.Open(dr.config.Scratch + "/tmp")
	if err != nil {
		return "", err
	}
	defer scratch.Close()
	arrivals, err := scratch.OpenDir(path.Base(DownloadsInTask))
	if err != nil {
		return "", err
	}
	defer arrivals.Close()
	if strings.Trim(d.guid, "0123456789abcdefABCDEF-") != "" || d.guid == "" {
		return "", errors.New("the browser gave it no proper name")
	}
	defer func() { _ = arrivals.RemoveAll(d.guid) }()
	if !wanted {
		return "", errors.New("it broke off")
	}
	source, err := arrivals.OpenNode(d.guid, unix.S_IFREG)
	if err != nil {
		return "", err
	}
	defer source.Close()
	if err := os.MkdirAll(dr.config.DownloadsDir, 0o755); err != nil {
		return "", err
	}
	folder, err := safefs.Open(dr.config.DownloadsDir)
	if err != nil {
		return "", err
	}
	defer folder.Close()
	wish := cmp.Or(strings.TrimLeft(bounds.Clip(path.Base(d.name), 200), "./"), "download")
	for name, copies := wish, 1; ; copies++ {
		file, err := folder.Create(name)
		if errors.Is(err, fs.ErrExist) {
			name = fmt.Sprintf("%s (%d)%s", strings.TrimSuffix(wish, path.Ext(wish)), copies, path.Ext(wish))
			continue
		} else if err != nil {
			return "", err
		}
		defer file.Close()
		if err := errors.Join(file.CopyFrom(source), file.Chmod(0o600)); err != nil {
			return "", errors.Join(err, folder.RemoveAll(name))
		}
		return path.Join(dr.config.DownloadsDir, name), nil
	}
}

func (dr *Driver) download(ctx context.Context, request call.Request) (*call.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTime)
	defer cancel()
	t, err := dr.toolTab(ctx, request.LoggedIn, true)
	if err != nil {
		return nil, err
	}
	defer t.close()
	loading, stop := context.WithTimeout(ctx, bounds.LoadTime)
	defer stop()
	var d *download
	var status int
	failure, err := t.navigate(loading, request.URL)
	switch t.until(ctx, bounds.QuietTime, func() bool { status = t.status; return status != 0 }); {
	case err != nil:
		return call.Block(call.TimedOut, fmt.Sprintf("the server did not answer within %v; try again", bounds.LoadTime)), nil //nolint:nilerr // The timeout is the tool's result, not its error.
	case status >= 400:
		return t.failedLoad(request.URL, fmt.Sprint("status ", status)), nil
	case failure == "" && t.enter(ctx) == nil:
		_ = t.run(ctx, "save", nil, nil) // The browser displayed the file instead of saving it. A failure is reported below.
	case failure != "net::ERR_ABORTED":
		return t.failedLoad(request.URL, failure), nil
	}
	if !t.until(ctx, bounds.LoadTime, func() bool { d = t.latestDownload; return d != nil }) {
		return call.Block(call.LoadFailed, "that URL gave no file; check it"), nil
	}
	if !t.until(ctx, downloadTime, func() bool { return d.ended }) {
		d.cancel(dr)
		return call.Block(call.TimedOut, fmt.Sprintf("the download had not ended after %v, and nothing was kept; a command such as curl has no limit", downloadTime)), nil
	}
	result := &call.Result{URL: request.URL, HTTPStatus: status}
	t.locked(func() { result.Values, err = []call.Value{{Name: "file", Value: d.saved, Source: request.URL}}, d.err })
	if err != nil {
		reason := call.LoadFailed
		if errors.Is(err, errTooLarge) {
			reason = call.TooLarge
		}
		return call.Block(reason, fmt.Sprintf("nothing was kept (%v); remove the cause, or use a command such as curl", err)), nil
	}
	return result.Complete(), nil
}
