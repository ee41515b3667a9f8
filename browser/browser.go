// Package browser is the agent's own browser, and the narrow tools that use it. It runs in a
// task of its own, and that task is all that is ever ended: no process is found by its name or port.
package browser

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"clawrun/browser/call"
	"clawrun/browser/internal/cdp"
	"clawrun/browser/internal/hostprocs"
	"clawrun/sandbox"
	"clawrun/sandbox/command"
)

// Browser is one that has been started. It is safe for concurrent use.
type Browser struct {
	config  Config
	lease   *sandbox.Lease
	process *sandbox.Process
	conn    *cdp.Conn
	main    hostprocs.Process
	traffic *traffic
	exit    command.Exit
	gone    chan struct{}

	// releasing is held to use the lease's namespace, and to let go of it.
	releasing sync.RWMutex
	undo      []func()

	working struct {
		sync.Mutex // held by a tool
		busy       atomic.Bool
	}
	tabs map[bool]*tab // by whether they are logged in

	mu    sync.Mutex
	said  []byte
	notes []string
}

func (b *Browser) release() {
	b.releasing.Lock()
	defer b.releasing.Unlock()
	for _, undo := range slices.Backward(b.undo) {
		undo()
	}
	b.undo = nil
}

func (b *Browser) dial() (net.Conn, error) {
	b.releasing.RLock()
	defer b.releasing.RUnlock()
	if b.undo == nil {
		return nil, cdp.ErrClosed
	}
	return b.lease.Dial(b.config.Port)
}

// Gone is closed once the browser has ended, for whatever reason, and its task has been removed.
func (b *Browser) Gone() <-chan struct{} { return b.gone }

// Process returns the sandbox's side of it.
func (b *Browser) Process() *sandbox.Process { return b.process }

func (b *Browser) note(format string, args ...any) {
	const most = 10
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes = append(b.notes[max(0, len(b.notes)+1-most):], fmt.Sprintf(format, args...))
}

// State describes it, with what has happened since the last time.
func (b *Browser) State() call.State {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer func() { b.notes = nil }()
	return call.State{
		Running: true, PID: b.main.PID, Cmdline: b.main.Cmdline, ProfileDir: b.config.ProfileDir, DownloadsDir: b.config.DownloadsDir,
		Port: b.config.Port, CDPURL: "http://" + loopback(b.config.Port), Headless: b.config.Headless, Task: b.lease.Task().Status().ID, Notes: b.notes,
	}
}

// Show opens a page in a tab of the profile's. Unless mayDownload, what that tab downloads is dropped.
func (b *Browser) Show(ctx context.Context, url string, mayDownload bool) error {
	ctx, cancel := context.WithTimeout(ctx, toolTime)
	defer cancel()
	t, err := b.showingTab(ctx, mayDownload)
	if err != nil {
		return err
	}
	loading, stop := context.WithTimeout(ctx, loadTime)
	defer stop()
	if failure, _ := t.navigate(loading, url); failure != "" {
		b.note("%s did not load (%s)", url, failure)
	}
	return nil
}

// Close ends the browser's task, and returns its main process and the user's own browsers, as they are afterwards.
func (b *Browser) Close() (closed call.Process, users []call.Process) {
	const grace = 10 * time.Second // to write its profile
	before := hostprocs.List().Browsers()
	go b.conn.Post("", "Browser.close", nil) // a frozen browser does not read
	select {
	case <-b.gone:
	case <-time.After(grace):
		b.process.Signal(unix.SIGKILL)
		<-b.gone
	}
	view := func(p hostprocs.Process) call.Process {
		return call.Process{PID: p.PID, Cmdline: p.Cmdline, Running: p.Running()}
	}
	for _, own := range before {
		users = append(users, view(own))
	}
	return view(b.main), users
}
